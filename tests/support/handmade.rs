//! Makes blocks and rings one by one, so that a test can lay them out as no sound writer would.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ckptrace_analyzer::internals::append_block;
use ckptrace_shared::block::{self, BlockHeader, DEFERRED, DEFERRED_OFFSET, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::codec::{self, Predictor};
use ckptrace_shared::event::{Event, FileKind, Op};
use ckptrace_shared::metadata::{Ending, Metadata, Note, Process};
use ckptrace_shared::ring;

/// Every write has this many bytes, and goes to this file.
pub const WRITE_BYTES: u64 = 100;
pub const OUTPUT: &str = "/out";

/// Makes the blocks of one stream, whose pid is its number.
#[derive(Clone, Copy)]
pub struct Scribe {
    pub stream: u64,
    pub lost: u64,
    pub is_deferred: bool,
    /// Nanoseconds since the Unix epoch.
    pub start: u64,
}

impl Scribe {
    pub fn new(stream: u64) -> Self {
        let start = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
        Self { stream, lost: 0, is_deferred: false, start }
    }

    pub fn deferred(stream: u64) -> Self {
        Self { is_deferred: true, ..Self::new(stream) }
    }

    /// The file in `dir` that this stream makes.
    pub fn file_in(&self, dir: &Path) -> PathBuf {
        dir.join(format!("node-{0}-{0:016x}.trace", self.stream))
    }

    pub fn block(&self, kind: u16, lane: u16, sequence: u32, payload: &[u8]) -> Vec<u8> {
        let (stream, lost, anchor) = (self.stream, self.lost, Anchor { ticks: 0, nanoseconds: self.start });
        let header = BlockHeader { kind, lane, thread: lane.into(), sequence, stream, lost, anchor, ..<_>::default() };
        let mut bytes = Vec::new();
        append_block(&mut bytes, header, payload);
        bytes
    }

    pub fn process(&self) -> Vec<u8> {
        let (stream, pid) = (self.stream, self.stream as u32);
        let process = Process { stream, pid, host: b"node", program: b"/job/app", ..Process::default() };
        let sequence = if self.is_deferred { DEFERRED } else { 0 };
        self.block(kind::PROCESS, 0, sequence, process.to_payload(&mut [0; 256]).unwrap())
    }

    /// A copy of a chunk of lane 0, when it held so many `writes`.
    pub fn chunk(&self, sequence: u32, writes: u64) -> Vec<u8> {
        self.block(kind::CHUNK, 0, sequence, &records(0..writes))
    }

    pub fn note(&self, note: Note) -> Vec<u8> {
        self.block(kind::NOTE, 0, 0, note.to_payload(&mut [0; 256]).unwrap())
    }

    pub fn exit(&self) -> Vec<u8> {
        self.block(kind::ENDING, 0, 0, Ending::Exit(0).to_payload(&mut [0; 8]).unwrap())
    }

    /// All the blocks of a stream that makes so many `writes`.
    pub fn life(&self, writes: u64) -> Vec<u8> {
        [self.process(), self.chunk(0, writes), self.exit()].concat()
    }

    /// Its ring, of this format `version`. The writer counts as alive until that is dropped.
    pub fn ring(&self, directory: &Path, trace_file: &Path, version: u32) -> HandmadeRing {
        let path = directory.join(format!("ckptrace-{:016x}.ring", self.stream));
        let ring = HandmadeRing(File::create_new(path).unwrap());
        ring.0.lock().unwrap();
        ring.0.set_len(if version == 1 { ring::DESCRIPTION_OFFSET } else { ring::RING_BYTES } as u64).unwrap();
        ring.put(0, &[&b"CKPTRING"[..], &version.to_le_bytes(), &[0; 4], &self.stream.to_le_bytes()].concat());
        ring.put(24, &self.start.to_le_bytes());
        ring.put(40, trace_file.as_os_str().as_bytes());
        if version > 1 {
            ring.put(ring::DESCRIPTION_OFFSET + 8, &self.process());
        }
        ring
    }
}

/// The name of [`OUTPUT`], and a write for each of `numbers`, which gives its offset and its time.
pub fn records(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let (mut predictor, mut bytes) = (Predictor::default(), Vec::new());
    codec::encode_name(1, FileKind::Regular, OUTPUT.as_bytes(), &mut bytes);
    for start in numbers {
        let (offset, size, result) = (start * WRITE_BYTES, WRITE_BYTES, WRITE_BYTES as i64);
        predictor.encode(&Event { file: 1, offset, size, result, start, ..Event::new(Op::Write) }, &mut bytes);
    }
    bytes
}

/// A trace file that holds `parts`, and counts so many `deferred` streams.
pub fn trace_file(deferred: u32, parts: &[Vec<u8>]) -> Vec<u8> {
    [&block::file_header()[..DEFERRED_OFFSET], &deferred.to_le_bytes(), &parts.concat()].concat()
}

pub struct HandmadeRing(File);

impl HandmadeRing {
    fn put(&self, offset: usize, bytes: &[u8]) {
        self.0.write_all_at(bytes, offset as u64).unwrap();
    }

    /// The lane's thread has the lane's number.
    pub fn fill(&self, lane: u16, sequence: u32, records: &[u8]) -> &Self {
        let start = ring::lane_offset(lane.into());
        self.put(2048 + 4 * usize::from(lane), &1u32.to_le_bytes());
        self.put(start + ring::CHUNK_OFFSET, records);
        self.put(start, &[records.len() as u32, sequence, lane.into()].map(u32::to_le_bytes).concat());
        self
    }

    pub fn set_calls(&self, lane: u16, word: u64) -> &Self {
        self.put(ring::lane_offset(lane.into()) + 16, &word.to_le_bytes());
        self
    }

    pub fn set_ending(&self, word: u32) -> &Self {
        self.put(ring::DESCRIPTION_OFFSET, &word.to_le_bytes());
        self
    }
}

impl Drop for HandmadeRing {
    /// A child that another test has just forked shares the lock until its exec, so closing would not release it.
    fn drop(&mut self) {
        self.0.unlock().unwrap();
    }
}
