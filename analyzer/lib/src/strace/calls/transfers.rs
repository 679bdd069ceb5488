//! Calls that move data, or change where it goes.

use std::io;

use ckptrace_shared::event::{Direction, Event, FileKind, NO_OFFSET, Op};

use super::LoggedCall;
use crate::dmtcp::may_be_image;
use crate::strace::values::{self, Arguments, Fd, has_flag, number};

impl LoggedCall<'_> {
    pub(super) fn transfer(&mut self, op: Op, arguments: Arguments) -> io::Result<()> {
        let [fd, data, count, offset, flags] = arguments.first();
        let size = match op {
            Op::Readv | Op::Writev | Op::Preadv | Op::Pwritev => vector_size(data, count),
            Op::Write if self.is_followed_by_output(count, data) => None,
            _ => number(count),
        };
        let offset = number(offset).filter(|_| matches!(op, Op::Pread | Op::Pwrite | Op::Preadv | Op::Pwritev));
        let appends = !flags.is_empty() && has_flag(flags, "RWF_APPEND", libc::RWF_APPEND);
        self.move_data(op, fd, size, offset, appends)
    }

    /// On a shared stderr the written text follows the count, and may start with digits.
    fn is_followed_by_output(&self, count: &[u8], data: &[u8]) -> bool {
        count.strip_prefix(self.returned).and_then(<[u8]>::first).is_some_and(|next| Some(next) == data.get(1))
    }

    pub(super) fn copy(&mut self, [input, from, output, to, size]: [&[u8]; 5]) -> io::Result<()> {
        let offset = |pointer: &[u8]| number(pointer.strip_prefix(b"[")?);
        self.move_data(Op::CopyRead, input, number(size), offset(from), false)?;
        self.move_data(Op::CopyWrite, output, number(size), offset(to), false)
    }

    fn move_data(&mut self, op: Op, fd: &[u8], size: Option<u64>, at: Option<u64>, appends: bool) -> io::Result<()> {
        let (fd, moved) = (Fd::parse(fd), self.event.moved());
        let (Some(number), Some(file)) = (fd.number, self.file(fd)) else {
            self.counts.unnamed += u64::from(moved > 0);
            self.counts.unnamed_bytes = self.counts.unnamed_bytes.saturating_add(moved);
            return Ok(());
        };
        let writes = op.direction() == Some(Direction::Write);
        let mut offset = None;
        if file.is_regular() {
            let length = if writes { self.files.size(&file) } else { None };
            offset = if writes && (appends || file.appends.get()) { length } else { at.or(file.offset.get()) };
            let end = offset.map(|offset| offset.saturating_add(moved));
            if at.is_none() {
                file.offset.set(end);
            }
            if let (Some(length), Some(end)) = (length, end) {
                self.files.set_size(&file, length.max(end));
            }
        }
        // With a small -s, the log does not show mtcp_restart's `--fd`.
        if self.process.image_fd.is_none()
            && self.process.is_restoring()
            && !writes
            && (file.kind == Some(FileKind::Pipe) || may_be_image(&file.path))
        {
            self.process.image_fd = Some(number);
        }
        self.counts.transfers += u64::from(file.kind.is_some());
        let (offset, size) = (offset.unwrap_or(NO_OFFSET), size.unwrap_or(0).max(moved));
        self.record(&file, Event { op, offset, size, aux: number.into(), ..self.event })
    }

    pub(super) fn seek(&mut self, [fd, distance, whence]: [&[u8]; 3]) -> io::Result<()> {
        let offset = if self.failed() { NO_OFFSET } else { self.event.moved() };
        if let Some(file) = self.record_on(fd, Event { offset, ..self.plain(Op::Seek) })? {
            file.offset.set(Some(offset));
            if distance == b"0" && whence == b"SEEK_END" {
                self.files.set_size(&file, offset);
            }
        }
        Ok(())
    }

    pub(super) fn sync(&mut self, op: Op, fd: &[u8]) -> io::Result<()> {
        if fd.is_empty() {
            return self.process.stream.event(self.tid, &Event { op, ..self.event });
        }
        self.record_on(fd, self.plain(op)).map(drop)
    }

    pub(super) fn ftruncate(&mut self, [fd, length]: [&[u8]; 2]) -> io::Result<()> {
        let size = number(length).unwrap_or(0);
        if let Some(file) = self.record_on(fd, Event { size, ..self.plain(Op::Truncate) })? {
            self.files.set_size(&file, size);
        }
        Ok(())
    }

    pub(super) fn allocate(&mut self, [fd, _, offset, length]: [&[u8]; 4]) -> io::Result<()> {
        let (offset, size) = (number(offset).unwrap_or(NO_OFFSET), number(length).unwrap_or(0));
        self.record_on(fd, Event { offset, size, ..self.plain(Op::Allocate) }).map(drop)
    }

    pub(super) fn map(&mut self, [_, length, protection, flags, fd, offset]: [&[u8]; 6]) -> io::Result<()> {
        if has_flag(flags, "MAP_ANONYMOUS", libc::MAP_ANONYMOUS) {
            return Ok(());
        }
        let Some(file) = self.file(Fd::parse(fd)) else { return Ok(()) };
        let is_shared = values::flags(flags, |flag| flag.starts_with(b"MAP_SHARED").then_some(libc::MAP_SHARED));
        let writes = is_shared & libc::MAP_SHARED != 0 && has_flag(protection, "PROT_WRITE", libc::PROT_WRITE);
        let (offset, size) = (number(offset).unwrap_or(NO_OFFSET), number(length).unwrap_or(0));
        self.record(&file, Event { offset, size, aux: writes.into(), ..self.plain(Op::Map) })
    }
}

/// The bytes in an `iovec` array, unless strace left some of its `count` elements out.
fn vector_size(vector: &[u8], count: &[u8]) -> Option<u64> {
    let (mut total, mut elements) = (0u64, 0);
    for element in Arguments::inside(vector) {
        let length = Arguments::inside(element).nth(1)?;
        total = total.checked_add(number(length.strip_prefix(b"iov_len=").unwrap_or(length))?)?;
        elements += 1;
    }
    (Some(elements) == number(count)).then_some(total)
}
