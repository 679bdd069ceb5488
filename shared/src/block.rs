//! The frame of a trace file: its header, then checksummed blocks.

use crate::clock::Anchor;

pub const FORMAT_VERSION: u32 = 1;
pub const FILE_MAGIC: [u8; 8] = *b"CKPTRACE";
pub const FILE_HEADER_BYTES: usize = 12;
/// A trace file is `<host>-<pid>-<stream as 16 hex digits>` and this suffix.
pub const FILE_SUFFIX: &str = ".trace";

pub const BLOCK_MAGIC: [u8; 4] = *b"CKBL";
pub const BLOCK_HEADER_BYTES: usize = 56;
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;

pub const fn file_header() -> [u8; FILE_HEADER_BYTES] {
    let ([m0, m1, m2, m3, m4, m5, m6, m7], [v0, v1, v2, v3]) = (FILE_MAGIC, FORMAT_VERSION.to_le_bytes());
    [m0, m1, m2, m3, m4, m5, m6, m7, v0, v1, v2, v3]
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
    /// A [`Process`](crate::metadata::Process); always the first block.
    pub const PROCESS: u16 = 1;
    /// Records of one lane.
    pub const CHUNK: u16 = 2;
    /// An [`Ending`](crate::metadata::Ending).
    pub const ENDING: u16 = 3;
    /// A [`Note`](crate::metadata::Note).
    pub const NOTE: u16 = 4;
    /// No payload: every event that ended before this block's anchor is in the blocks before it.
    pub const WHOLE: u16 = 5;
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
        let check = header_check(&bytes);
        bytes[4..8].copy_from_slice(&check);
        bytes
    }

    /// The header at the start of `bytes`, if one stands there undamaged.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; BLOCK_HEADER_BYTES] = bytes.first_chunk()?;
        if bytes[0..4] != BLOCK_MAGIC || bytes[4..8] != header_check(bytes) {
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
        };
        (header.length as usize <= MAX_PAYLOAD_BYTES).then_some(header)
    }
}

fn header_check(bytes: &[u8; BLOCK_HEADER_BYTES]) -> [u8; 4] {
    (hash(&bytes[8..], 0) as u32).to_le_bytes()
}

/// The `N` bytes at `offset`.
pub(crate) fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
