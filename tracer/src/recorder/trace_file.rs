//! Appends blocks to the stream's file, which is open only while that is done. Signals must be blocked.
//!
//! Other processes of this host may append to the same file, so a block is one request, and nothing is ever taken back.

use core::ffi::CStr;

use ckptrace_shared::block::{self, BlockHeader, DEFERRED_OFFSET, FILE_HEADER_BYTES, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::metadata::{MAX_METADATA_BYTES, Metadata, Note};
use ckptrace_shared::programs::file_name_byte;
use ckptrace_shared::settings::{FILE_MODE, FOLDER_MODE};

use super::live::LIVE;
use super::options::OPTIONS;
use super::ring;
use super::warn::{self, Topic};
use crate::os::file::{self, Fd};
use crate::os::memory::Scratch;
use crate::os::text::{Text, before_zero};
use crate::os::{self, Errno, clock, task};

/// A trace file of this host goes by the stream that made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileName {
    pub pid: u32,
    pub stream: u64,
}

pub struct TraceFile(Fd);

const APPEND: i32 = libc::O_WRONLY | libc::O_APPEND;

/// Makes `name` the stream's file.
///
/// # Safety
/// As for [`ring::header_to_fill`].
#[inline(never)]
pub unsafe fn choose(name: FileName) {
    // SAFETY: the caller vouches for it.
    let mut path = Text::new(unsafe { &mut ring::header_to_fill().trace_path });
    path.push(OPTIONS.get().directory).push(b"/");
    before_zero(&task::host_name()).iter().for_each(|&byte| _ = path.push(&[file_name_byte(byte)]));
    path.push(b"-")
        .decimal(name.pid.into())
        .push(b"-")
        .hex(name.stream)
        .push(block::FILE_SUFFIX.as_bytes())
        .push(b"\0");
}

#[inline(never)]
pub fn path() -> &'static CStr {
    CStr::from_bytes_until_nul(&ring::header().trace_path).unwrap_or_default()
}

#[inline(never)]
pub fn warn_of(cause: &[u8], outcome: &[u8]) {
    warn::once(Topic::Trace, &[b"cannot write the trace in ", OPTIONS.get().directory, b" (", cause, b"); ", outcome]);
}

/// Runs `work` on the stream's file. Only success says that what it wrote is there.
#[inline(never)]
pub fn with_open(work: &mut dyn FnMut(&TraceFile) -> os::Result<()>) -> os::Result<()> {
    try_with_open(true, work)
        .inspect_err(|error| warn_of(error.cause(), b"the job goes on, and lost events are counted"))
}

/// As [`with_open`], in silence. If the file `has_existed` and is gone, the one made in its place says so.
#[inline(never)]
pub fn try_with_open(has_existed: bool, work: &mut dyn FnMut(&TraceFile) -> os::Result<()>) -> os::Result<()> {
    let found = if has_existed { Fd::open(path(), APPEND, 0) } else { Err(Errno(libc::ENOENT)) };
    let is_missing = matches!(found, Err(Errno(libc::ENOENT)));
    let file = TraceFile(if is_missing { create() } else { found }?);
    if is_missing || !LIVE.is_described.get() {
        file.describe()?;
    }
    if is_missing && has_existed {
        warn_of(b"it was deleted", b"it is made anew, and lacks the events so far");
        LIVE.doubt_files();
        file.note(&Note::Removed)?;
    }
    work(&file)?;
    file.0.close().inspect(|()| LIVE.is_described.set(true))
}

fn create() -> os::Result<Fd> {
    let create = || Fd::open(path(), APPEND | libc::O_CREAT, FILE_MODE);
    create().or_else(|_| {
        let mut scratch = Scratch::new(4096)?;
        let mut folder = Text::new(scratch.bytes());
        for part in OPTIONS.get().directory.split_inclusive(|&byte| byte == b'/') {
            file::make_directory(folder.push(part).c_str().unwrap_or_default(), FOLDER_MODE);
        }
        create()
    })
}

pub fn note(note: &Note) {
    _ = with_open(&mut |file| file.note(note));
}

/// Tells readers that the file lacks a stream, by a write that needs no space. Returns how many it lacks by now.
#[inline(never)]
pub fn count_missing_stream() -> Option<u32> {
    let file = Fd::open(path(), libc::O_RDWR, 0).ok()?;
    // Without the lock, a stream that counts at the same moment may hide this one.
    for _ in 0..20 {
        if file.try_lock() != Err(Errno(libc::EAGAIN)) {
            break;
        }
        task::sleep_a_millisecond();
    }
    let mut header = [0; FILE_HEADER_BYTES];
    let count = file::read_from_start(file.0, &mut header).get(DEFERRED_OFFSET..)?.first_chunk().copied()?;
    let count = u32::from_le_bytes(count).saturating_add(1);
    file::write(file.0, [&header[..DEFERRED_OFFSET], &count.to_le_bytes()]).and_then(|_| file.close()).ok()?;
    Some(count)
}

impl TraceFile {
    #[inline(never)]
    pub fn header(kind: u16) -> BlockHeader {
        let ring = ring::header();
        let anchor = Anchor::take(ring.tick_source, ring.wall_offset, clock::monotonic);
        BlockHeader { kind, anchor, lost: ring::lost(), stream: ring.stream, ..BlockHeader::default() }
    }

    /// Appends the stream's process block, after whatever the file still lacks of its header.
    #[inline(never)]
    pub fn describe(&self) -> os::Result<()> {
        // SAFETY: the block changes only while its stream starts.
        let block = unsafe { &*ring::process_block() }.get(..LIVE.process_block_bytes.get() as usize);
        let size = file::seek(self.0.0, libc::SEEK_END)?;
        let header = block::file_header();
        let missing = header.get(size as usize..).unwrap_or_default();
        self.write([missing, block.unwrap_or_default()])
    }

    #[inline(never)]
    pub fn append(&self, header: BlockHeader, payload: &[u8]) -> os::Result<()> {
        self.write([&header.sealing(payload).encode(), payload])
    }

    #[inline(never)]
    fn note(&self, note: &Note) -> os::Result<()> {
        let mut scratch = Scratch::new(MAX_METADATA_BYTES)?;
        self.append(Self::header(kind::NOTE), note.to_payload(scratch.bytes()).unwrap_or_default())
    }

    #[inline(never)]
    fn write(&self, parts: [&[u8]; 2]) -> os::Result<()> {
        let written = file::write(self.0.0, parts)?;
        LIVE.bytes_written.add(written as u64);
        if written == parts[0].len() + parts[1].len() { Ok(()) } else { Err(Errno(libc::ENOSPC)) }
    }
}
