//! Calls that make, copy and close descriptors.

use std::io;
use std::rc::Rc;

use bstr::ByteSlice;
use ckptrace_shared::event::{Event, Op, unseen};

use super::{LoggedCall, Sequel};
use crate::strace::claims::Claim;
use crate::strace::files::{Descriptor, OpenFile};
use crate::strace::values::{self, Arguments, Fd, has_flag, number};

impl LoggedCall<'_> {
    /// This call found the number `fd` free, and gave it to `file`.
    fn hand_out(&mut self, fd: u32, file: Option<Rc<OpenFile>>, closes_on_exec: bool) {
        let descriptor = file.map(|file| Descriptor { file, closes_on_exec });
        match self.may_be_early {
            true => self.process.claims.add(Claim { thread: self.tid, fd, descriptor }),
            false => self.process.assign(fd, descriptor),
        }
    }

    pub(super) fn open(&mut self, path: Option<Vec<u8>>, flags: i32) -> io::Result<()> {
        let event = Event { op: Op::Open, size: u64::from(flags as u32), ..self.event };
        let fd = Fd::parse(self.returned);
        self.counts.opens += 1;
        let Some(number) = fd.number else { return path.map_or(Ok(()), |path| self.record_at(&path, event)) };
        let is_directory = flags & libc::O_TMPFILE == libc::O_DIRECTORY;
        let file = match (fd.label, path) {
            (Some(label), path) => {
                let file = self.files.by_label(label, is_directory);
                self.counts.has_labels = true;
                self.files.learn_link(&path.unwrap_or_default(), &file.path);
                Some(file)
            }
            (None, Some(path)) => match descriptor_in(&path) {
                Some(other) => self.process.file(other).map(|file| file.twin()),
                None if flags & libc::O_TMPFILE == libc::O_TMPFILE => {
                    Some(self.files.open([&path[..], b"/#unnamed"].concat(), false))
                }
                None => Some(self.files.open(path, is_directory)),
            },
            (None, None) => None,
        };
        let Some(file) = file else {
            self.hand_out(number, None, false);
            return Ok(());
        };
        file.offset.set(Some(0));
        file.appends.set(flags & libc::O_APPEND != 0);
        if flags & (libc::O_TRUNC | libc::O_EXCL) != 0 {
            self.files.set_size(&file, 0);
        }
        self.record(&file, Event { aux: number.into(), ..event })?;
        self.hand_out(number, Some(Rc::new(file)), flags & libc::O_CLOEXEC != 0);
        Ok(())
    }

    pub(super) fn memfd(&mut self, [name, flags]: [&[u8]; 2]) -> io::Result<()> {
        let closes = if has_flag(flags, "MFD_CLOEXEC", libc::MFD_CLOEXEC as i32) { libc::O_CLOEXEC } else { 0 };
        self.open(values::string(name).map(|name| [b"/memfd:", &name[..]].concat()), libc::O_RDWR | closes)
    }

    pub(super) fn close(&mut self, fd: &[u8]) -> io::Result<Sequel> {
        let fd = Fd::parse(fd);
        let Some(number) = fd.number else { return Ok(Sequel::None) };
        let file = self.closed.take().or_else(|| self.file(fd).and_then(|_| self.process.remove(number)));
        let Some(file) = file else { return Ok(Sequel::None) };
        self.record(&file, Event { aux: number.into(), ..self.plain(Op::Close) })?;
        if self.process.image_fd != Some(number) {
            return Ok(Sequel::None);
        }
        let image = file.image.get().unwrap_or(&file);
        self.record(image, Event { start: self.event.end(), ..Event::new(Op::Restored) })?;
        Ok(Sequel::Restored(file))
    }

    pub(super) fn close_range(&mut self, [first, last, flags]: [&[u8]; 3]) {
        let range = number(first).unwrap_or(u64::MAX)..=number(last).unwrap_or(u64::MAX);
        let only_on_exec = has_flag(flags, "CLOSE_RANGE_CLOEXEC", libc::CLOSE_RANGE_CLOEXEC as i32);
        Rc::make_mut(&mut self.process.table).retain(|&fd, descriptor| {
            let is_inside = range.contains(&fd.into());
            descriptor.closes_on_exec |= is_inside;
            only_on_exec || !is_inside
        });
    }

    pub(super) fn dup(&mut self, [old, new, flags]: [&[u8]; 3]) -> io::Result<()> {
        // dup2 needs no free number: it replaces a descriptor that other threads go on using.
        self.may_be_early &= new.is_empty();
        self.duplicate(old, values::open_flags(flags) & libc::O_CLOEXEC != 0)
    }

    fn duplicate(&mut self, old: &[u8], closes_on_exec: bool) -> io::Result<()> {
        let file = self.record_on(old, Event { op: Op::Dup, ..self.event })?;
        if let Some(new) = Fd::parse(self.returned).number.filter(|&new| Some(new.into()) != number(old)) {
            self.hand_out(new, file, closes_on_exec);
        }
        Ok(())
    }

    pub(super) fn fcntl(&mut self, [fd, command, value]: [&[u8]; 3]) -> io::Result<()> {
        let command = match command {
            _ if self.failed() => None,
            b"F_DUPFD" => Some(libc::F_DUPFD),
            b"F_DUPFD_CLOEXEC" => Some(libc::F_DUPFD_CLOEXEC),
            b"F_SETFD" => Some(libc::F_SETFD),
            b"F_SETFL" => Some(libc::F_SETFL),
            other => number(other).map(|command| command as i32),
        };
        match command {
            Some(libc::F_DUPFD) => self.duplicate(fd, false)?,
            Some(libc::F_DUPFD_CLOEXEC) => self.duplicate(fd, true)?,
            Some(libc::F_SETFD) => self.set_close_on_exec(fd, has_flag(value, "FD_CLOEXEC", libc::FD_CLOEXEC)),
            Some(libc::F_SETFL) => {
                if let Some(file) = self.file(Fd::parse(fd)) {
                    file.appends.set(values::open_flags(value) & libc::O_APPEND != 0);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn ioctl(&mut self, [fd, request]: [&[u8]; 2]) -> io::Result<()> {
        match request {
            b"FIOCLEX" => self.set_close_on_exec(fd, true),
            b"FIONCLEX" => self.set_close_on_exec(fd, false),
            _ if request.contains_str("FICLONE") => {
                self.mark(Event { aux: unseen::CLONE, ..Event::new(Op::Unseen) })?
            }
            _ => {}
        }
        Ok(())
    }

    fn set_close_on_exec(&mut self, fd: &[u8], closes: bool) {
        let fd = Fd::parse(fd);
        if let (Some(number), Some(file)) = (fd.number, self.file(fd)) {
            self.process.install(number, file, closes);
        }
    }

    pub(super) fn pipe(&mut self, [ends, flags]: [&[u8]; 2]) -> io::Result<()> {
        let [read_end, write_end] = Arguments::inside(ends).first().map(Fd::parse);
        let (Some(read_fd), Some(write_fd)) = (read_end.number, write_end.number) else {
            self.counts.hides_pipes |= !self.failed();
            return Ok(());
        };
        let pipe = match read_end.label {
            Some(label) => self.files.by_label(label, false),
            None => self.files.pipe(None),
        };
        self.record(&pipe, Event { op: Op::Pipe, result: read_fd.into(), aux: write_fd.into(), ..self.event })?;
        let closes_on_exec = values::open_flags(flags) & libc::O_CLOEXEC != 0;
        self.hand_out(write_fd, Some(Rc::new(pipe.twin())), closes_on_exec);
        self.hand_out(read_fd, Some(Rc::new(pipe)), closes_on_exec);
        Ok(())
    }

    pub(super) fn unrecorded(&mut self, fd: &[u8]) {
        if let Some(number) = Fd::parse(fd).number {
            self.hand_out(number, Some(Rc::new(OpenFile::unrecorded())), false);
        }
    }

    /// A program that asks `/proc` about a descriptor that it inherited tells the log too.
    pub(super) fn readlink(&mut self, at: bool, arguments: Arguments) {
        let mut arguments = arguments.skip(at.into());
        let fd = arguments.next().and_then(values::string).and_then(|path| descriptor_in(&path));
        if let Some(fd) = fd.filter(|&fd| self.process.file(fd).is_none())
            && let Some(name) = arguments.next().and_then(values::whole_string)
        {
            let name = name.strip_suffix(b" (deleted)").unwrap_or(&name);
            self.process.install(fd, Rc::new(self.files.by_kernel_name(name.into(), false)), false);
        }
    }
}

/// The descriptor that a path such as `/dev/stdout` stands for.
fn descriptor_in(path: &[u8]) -> Option<u32> {
    match path {
        b"/dev/stdin" => Some(0),
        b"/dev/stdout" => Some(1),
        b"/dev/stderr" => Some(2),
        _ => match values::digits(path.strip_prefix(b"/dev/fd/").or(path.strip_prefix(b"/proc/self/fd/"))?)? {
            (fd, b"") => fd.try_into().ok(),
            _ => None,
        },
    }
}
