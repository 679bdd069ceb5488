//! Walks through the blocks of a file, past whatever short writes and damage have left between them.

use std::io;
use std::ops::Range;

use anyhow::{Result, bail};
use ckptrace_shared::block::{
    self, BLOCK_HEADER_BYTES, BLOCK_MAGIC, BlockHeader, DEFERRED_OFFSET, FILE_HEADER_BYTES, FILE_MAGIC, FORMAT_VERSION,
    format_1, kind,
};
use memchr::memmem;

use super::bytes::Window;

const SEARCH_BYTES: usize = 4 << 10;
/// No more than this is taken for a row of torn headers.
const MAX_STUB_BYTES: u64 = 1 << 10;

/// How closely a walk looks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Depth {
    #[default]
    Checksums,
    /// A chunk is taken on trust, and left unread, if a block follows it.
    Headers,
}

/// What stands at some place in a file.
pub enum Found<'a> {
    /// A sound block. A chunk comes without its payload.
    Block(BlockHeader, &'a [u8]),
    /// A block whose write was cut short, and the place at which it was.
    Torn(BlockHeader, u64),
    /// A block of full length with a wrong checksum.
    Corrupt(BlockHeader),
    /// Bytes that are no block, and no torn header either.
    Damage,
}

/// Bytes at the end of a file that are no whole block, or not yet.
#[derive(Clone, Copy)]
pub struct Tail {
    pub place: u64,
    pub header: Option<BlockHeader>,
    /// Known from a part of the header, too.
    pub kind: Option<u16>,
    /// One short write can have left them.
    pub is_torn: bool,
}

/// A walk, which can go on where it stopped.
pub struct Walk {
    version: u32,
    pub place: u64,
}

impl Walk {
    /// Over blocks of this format `version` that have no file header before them.
    pub fn over_blocks(version: u32) -> Self {
        Self { version, place: 0 }
    }

    /// Over the file in `window`, with its count of deferred streams. `None` if it has only a part of its header.
    pub fn over_file(window: &mut Window) -> Result<Option<(Self, u32)>> {
        let (front, header) = (window.get(0, FILE_HEADER_BYTES + FILE_MAGIC.len())?, block::file_header());
        // Others append to a file whose maker found no room for the header.
        let is_torn_at = |&place: &usize| {
            front.split_at_checked(place).is_some_and(|(stub, rest)| {
                header.starts_with(stub)
                    && (rest.starts_with(&BLOCK_MAGIC) || place > 0 && rest.starts_with(&FILE_MAGIC))
            })
        };
        if let Some(place) = (0..FILE_HEADER_BYTES).find(is_torn_at) {
            return Ok(Some((Self { version: FORMAT_VERSION, place: place as u64 }, 0)));
        }
        let deferred = front.get(DEFERRED_OFFSET..).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes);
        match block::file_version(front) {
            Some(1) => Ok(Some((Self { version: 1, place: format_1::FILE_HEADER_BYTES as u64 }, 0))),
            Some(version @ FORMAT_VERSION) => {
                Ok(deferred.map(|deferred| (Self { version, place: FILE_HEADER_BYTES as u64 }, deferred)))
            }
            Some(version) if version > FORMAT_VERSION => {
                bail!("its format version {version} is newer than this ckptrace, which reads up to {FORMAT_VERSION}")
            }
            _ if header.starts_with(front) => Ok(None),
            _ => bail!("it is not a ckptrace trace"),
        }
    }

    pub fn header_bytes(&self) -> usize {
        if self.version == 1 { format_1::BLOCK_HEADER_BYTES } else { BLOCK_HEADER_BYTES }
    }

    fn decode(&self, bytes: &[u8]) -> Option<BlockHeader> {
        if self.version == 1 { format_1::decode(bytes) } else { BlockHeader::decode(bytes) }
    }

    /// Calls `visit` with the place of each thing that it finds, and stops before the tail if there is one.
    pub fn go_on(
        &mut self,
        window: &mut Window,
        depth: Depth,
        mut visit: impl FnMut(u64, Found),
    ) -> io::Result<Option<Tail>> {
        let header_bytes = self.header_bytes() as u64;
        while self.place < window.end {
            let place = self.place;
            let header = self.decode(window.get(place, self.header_bytes())?);
            let claimed_end = header.map_or(place, |header| place + header_bytes + u64::from(header.length));
            if let Some(header) = header
                && let Some(payload) = self.payload(window, &header, depth)?
            {
                visit(place, Found::Block(header, payload));
                self.place = claimed_end;
                continue;
            }
            // A block that lacks only its last bytes passes for sound if the next one's magic happens to equal them.
            let from = if header.is_some() { place + 1 } else { place.saturating_sub(BLOCK_MAGIC.len() as u64 - 1) };
            let next = self.next_header(window, from)?;
            let end = next.unwrap_or(window.end).max(from);
            let is_torn = match header {
                Some(_) if end < claimed_end => true,
                Some(_) if next == Some(claimed_end) => false,
                // Stubs may have filled the room that it claims, and more.
                Some(_) => self.are_stubs(window, claimed_end + 1 - header_bytes..claimed_end, end)?,
                None => self.are_stubs(window, from..place + 1, end)?,
            };
            let Some(next) = next else {
                let kind = BlockHeader::kind_in(window.get(place, self.header_bytes())?);
                return Ok(Some(Tail { place, header, kind, is_torn }));
            };
            if let Some(header) = header {
                visit(place, if is_torn { Found::Torn(header, next) } else { Found::Corrupt(header) });
            }
            if !is_torn && next > claimed_end {
                visit(claimed_end, Found::Damage);
            }
            self.place = next;
        }
        Ok(None)
    }

    /// The payload of the block at which the walk stands, as [`Found::Block`] has it, if the block is sound.
    fn payload<'a>(&self, window: &'a mut Window, header: &BlockHeader, depth: Depth) -> io::Result<Option<&'a [u8]>> {
        let (start, length) = (self.place + self.header_bytes() as u64, header.length as usize);
        let is_chunk = header.kind == kind::CHUNK;
        if is_chunk && depth == Depth::Headers && window.get(start + length as u64, BLOCK_MAGIC.len())? == BLOCK_MAGIC {
            return Ok(Some(&[]));
        }
        // The next header comes in the same read.
        let payload = window.get(start, length + self.header_bytes())?.get(..length);
        Ok(payload.filter(|payload| header.seals(payload)).map(|payload| if is_chunk { &[] } else { payload }))
    }

    fn next_header(&self, window: &mut Window, from: u64) -> io::Result<Option<u64>> {
        for start in (from..window.end).step_by(SEARCH_BYTES) {
            let bytes = window.get(start, SEARCH_BYTES + self.header_bytes())?;
            let mut candidates = memmem::find_iter(bytes, &BLOCK_MAGIC);
            if let Some(offset) = candidates.find(|&offset| self.decode(&bytes[offset..]).is_some()) {
                return Ok(Some(start + offset as u64));
            }
        }
        Ok(None)
    }

    /// Whether the bytes from one of the places `starts` up to `end` are only stubs: torn block headers, and file
    /// headers that were written again.
    fn are_stubs(&self, window: &mut Window, starts: Range<u64>, end: u64) -> io::Result<bool> {
        if end - starts.start > MAX_STUB_BYTES {
            return Ok(false);
        }
        let bytes = window.get(starts.start, (end - starts.start) as usize)?;
        let is_stub = |piece: &[u8]| {
            [&BLOCK_MAGIC[..], &FILE_MAGIC].iter().any(|magic| piece.starts_with(magic) || magic.starts_with(piece))
        };
        let mut only_stubs_from = vec![true; bytes.len() + 1];
        for start in (0..bytes.len()).rev() {
            let mut ends = start + 1..(start + self.header_bytes()).min(bytes.len() + 1);
            only_stubs_from[start] = ends.any(|end| only_stubs_from[end] && is_stub(&bytes[start..end]));
        }
        Ok(only_stubs_from.into_iter().zip(starts).any(|(only_stubs, _)| only_stubs))
    }
}
