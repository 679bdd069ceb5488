//! What one finished call does to its process, and the event that it becomes.

mod descriptors;
mod paths;
mod transfers;

use std::io;
use std::rc::Rc;

use ckptrace_shared::event::{Event, FileKind, Op, file_key};

use super::files::{self, Files, OpenFile};
use super::process::{Directory, Launch, Process};
use super::syscall::Syscall;
use super::values::{self, Arguments, Fd};

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub processes: u64,
    /// Reads and writes that became events.
    pub transfers: u64,
    pub opens: u64,
    /// Reads and writes on descriptors of which the log tells nothing, and their bytes.
    pub unnamed: u64,
    pub unnamed_bytes: u64,
    /// Second halves of calls whose first half is missing.
    pub halves: u64,
    /// Processes that were let go to save memory.
    pub forgotten: u64,
    pub assumed_directory: bool,
    pub has_labels: bool,
    pub has_clones: bool,
    /// `-s 0` leaves a new pipe's descriptors out.
    pub hides_pipes: bool,
    pub compresses_images: bool,
}

/// What the process goes through next.
pub enum Sequel {
    None,
    Exec(Launch),
    /// `mtcp_restart` closed this image, or the pipe that carried it.
    Restored(Rc<OpenFile>),
}

pub struct LoggedCall<'a> {
    pub process: &'a mut Process,
    pub files: &'a mut Files,
    pub counts: &'a mut Counts,
    pub tid: u32,
    /// Has the call's times and result.
    pub event: Event,
    /// The result as the log has it.
    pub returned: &'a [u8],
    /// The file that this `close` has taken out of the table already.
    pub closed: Option<Rc<OpenFile>>,
    /// Calls that other threads made before this one took effect may be still to come.
    pub may_be_early: bool,
}

impl LoggedCall<'_> {
    pub fn follow(mut self, call: Syscall, text: &[u8]) -> io::Result<Sequel> {
        let mut arguments = Arguments::of(text);
        match call {
            Syscall::Close => return self.close(arguments.take_one()),
            Syscall::Exec { at } => return self.exec(at, arguments),
            Syscall::Transfer(op) => self.transfer(op, arguments)?,
            Syscall::Sendfile => {
                let [output, input, offset, size] = arguments.first();
                self.copy([input, offset, output, b"NULL", size])?;
            }
            Syscall::Splice => self.copy(arguments.first())?,
            Syscall::Seek => self.seek(arguments.first())?,
            Syscall::Sync(op) => self.sync(op, arguments.take_one())?,
            Syscall::Ftruncate => self.ftruncate(arguments.first())?,
            Syscall::Allocate => self.allocate(arguments.first())?,
            Syscall::Map => self.map(arguments.first())?,
            Syscall::Open { at } => {
                let path = self.path(at, &mut arguments);
                let flags = arguments.take_one();
                self.open(path, values::open_flags(values::field(flags, "flags=").unwrap_or(flags)))?;
            }
            Syscall::Creat => {
                let path = self.path(false, &mut arguments);
                self.open(path, libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC)?;
            }
            Syscall::Memfd => self.memfd(arguments.first())?,
            Syscall::Truncate => self.truncate(arguments)?,
            Syscall::Stat { at } => self.stat(at, arguments)?,
            Syscall::Fstat => self.fstat(arguments.take_one(), text)?,
            Syscall::Rename { at } => self.rename(at, arguments)?,
            Syscall::Unlink { at } => self.unlink(at, arguments)?,
            Syscall::Dup => self.dup(arguments.first())?,
            Syscall::Fcntl => self.fcntl(arguments.first())?,
            _ if self.failed() => {}
            Syscall::Ioctl => self.ioctl(arguments.first())?,
            Syscall::Readlink { at } => self.readlink(at, arguments),
            Syscall::CloseRange => self.close_range(arguments.first()),
            Syscall::Pipe => self.pipe(arguments.first())?,
            Syscall::Socket => self.unrecorded(self.returned),
            Syscall::SocketPair => Arguments::inside(arguments.first::<4>()[3]).for_each(|fd| self.unrecorded(fd)),
            Syscall::Unseen(way) => self.mark(Event { aux: way, ..Event::new(Op::Unseen) })?,
            Syscall::Chdir => self.chdir(arguments.take_one()),
            Syscall::Fchdir => {
                let path = self.file(Fd::parse(text)).map(|file| file.path.clone());
                self.move_to(path);
            }
            Syscall::Getcwd => self.move_to(values::whole_string(arguments.take_one())),
            Syscall::Uname | Syscall::Clone | Syscall::Exit | Syscall::ExitGroup | Syscall::Other => {}
        }
        Ok(Sequel::None)
    }

    fn failed(&self) -> bool {
        self.event.result < 0
    }

    /// This call as an event whose result is 0 unless it failed.
    fn plain(&self, op: Op) -> Event {
        Event { op, result: self.event.result.min(0), ..self.event }
    }

    fn mark(&mut self, mark: Event) -> io::Result<()> {
        self.process.stream.event(self.tid, &Event { start: self.event.end(), ..mark })
    }

    /// The file that `fd` stands for, if the log tells.
    fn file(&mut self, fd: Fd) -> Option<Rc<OpenFile>> {
        let number = fd.number?;
        if !self.process.claims.is_empty() && self.process.file(number).is_none() {
            self.process.settle(|claim| claim.fd == number);
        }
        if let Some(file) = self.process.file(number).filter(|file| self.files.agrees(file, fd)) {
            return Some(file.clone());
        }
        let file = Rc::new(self.files.by_label(fd.label?, false));
        self.counts.has_labels = true;
        self.process.install(number, file.clone(), false);
        Some(file)
    }

    fn record(&mut self, file: &OpenFile, event: Event) -> io::Result<()> {
        let Some(kind) = file.kind else { return Ok(()) };
        self.process.stream.name(file.key, kind, &file.path);
        self.process.stream.event(self.tid, &Event { file: file.key, ..event })
    }

    /// Records `event` on the descriptor `fd`, and returns its file if the call succeeded.
    fn record_on(&mut self, fd: &[u8], event: Event) -> io::Result<Option<Rc<OpenFile>>> {
        let fd = Fd::parse(fd);
        let (Some(number), Some(file)) = (fd.number, self.file(fd)) else { return Ok(None) };
        self.record(&file, Event { aux: number.into(), ..event })?;
        Ok(Some(file).filter(|_| !self.failed()))
    }

    /// The key of a path that is not opened.
    fn name(&mut self, path: &[u8]) -> u64 {
        let key = file_key(path, 0);
        self.process.stream.name(key, FileKind::Unknown, path);
        key
    }

    fn record_at(&mut self, path: &[u8], event: Event) -> io::Result<()> {
        let file = self.name(path);
        self.process.stream.event(self.tid, &Event { file, ..event })
    }

    /// Takes a path off `arguments`, with the directory before it if `at`, and makes it absolute.
    fn path(&mut self, at: bool, arguments: &mut Arguments) -> Option<Vec<u8>> {
        let base = Fd::parse(if at { arguments.take_one() } else { b"" });
        let path = values::string(arguments.take_one())?;
        if path.starts_with(b"/") {
            return Some(files::join(b"", &path));
        }
        if base.number.is_some() {
            return Some(files::join(&self.file(base).filter(|base| base.path.starts_with(b"/"))?.path, &path));
        }
        self.move_to(base.label.map(values::unescape));
        self.counts.assumed_directory |= self.process.directory.assumed && !self.failed();
        Some(files::join(&self.process.directory.path, &path))
    }

    fn move_to(&mut self, directory: Option<Vec<u8>>) {
        if let Some(path) = directory.filter(|path| path.starts_with(b"/")) {
            self.process.directory = Rc::new(Directory { path: files::join(b"", &path), assumed: false });
        }
    }

    fn chdir(&mut self, path: &[u8]) {
        let Some(path) = values::string(path) else { return };
        let Directory { path: old, assumed } = &*self.process.directory;
        let assumed = *assumed && !path.starts_with(b"/");
        self.process.directory = Rc::new(Directory { path: files::join(old, &path), assumed });
    }
}
