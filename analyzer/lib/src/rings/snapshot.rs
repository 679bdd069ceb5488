//! Copies what a ring holds, without disturbing its writer.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, DEFERRED, FORMAT_VERSION, format_1, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::metadata::{Ending, Metadata};
use ckptrace_shared::ring::{self, Extent, HeaderCopy};
use nix::time::{ClockId, clock_gettime};

use crate::write::append_block;

/// Fetches the bytes of a ring by their offset.
type Read<'a> = &'a dyn Fn(&mut [u8], usize) -> io::Result<()>;

/// What a ring held at one moment.
pub struct Snapshot {
    /// Its writer was still running.
    pub alive: bool,
    /// Blocks that continue the stream's file. They end with an ending if the writer was dead.
    pub blocks: Vec<u8>,
    /// The format of the ring, and so of its file and of `blocks`.
    pub version: u32,
}

impl Snapshot {
    /// Take this before reading the stream's file: a chunk that leaves the ring in between is then in the file.
    pub fn take(ring_file: &Path) -> io::Result<Self> {
        let file = super::open(ring_file)?;
        Self::of(&|buffer, offset| file.read_exact_at(buffer, offset as u64), super::is_held(&file))
    }

    fn of(read: Read, alive: bool) -> io::Result<Self> {
        let mut page = [0; ring::PAGE_BYTES];
        read(&mut page, 0)?;
        let header = HeaderCopy::parse(&page).ok_or_else(|| invalid("not a ckptrace ring".into()))?;
        if !(1..=FORMAT_VERSION).contains(&header.version) {
            return Err(invalid(format!("ring format {} is not known to this ckptrace", header.version)));
        }
        let monotonic =
            || clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |now| Duration::from(now).as_nanos() as u64);
        let anchor = Anchor::take(header.tick_source, header.wall_offset, monotonic);
        let common = BlockHeader { stream: header.stream, anchor, lost: header.lost, ..BlockHeader::default() };

        let mut snapshot = Self { alive, blocks: Vec::new(), version: header.version };
        let ending = if header.version == 1 { Ending::Recovered } else { snapshot.add_description(read)? };
        for lane in header.used_lanes() {
            snapshot.add_lane(read, BlockHeader { lane: lane as u16, ..common })?;
        }
        if alive {
            snapshot.add(BlockHeader { kind: kind::WHOLE, ..common }, &[]);
        } else {
            let header = BlockHeader { kind: kind::ENDING, sequence: DEFERRED, ..common };
            snapshot.add(header, ending.to_payload(&mut [0; 8]).expect("an ending has 5 bytes at most"));
        }
        Ok(snapshot)
    }

    /// Adds the process block, and returns the ending that stands if the writer is dead.
    fn add_description(&mut self, read: Read) -> io::Result<Ending> {
        let mut description = [0; ring::DESCRIPTION_BYTES];
        read(&mut description, ring::DESCRIPTION_OFFSET)?;
        let block = &description[ring::PROCESS_OFFSET..];
        if let Some(header) = BlockHeader::decode(block).filter(|header| header.kind == kind::PROCESS)
            && let Some(payload) = block[BLOCK_HEADER_BYTES..].get(..header.length as usize)
            && header.seals(payload)
        {
            self.add(header, payload);
        }
        Ok(match u32::from_le_bytes(*description.first_chunk().expect("it is longer")) {
            ring::REPLACED => Ending::Exec,
            word if word & !0xff == ring::EXITED => Ending::Exit(word as u8),
            _ => Ending::Recovered,
        })
    }

    fn add_lane(&mut self, read: Read, common: BlockHeader) -> io::Result<()> {
        let lane = usize::from(common.lane);
        let lane_start = || {
            let mut start = [0; ring::CALLS_OFFSET + size_of::<u64>()];
            read(&mut start, ring::lane_offset(lane))?;
            let (extent, thread) = Extent::parse_with_thread(&start).expect("both come before the calls");
            io::Result::Ok((extent, thread, u64::from_le_bytes(*start.last_chunk().expect("they come last"))))
        };
        let (extent, ..) = lane_start()?;
        if extent.length as usize > ring::lane_bytes(lane) - ring::CHUNK_OFFSET {
            return Err(invalid(format!("lane {lane} claims more bytes than it has")));
        }
        let mut chunk = vec![0; extent.length as usize];
        read(&mut chunk, ring::lane_offset(lane) + ring::CHUNK_OFFSET)?;
        // As in `Cursor::rescue`: a chunk that was recycled meanwhile is in the file already.
        let (after, thread, calls) = lane_start()?;
        // An empty chunk still shows how many came before it, should the file lack them.
        let says_something = extent != Extent::default();
        if after.sequence == extent.sequence && after.length >= extent.length && says_something {
            self.add(BlockHeader { kind: kind::CHUNK, thread, sequence: extent.sequence, ..common }, &chunk);
        }
        // Also with no call under way: the file may count one that has finished since.
        if !self.alive && self.version > 1 && calls != 0 {
            self.add(BlockHeader { kind: kind::CALLS, thread, ..common }, &calls.to_le_bytes());
        }
        Ok(())
    }

    fn add(&mut self, header: BlockHeader, payload: &[u8]) {
        if self.version == 1 {
            self.blocks.extend(format_1::encode(&header.sealing(payload)));
            self.blocks.extend(payload);
        } else {
            append_block(&mut self.blocks, header, payload);
        }
    }
}

/// The blocks for the ring whose bytes `read` fetches by offset.
#[cfg(feature = "internals")]
pub fn blocks_of(read: impl Fn(&mut [u8], usize) -> io::Result<()>, alive: bool) -> io::Result<Vec<u8>> {
    Ok(Snapshot::of(&read, alive)?.blocks)
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
