//! The bytes of a stream, and an index of the blocks in them.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BLOCK_MAGIC, BlockHeader};
use memmap2::{Mmap, UncheckedAdvice};

/// Smaller files are cheaper to copy than to map.
const MAP_FROM_BYTES: u64 = 1 << 20;
/// Mapped pages count as the reader's memory, so they are given back after this many bytes.
const RELEASE_AFTER_BYTES: usize = 4 << 20;

pub enum Bytes {
    Owned(Vec<u8>),
    Mapped { map: Mmap, touched: Cell<usize> },
}

impl Bytes {
    #[allow(unsafe_code)]
    pub fn of(mut file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        if length < MAP_FROM_BYTES {
            let mut bytes = Vec::with_capacity(length as usize);
            file.read_to_end(&mut bytes)?;
            return Ok(Self::Owned(bytes));
        }
        // SAFETY: trace files are only appended to, so the mapped bytes do not change.
        Ok(Self::Mapped { map: unsafe { Mmap::map(&file)? }, touched: Cell::new(0) })
    }

    pub fn all(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped { map, .. } => map,
        }
    }

    /// Says that `bytes` more have been looked at.
    #[allow(unsafe_code)]
    pub fn passed(&self, bytes: usize) {
        let Self::Mapped { map, touched } = self else { return };
        touched.set(touched.get() + bytes);
        if touched.get() >= RELEASE_AFTER_BYTES {
            touched.set(0);
            // SAFETY: the mapping is shared and read-only, so a page that is dropped comes back with the same bytes.
            // If the kernel declines, the pages merely stay.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

/// What stands at some place in a file.
pub enum Found<'a> {
    /// Its payload has not been checked.
    Block(BlockHeader, &'a [u8]),
    /// Bytes that are no block, with a block after them.
    Damage,
    /// The file ends in the middle of a block, or in bytes that are none.
    Cut,
}

/// Calls `visit` with each thing in `bytes` from the place `at` on, and with its place.
pub fn scan<'a>(bytes: &'a Bytes, mut at: usize, mut visit: impl FnMut(usize, Found<'a>)) {
    let all = bytes.all();
    while at < all.len() {
        let next = if let Some((header, payload)) = block_at(all, at) {
            visit(at, Found::Block(header, payload));
            at + BLOCK_HEADER_BYTES + payload.len()
        } else if let Some(next) = next_header(bytes, at + 1) {
            visit(at, Found::Damage);
            next
        } else {
            return visit(at, Found::Cut);
        };
        bytes.passed(next - at);
        at = next;
    }
}

fn block_at(all: &[u8], at: usize) -> Option<(BlockHeader, &[u8])> {
    let header = BlockHeader::decode(&all[at..])?;
    let (payload, rest) = all[at + BLOCK_HEADER_BYTES..].split_at_checked(header.length as usize)?;
    // A block that a full disk cut short claims the start of the next ones. Only its checksum shows that.
    (rest.starts_with(&BLOCK_MAGIC) || header.seals(payload)).then_some((header, payload))
}

fn next_header(bytes: &Bytes, from: usize) -> Option<usize> {
    let (all, finder) = (bytes.all(), memchr::memmem::Finder::new(&BLOCK_MAGIC));
    (from..all.len()).step_by(RELEASE_AFTER_BYTES).find_map(|start| {
        let window = &all[start..all.len().min(start + RELEASE_AFTER_BYTES + BLOCK_MAGIC.len())];
        let found = finder.find_iter(window).find(|place| BlockHeader::decode(&all[start + place..]).is_some());
        bytes.passed(found.unwrap_or(window.len()));
        Some(start + found?)
    })
}

/// A file of format 1 with today's headers.
pub fn upgraded(file: &[u8]) -> Bytes {
    use ckptrace_shared::block::{file_header, format_1};
    let (mut bytes, mut rest) = (file_header().to_vec(), &file[format_1::FILE_HEADER_BYTES..]);
    while let Some(header) = format_1::decode(rest) {
        let Some((block, after)) = rest.split_at_checked(format_1::BLOCK_HEADER_BYTES + header.length as usize) else {
            break;
        };
        bytes.extend(header.encode().iter().chain(&block[format_1::BLOCK_HEADER_BYTES..]));
        rest = after;
    }
    bytes.extend(rest);
    Bytes::Owned(bytes)
}
