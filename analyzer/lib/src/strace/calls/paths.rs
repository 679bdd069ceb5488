//! Calls that take a path and open nothing.

use std::io;

use ckptrace_shared::event::{Event, Op};

use super::{LoggedCall, Sequel};
use crate::strace::process::Launch;
use crate::strace::values::{self, Arguments, has_flag, number};

impl LoggedCall<'_> {
    fn resolved_path(&mut self, at: bool, arguments: &mut Arguments) -> Option<Vec<u8>> {
        self.path(at, arguments).map(|path| self.files.resolve_links(path))
    }

    pub(super) fn stat(&mut self, at: bool, mut arguments: Arguments) -> io::Result<()> {
        if let [fd, b"\"\"" | b"NULL", status] = arguments.clone().first()
            && at
        {
            return self.fstat(fd, status);
        }
        self.path(at, &mut arguments).map_or(Ok(()), |path| self.record_at(&path, self.plain(Op::Stat)))
    }

    pub(super) fn fstat(&mut self, fd: &[u8], status: &[u8]) -> io::Result<()> {
        if let Some(file) = self.record_on(fd, self.plain(Op::Stat))?.filter(|file| file.appends.get())
            && let Some(size) = values::field(status, "st_size=").and_then(number)
        {
            self.files.set_size(&file, size);
        }
        Ok(())
    }

    pub(super) fn truncate(&mut self, mut arguments: Arguments) -> io::Result<()> {
        let Some(path) = self.resolved_path(false, &mut arguments) else { return Ok(()) };
        let size = number(arguments.take_one()).unwrap_or(0);
        self.record_at(&path, Event { size, ..self.plain(Op::Truncate) })?;
        if !self.failed() {
            let file = self.files.open(path, false);
            self.files.set_size(&file, size);
        }
        Ok(())
    }

    pub(super) fn rename(&mut self, at: bool, mut arguments: Arguments) -> io::Result<()> {
        let (Some(old), Some(new)) = (self.resolved_path(at, &mut arguments), self.resolved_path(at, &mut arguments))
        else {
            return Ok(());
        };
        let exchanged = has_flag(arguments.take_one(), "RENAME_EXCHANGE", libc::RENAME_EXCHANGE as i32);
        if !self.failed() {
            self.files.vacate(&old, &new);
            self.files.vacate(&new, if exchanged { &old } else { b"" });
        }
        let aux = self.name(&new);
        self.record_at(&old, Event { size: exchanged.into(), aux, ..self.plain(Op::Rename) })
    }

    pub(super) fn unlink(&mut self, at: bool, mut arguments: Arguments) -> io::Result<()> {
        let Some(path) = self.resolved_path(at, &mut arguments) else { return Ok(()) };
        if !self.failed() {
            self.files.vacate(&path, b"");
        }
        self.record_at(&path, self.plain(Op::Unlink))
    }

    pub(super) fn exec(&mut self, at: bool, mut arguments: Arguments) -> io::Result<Sequel> {
        let path = self.path(at, &mut arguments).unwrap_or_default();
        if !path.is_empty() {
            self.record_at(&path, self.plain(Op::Exec))?;
        }
        let [words, environment] = arguments.first();
        Ok(if self.failed() { Sequel::None } else { Sequel::Exec(Launch::new(path, words, environment)) })
    }
}
