//! Appends blocks to the stream's file, which is open only while that is done. Signals must be blocked.

use core::ffi::CStr;

use ckptrace_shared::block::{self, BlockHeader, kind};
use ckptrace_shared::metadata::{MAX_METADATA_BYTES, Metadata, Note};
use ckptrace_shared::programs::file_name_byte;

use crate::live::LIVE;
use crate::sys::{self, Errno, Fd, Scratch};
use crate::text::Text;
use crate::warn::{self, Topic};
use crate::{clock, ring, settings};

pub struct TraceFile(Fd);

const APPEND: i32 = libc::O_WRONLY | libc::O_APPEND;

pub fn write_path(path: &mut Text, host: &[u8], stream: u64) {
    path.push(settings::get().directory()).push(b"/");
    host.iter().for_each(|&byte| _ = path.push(&[file_name_byte(byte)]));
    path.push(b"-").decimal(LIVE.pid.get().into()).push(b"-").hex(stream).push(block::FILE_SUFFIX.as_bytes());
}

fn path() -> &'static CStr {
    CStr::from_bytes_until_nul(&ring::header().trace_path).unwrap_or_default()
}

pub fn warn_of(error: Errno, outcome: &[u8]) {
    let directory = settings::get().directory();
    warn::once(Topic::Trace, &[b"cannot write the trace in ", directory, b" (", warn::cause(error), b"); ", outcome]);
}

fn warn_of_loss(error: &Errno) {
    warn_of(*error, b"the job goes on, and lost events are counted");
}

fn make_directories() -> sys::Result<()> {
    let mut scratch = Scratch::new(4096)?;
    let mut path = Text::new(scratch.bytes());
    for part in settings::get().directory().split_inclusive(|&byte| byte == b'/') {
        sys::make_directory(path.push(part).c_str().unwrap_or_default());
    }
    Ok(())
}

impl TraceFile {
    /// Makes the file with its first block, or leaves none.
    pub fn create(process: &[u8]) -> sys::Result<Self> {
        let create = || Fd::open(path(), APPEND | libc::O_CREAT | libc::O_EXCL, 0o666);
        let file = Self(create().or_else(|_| make_directories().and_then(|()| create()))?);
        let header = Self::header(kind::PROCESS).sealing(process).encode();
        let mut start = [0; block::FILE_HEADER_BYTES + block::BLOCK_HEADER_BYTES];
        Text::new(&mut start).push(&block::file_header()).push(&header);
        file.write([&start, process]).inspect_err(|_| sys::unlink(path()))?;
        Ok(file)
    }

    pub fn open() -> sys::Result<Self> {
        Fd::open(path(), APPEND, 0).map(Self).inspect_err(warn_of_loss)
    }

    pub fn header(kind: u16) -> BlockHeader {
        let stream = ring::header().stream;
        BlockHeader { kind, stream, anchor: clock::anchor(), lost: ring::lost(), ..BlockHeader::default() }
    }

    pub fn append(&self, header: BlockHeader, payload: &[u8]) -> sys::Result<()> {
        self.write([&header.sealing(payload).encode(), payload]).inspect_err(warn_of_loss)
    }

    pub fn note(&self, note: Note) {
        let Ok(mut scratch) = Scratch::new(MAX_METADATA_BYTES) else { return };
        if let Some(payload) = note.to_payload(scratch.bytes()) {
            _ = self.append(Self::header(kind::NOTE), payload);
        }
    }

    /// One request, so that the blocks of two threads cannot mix.
    fn write(&self, parts: [&[u8]; 2]) -> sys::Result<()> {
        let written = sys::write(self.0.0, parts)?;
        if written == parts[0].len() + parts[1].len() {
            LIVE.bytes_written.add(written as u64);
            return Ok(());
        }
        // Half a block would be read as damage, so take it back unless another thread has written after it.
        let end = sys::seek(self.0.0, libc::SEEK_CUR)?;
        if sys::seek(self.0.0, libc::SEEK_END)? == end {
            self.0.truncate(end.saturating_sub(written as u64))?;
        }
        Err(Errno(libc::ENOSPC))
    }
}
