//! The gate between stand-ins for processes and for the coordinator.

use std::sync::Mutex;

use crossbeam_channel::{Receiver, unbounded};

use super::message::compose;
use super::*;

const PATIENCE: Duration = Duration::from_secs(60);
/// DMTCP's numbers for kinds of message, and for states.
const JOIN: u32 = 1;
const ACCEPT: u32 = 4;
const OTHER: u32 = 18;
const RUNNING: u32 = 1;
const SUSPENDED: u32 = 3;

struct Doorman {
    /// The verdicts, the last first.
    verdicts: Vec<bool>,
    ends: Mutex<Sender<UnixStream>>,
}

impl Porter for Doorman {
    fn admit(&mut self, _: SocketAddr, _: SocketAddr) -> Option<Option<String>> {
        self.verdicts.pop().unwrap_or(true).then_some(None)
    }

    fn connect(&self, _: Ipv4Addr) -> io::Result<UnixStream> {
        let (ours, coordinators) = UnixStream::pair()?;
        self.ends.lock().unwrap().send(coordinators).unwrap();
        Ok(ours)
    }
}

struct Scene {
    news: Receiver<News>,
    gate: Gate,
    ends: Receiver<UnixStream>,
}

impl Scene {
    fn new(verdicts: Vec<bool>, is_fast: bool) -> Self {
        let ((ends_sender, ends), (teller, news)) = (unbounded(), unbounded());
        let porter = Doorman { verdicts, ends: ends_sender.into() };
        Self {
            gate: Gate::open(Ipv4Addr::LOCALHOST, porter, is_fast, move |it| _ = teller.send(it)).unwrap(),
            news,
            ends,
        }
    }

    fn call(&self) -> TcpStream {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.gate.port)).unwrap()
    }

    /// A process's end, and the coordinator's.
    fn join(&self) -> (TcpStream, UnixStream) {
        let (mut process, mut coordinator) = (self.call(), self.ends.recv_timeout(PATIENCE).unwrap());
        pass(&mut process, &mut coordinator, &compose(JOIN, RUNNING, b"host\0app\0"));
        assert!(matches!(self.next(), News::Joined(_)));
        (process, coordinator)
    }

    fn next(&self) -> News {
        self.news.recv_timeout(PATIENCE).unwrap()
    }
}

fn pass(from: &mut impl Write, to: &mut impl Read, message: &[u8]) {
    message.chunks(77).for_each(|piece| from.write_all(piece).unwrap());
    receive(to, message);
}

fn receive(from: &mut impl Read, message: &[u8]) {
    let mut bytes = vec![0; message.len()];
    from.read_exact(&mut bytes).unwrap();
    assert_eq!(bytes, message);
}

#[test]
fn a_checkpoint_is_followed_and_held_before_its_images() {
    for is_fast in [false, true] {
        let scene = Scene::new(Vec::new(), is_fast);
        let mut links = [scene.join(), scene.join()];
        links.iter_mut().for_each(|(process, coordinator)| pass(process, coordinator, &compose(OTHER, SUSPENDED, b"")));
        assert!(matches!(scene.next(), News::Pausing));

        let lift = compose(OTHER, 0, b"DMT:CHECKPOINT\0");
        links.iter_mut().for_each(|(_, coordinator)| coordinator.write_all(&lift).unwrap());
        let hold = scene.next();
        assert!(matches!(hold, News::Suspended(_)));
        for (process, _) in &links {
            process.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
            assert!(process.peek(&mut [0]).is_err(), "it was let go");
            process.set_read_timeout(Some(PATIENCE)).unwrap();
        }
        drop(hold);
        links.iter_mut().for_each(|(process, _)| receive(process, &lift));

        links
            .iter_mut()
            .for_each(|(process, coordinator)| pass(coordinator, process, &compose(OTHER, 0, b"DMT:WriteCkpt\0")));
        assert!(matches!(scene.next(), News::Written(processes) if processes.len() == 2));
        let [(mut process, mut coordinator), other] = links;
        pass(&mut process, &mut coordinator, &compose(OTHER, RUNNING, b""));
        let _child = scene.call();
        assert!(scene.ends.recv_timeout(Duration::from_millis(20)).is_err() && scene.news.is_empty());
        drop(other);
        assert!(matches!((scene.next(), scene.next()), (News::Left(1), News::Running)));
        scene.ends.recv_timeout(PATIENCE).unwrap();
        assert_eq!(scene.gate.messages(), 5);
    }
}

#[test]
fn neither_a_stranger_nor_other_bytes_reach_the_coordinator() {
    let scene = Scene::new(vec![true, false], true);
    assert_eq!(scene.call().read(&mut [0]).unwrap(), 0);
    assert!(scene.ends.is_empty());
    let mut browser = scene.call();
    browser.write_all(b"GET / HTTP/1.0\r\n").unwrap();
    let mut coordinator = scene.ends.recv_timeout(PATIENCE).unwrap();
    assert_eq!(coordinator.read(&mut [0]).unwrap(), 0);
    coordinator.write_all(&compose(OTHER, 0, b"")).expect("it may still write to a peer that has gone");
    let (mut process, _coordinator) = scene.join();
    drop(scene);
    assert_eq!(process.read(&mut [0]).unwrap(), 0);
}

#[test]
fn pids_are_skipped_up_to_the_last_that_was_given() {
    let granted = Mutex::new(Vec::new());
    thread::scope(|scope| {
        let connect = || {
            let (ours, mut coordinator) = UnixStream::pair()?;
            let pid = 40_000 + 1000 * granted.lock().unwrap().len() as i32;
            granted.lock().unwrap().push(pid);
            scope.spawn(move || {
                let mut heard = Vec::new();
                coordinator.read_to_end(&mut heard).unwrap();
                assert!(Message::first_in(&heard).unwrap().unwrap().joins());
                let mut answer = compose(ACCEPT, RUNNING, b"");
                answer[152..156].copy_from_slice(&pid.to_ne_bytes());
                coordinator.write_all(&answer).unwrap();
            });
            Ok(ours)
        };
        pids::skip_to(42_000, connect).unwrap();
    });
    assert_eq!(granted.into_inner().unwrap(), [40_000, 41_000, 42_000]);
}
