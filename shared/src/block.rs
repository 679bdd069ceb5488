//! The frame of a trace file: its header, then checksummed blocks.

use crate::clock::Anchor;

pub const FORMAT_VERSION: u32 = 2;
pub const FILE_MAGIC: [u8; 8] = *b"CKPTRACE";
pub const FILE_HEADER_BYTES: usize = 16;
/// Where the file header counts, in a u32, the streams that could not append their first block when they began.
pub const DEFERRED_OFFSET: usize = 12;
/// The `sequence` of the [`kind::PROCESS`] block of a stream that is counted at [`DEFERRED_OFFSET`], and of an
/// [`kind::ENDING`] that was taken from a ring.
pub const DEFERRED: u32 = 1;
/// A trace file is `<host>-<pid>-<stream as 16 hex digits>` and this suffix, after the stream that made it.
pub const FILE_SUFFIX: &str = ".trace";

pub const BLOCK_MAGIC: [u8; 4] = *b"CKBL";
pub const BLOCK_HEADER_BYTES: usize = 64;
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

pub const fn file_header() -> [u8; FILE_HEADER_BYTES] {
    let ([m0, m1, m2, m3, m4, m5, m6, m7], [v0, v1, v2, v3]) = (FILE_MAGIC, FORMAT_VERSION.to_le_bytes());
    [m0, m1, m2, m3, m4, m5, m6, m7, v0, v1, v2, v3, 0, 0, 0, 0]
}

/// The format version of the file that starts with `bytes`, if it is a trace file.
pub fn file_version(bytes: &[u8]) -> Option<u32> {
    bytes.strip_prefix(&FILE_MAGIC)?.first_chunk().copied().map(u32::from_le_bytes)
}

#[inline(never)]
pub fn hash(bytes: &[u8], seed: u64) -> u64 {
    xxhash_rust::xxh64::xxh64(bytes, seed)
}

/// The `kind` of a block. A reader skips kinds that it does not know.
pub mod kind {
    /// A [`Process`](crate::metadata::Process). It may come more than once, and after other blocks of its stream.
    pub const PROCESS: u16 = 1;
    /// Records of one lane.
    pub const CHUNK: u16 = 2;
    /// An [`Ending`](crate::metadata::Ending).
    pub const ENDING: u16 = 3;
    /// A [`Note`](crate::metadata::Note).
    pub const NOTE: u16 = 4;
    /// No payload: every event that ended before this block's anchor is in the blocks before it.
    pub const WHOLE: u16 = 5;
    /// A lane's word at [`CALLS_OFFSET`](crate::ring::CALLS_OFFSET), as a u64. Of each lane the greatest counts.
    pub const CALLS: u16 = 6;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockHeader {
    pub kind: u16,
    pub lane: u16,
    pub length: u32,
    pub thread: u32,
    /// Numbers the chunks of a lane from 0. Blocks that share lane and sequence are copies of one growing chunk.
    pub sequence: u32,
    pub anchor: Anchor,
    /// Events that the stream has dropped so far.
    pub lost: u64,
    pub checksum: u64,
    pub stream: u64,
}

impl BlockHeader {
    /// This header with the length and checksum of `payload`.
    pub fn sealing(self, payload: &[u8]) -> Self {
        Self { length: payload.len() as u32, checksum: hash(payload, 0), ..self }
    }

    pub fn seals(&self, payload: &[u8]) -> bool {
        self.length as usize == payload.len() && self.checksum == hash(payload, 0)
    }

    pub fn encode(&self) -> [u8; BLOCK_HEADER_BYTES] {
        let mut bytes = [0; BLOCK_HEADER_BYTES];
        bytes[0..4].copy_from_slice(&BLOCK_MAGIC);
        bytes[8..10].copy_from_slice(&self.kind.to_le_bytes());
        bytes[10..12].copy_from_slice(&self.lane.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.length.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.thread.to_le_bytes());
        bytes[20..24].copy_from_slice(&self.sequence.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.anchor.ticks.to_le_bytes());
        bytes[32..40].copy_from_slice(&self.anchor.nanoseconds.to_le_bytes());
        bytes[40..48].copy_from_slice(&self.lost.to_le_bytes());
        bytes[48..56].copy_from_slice(&self.checksum.to_le_bytes());
        bytes[56..64].copy_from_slice(&self.stream.to_le_bytes());
        let check = header_check(&bytes);
        bytes[4..8].copy_from_slice(&check);
        bytes
    }

    /// The header at the start of `bytes`, if one stands there undamaged.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::decode_exactly(bytes.get(..BLOCK_HEADER_BYTES)?)
    }

    /// The kind that a header states, though the rest of it may be missing.
    pub fn kind_in(stub: &[u8]) -> Option<u16> {
        field(stub, 8).filter(|_| stub.starts_with(&BLOCK_MAGIC)).map(u16::from_le_bytes)
    }

    fn decode_exactly(bytes: &[u8]) -> Option<Self> {
        if field(bytes, 0)? != BLOCK_MAGIC || field(bytes, 4)? != header_check(bytes) {
            return None;
        }
        let header = Self {
            kind: u16::from_le_bytes(field(bytes, 8)?),
            lane: u16::from_le_bytes(field(bytes, 10)?),
            length: u32::from_le_bytes(field(bytes, 12)?),
            thread: u32::from_le_bytes(field(bytes, 16)?),
            sequence: u32::from_le_bytes(field(bytes, 20)?),
            anchor: Anchor {
                ticks: u64::from_le_bytes(field(bytes, 24)?),
                nanoseconds: u64::from_le_bytes(field(bytes, 32)?),
            },
            lost: u64::from_le_bytes(field(bytes, 40)?),
            checksum: u64::from_le_bytes(field(bytes, 48)?),
            stream: field(bytes, 56).map_or(0, u64::from_le_bytes),
        };
        (header.length as usize <= MAX_PAYLOAD_BYTES).then_some(header)
    }
}

fn header_check(header: &[u8]) -> [u8; 4] {
    (hash(header.get(8..).unwrap_or_default(), 0) as u32).to_le_bytes()
}

/// Format 1 has one stream to a file, so its headers lack the last field of today's.
pub mod format_1 {
    use super::{BlockHeader, header_check};

    pub const FILE_HEADER_BYTES: usize = 12;
    pub const BLOCK_HEADER_BYTES: usize = 56;

    pub fn encode(header: &BlockHeader) -> [u8; BLOCK_HEADER_BYTES] {
        let mut bytes = [0; BLOCK_HEADER_BYTES];
        bytes.copy_from_slice(&header.encode()[..BLOCK_HEADER_BYTES]);
        let check = header_check(&bytes);
        bytes[4..8].copy_from_slice(&check);
        bytes
    }

    /// As [`BlockHeader::decode`]. The stream is 0.
    pub fn decode(bytes: &[u8]) -> Option<BlockHeader> {
        BlockHeader::decode_exactly(bytes.get(..BLOCK_HEADER_BYTES)?)
    }
}

/// The `N` bytes at `offset`.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
