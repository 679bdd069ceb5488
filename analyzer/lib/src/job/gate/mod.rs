//! Stands between the job's processes and DMTCP's coordinator, which nobody else can reach.
//!
//! It admits only the job's own processes, tells the supervisor how a checkpoint or a restart stands, and holds the job
//! still while the supervisor prepares a checkpoint. When it goes, so do the processes: DMTCP ends those that lose
//! their coordinator.

mod message;
pub mod pids;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::socket::{Backlog, listen};

use self::message::{Garbled, Message};
use self::progress::Progress;

const LISTENER: u64 = u64::MAX;
const CLOSING: u64 = u64::MAX - 1;

#[derive(Debug)]
pub enum News {
    /// A checkpoint has begun to stop the job.
    Pausing,
    /// All processes stand still, and write nothing until this is dropped.
    Suspended(Sender<()>),
    /// Every process has handed over its image. Each comes with its node, unless it is on this one.
    Written(Vec<(String, Option<String>)>),
    /// All processes run again, after a checkpoint or a restart.
    Running,
    /// The job's first process is being restored under this pid.
    Root(i32),
    /// A process has ended or died, and so many remain.
    Left(usize),
    Joined(usize),
    /// The gate cannot serve the job, for this reason.
    Broken(String),
}

/// Who may come in, and the way on from there.
pub trait Porter: Send + 'static {
    /// `None` turns the peer away. Otherwise its node, unless that is this one.
    fn admit(&mut self, peer: SocketAddr, own: SocketAddr) -> Option<Option<String>>;
    /// A connection that the coordinator takes to come from `peer`.
    fn connect(&self, peer: Ipv4Addr) -> io::Result<UnixStream>;
}

/// Relaxed, all: each stands alone, and guards no other memory.
#[derive(Default)]
struct Shared {
    messages: AtomicU64,
    is_last: AtomicBool,
    last_pid: AtomicI32,
}

pub struct Gate {
    pub port: u16,
    shared: Arc<Shared>,
    closer: Option<(UnixStream, JoinHandle<()>)>,
}

impl Gate {
    /// With `is_fast`, no message waits for a delayed acknowledgement.
    pub fn open(
        address: Ipv4Addr,
        porter: impl Porter,
        is_fast: bool,
        tell: impl Fn(News) + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((address, 0))?;
        // All processes of a restart call at once.
        listen(&listener, Backlog::MAXALLOWABLE)?;
        listener.set_nonblocking(true)?;
        let (port, shared) = (listener.local_addr()?.port(), Arc::<Shared>::default());
        let ((closer, closing), epoll) = (UnixStream::pair()?, Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        epoll.add(&listener, EpollEvent::new(EpollFlags::EPOLLIN, LISTENER))?;
        epoll.add(&closing, EpollEvent::new(EpollFlags::EPOLLIN, CLOSING))?;
        let job = Progress::new(tell);
        let mut relay = Relay {
            listener,
            epoll,
            porter,
            is_fast,
            links: HashMap::new(),
            closing: HashMap::new(),
            count: 0,
            job,
            shared: shared.clone(),
        };
        let thread = thread::Builder::new().spawn(move || {
            if let Err(cause) = relay.serve() {
                (relay.job.tell)(News::Broken(format!("cannot relay DMTCP's messages: {cause}")));
            }
            drop(closing);
        })?;
        Ok(Self { port, shared, closer: Some((closer, thread)) })
    }

    /// How many messages the job's processes have sent.
    pub fn messages(&self) -> u64 {
        self.shared.messages.load(Relaxed)
    }

    /// The last that the coordinator has given to a new process.
    pub fn last_pid(&self) -> Option<i32> {
        Some(self.shared.last_pid.load(Relaxed)).filter(|&pid| pid > 0)
    }

    /// From now on each process ends as soon as it has written an image, before its threads go on. DMTCP's own
    /// `--kcheckpoint` misses a process that joins late, and never says whether it has worked.
    pub fn make_next_last(&self) {
        self.shared.is_last.store(true, Relaxed);
    }

    pub fn is_last(&self) -> bool {
        self.shared.is_last.load(Relaxed)
    }
}

impl Drop for Gate {
    /// No [`News::Suspended`] may still be held.
    fn drop(&mut self) {
        if let Some((mut closer, thread)) = self.closer.take() {
            // The thread may have ended by itself.
            _ = closer.write(&[0]);
            _ = thread.join();
        }
    }
}

struct Link {
    peer: TcpStream,
    coordinator: UnixStream,
    node: Option<String>,
    /// What has come from each, and is no whole message yet.
    from_peer: Vec<u8>,
    from_coordinator: Vec<u8>,
}

struct Relay<P> {
    listener: TcpListener,
    epoll: Epoll,
    porter: P,
    is_fast: bool,
    /// Link `n` has the tokens `2n` for its peer and `2n + 1` for the coordinator.
    links: HashMap<u64, Link>,
    /// The coordinator's side of links whose peers have gone.
    closing: HashMap<u64, UnixStream>,
    count: u64,
    job: Progress,
    shared: Arc<Shared>,
}

impl<P: Porter> Relay<P> {
    fn serve(&mut self) -> io::Result<()> {
        let (mut events, mut buffer) = ([EpollEvent::empty(); 256], vec![0; 1 << 16]);
        loop {
            let ready = match self.epoll.wait(&mut events, EpollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            for token in events[..ready].iter().map(EpollEvent::data) {
                let was_resuming = self.job.is_resuming();
                match token {
                    CLOSING => return Ok(()),
                    LISTENER if self.job.is_resuming() => {}
                    LISTENER => self.accept()?,
                    _ if self.pass_on(token, &mut buffer).is_ok() => {}
                    _ => self.close(token / 2),
                }
                if self.job.is_resuming() != was_resuming {
                    self.keep_newcomers_waiting(!was_resuming)?;
                }
            }
        }
    }

    /// A process may fork as soon as it runs again. Until the coordinator has heard that all do, it would send the child
    /// into the checkpoint that is over, where it hangs, or else refuse it.
    fn keep_newcomers_waiting(&self, waits: bool) -> io::Result<()> {
        let deadline = Instant::now() + Duration::from_secs(10);
        for link in self.links.values().filter(|_| !waits) {
            while unread_bytes(&link.coordinator) > 0 && Instant::now() < deadline {
                thread::sleep(Duration::from_micros(200));
            }
        }
        let events = if waits { EpollFlags::empty() } else { EpollFlags::EPOLLIN };
        Ok(self.epoll.modify(&self.listener, &mut EpollEvent::new(events, LISTENER))?)
    }

    fn accept(&mut self) -> io::Result<()> {
        let (peer, from) = match self.listener.accept() {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => return Ok(()),
            accepted => accepted?,
        };
        let (Some(node), SocketAddr::V4(from)) = (self.porter.admit(from, peer.local_addr()?), from) else {
            return Ok(());
        };
        // The supervisor hears of a dead coordinator as its parent.
        let Ok(coordinator) = self.porter.connect(*from.ip()) else { return Ok(()) };
        peer.set_nodelay(self.is_fast)?;
        self.count += 1;
        self.epoll.add(&peer, EpollEvent::new(EpollFlags::EPOLLIN, 2 * self.count))?;
        self.epoll.add(&coordinator, EpollEvent::new(EpollFlags::EPOLLIN, 2 * self.count + 1))?;
        let link = Link { peer, coordinator, node, from_peer: Vec::new(), from_coordinator: Vec::new() };
        self.links.insert(self.count, link);
        Ok(())
    }

    /// Our end stays open until the coordinator has closed its own, since it would die of writing to a closed one.
    fn close(&mut self, id: u64) {
        // A child that the supervisor is starting may hold copies for a moment, which would keep them in the set.
        if let Some(Link { peer, coordinator, .. }) = self.links.remove(&id) {
            _ = self.epoll.delete(peer);
            _ = coordinator.shutdown(Shutdown::Write);
            self.closing.insert(id, coordinator);
        } else if let Some(coordinator) = self.closing.remove(&id) {
            _ = self.epoll.delete(coordinator);
        }
        self.job.leave(id);
    }

    /// Only whole messages go on: the coordinator would wait for the rest of one, and serve nobody else.
    fn pass_on(&mut self, token: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (id, is_from_peer) = (token / 2, token.is_multiple_of(2));
        let Some(link) = self.links.get_mut(&id) else {
            let dropped =
                self.closing.get_mut(&id).filter(|_| !is_from_peer).map(|end| end.read(buffer)).transpose()?;
            return if dropped == Some(0) { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) };
        };
        let (length, pending) = match is_from_peer {
            true => (link.peer.read(buffer)?, &mut link.from_peer),
            false => (link.coordinator.read(buffer)?, &mut link.from_coordinator),
        };
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        pending.extend(&buffer[..length]);
        while let Some(message) = Message::first_in(pending).map_err(|Garbled| ErrorKind::InvalidData)? {
            let length = message.length();
            if is_from_peer {
                self.shared.messages.fetch_add(self.job.hear(id, &link.node, message).into(), Relaxed);
                link.coordinator.write_all(&pending[..length])?;
            } else {
                message.lifted().into_iter().for_each(|barrier| self.job.lift(barrier));
                message.granted_pid().into_iter().for_each(|pid| self.shared.last_pid.store(pid, Relaxed));
                // In two writes, as the coordinator itself sends it, unless that delay is to be cured.
                let first = if self.is_fast { length } else { message.header.len() };
                if self.shared.is_last.load(Relaxed) {
                    message::make_last(pending);
                }
                let (first, second) = pending[..length].split_at(first);
                link.peer.write_all(first).and_then(|()| link.peer.write_all(second))?;
            }
            pending.drain(..length);
        }
        if is_from_peer && self.is_fast {
            acknowledge_now(&link.peer);
        }
        Ok(())
    }
}

/// DMTCP sends a message in several writes, and TCP holds back each until the last is acknowledged.
#[allow(unsafe_code)]
fn acknowledge_now(peer: &TcpStream) {
    let on: libc::c_int = 1;
    // SAFETY: the kernel reads one integer.
    unsafe { libc::setsockopt(peer.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_QUICKACK, (&raw const on).cast(), 4) };
}

/// Of those that were sent through `link`.
#[allow(unsafe_code)]
fn unread_bytes(link: &UnixStream) -> libc::c_int {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the kernel writes one integer.
    unsafe { libc::ioctl(link.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
    bytes
}
