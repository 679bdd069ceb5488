//! Reads the rings in this node's shared memory, without disturbing their writers.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ckptrace_shared::block::{BlockHeader, FORMAT_VERSION, kind};
use ckptrace_shared::clock::Anchor;
use ckptrace_shared::metadata::Ending;
use ckptrace_shared::ring::{self, Extent, HeaderCopy};
use ckptrace_shared::settings;
use nix::time::{ClockId, clock_gettime};

use crate::write::{append_block, append_metadata};

/// Where this node keeps rings.
pub fn directory() -> PathBuf {
    let chosen = std::env::var_os(settings::SHM_DIR).filter(|dir| !dir.is_empty());
    chosen.map_or_else(|| settings::DEFAULT_SHM_DIR.into(), PathBuf::from)
}

/// The rings in `directory` that belong to this user, or to anyone for root, each with its stream.
pub fn list(directory: &Path) -> Vec<(u64, PathBuf)> {
    let user = nix::unistd::geteuid();
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let rings = entries.filter_map(|entry| {
        let name = entry.file_name();
        let stream = name.to_str()?.strip_prefix(ring::RING_PREFIX)?.strip_suffix(ring::RING_SUFFIX)?;
        let metadata = entry.metadata().ok()?;
        let is_ours = metadata.is_file() && (user.is_root() || metadata.uid() == user.as_raw());
        Some((u64::from_str_radix(stream, 16).ok()?, entry.path())).filter(|_| is_ours)
    });
    rings.collect()
}

/// What a ring held at one moment.
pub struct Snapshot {
    /// Its writer was still running.
    pub alive: bool,
    /// Blocks that continue the stream's file. They end with an ending if the writer was dead.
    pub blocks: Vec<u8>,
}

impl Snapshot {
    /// Take this before reading the stream's file: a chunk that leaves the ring in between is then in the file.
    pub fn take(ring_file: &Path) -> io::Result<Self> {
        let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(ring_file)?;
        let alive = is_held(&file);
        Ok(Self { alive, blocks: blocks_of(|buffer, offset| file.read_exact_at(buffer, offset as u64), alive)? })
    }
}

/// Whether the process that writes `ring_file` still runs.
pub fn is_alive(ring_file: &Path) -> bool {
    File::open(ring_file).is_ok_and(|file| is_held(&file))
}

/// A writer's mapping holds an exclusive lock until the process is gone, in whatever pid namespace it ran.
fn is_held(ring: &File) -> bool {
    matches!(ring.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
}

/// The blocks for the ring whose bytes `read` fetches by offset.
pub fn blocks_of(read: impl Fn(&mut [u8], usize) -> io::Result<()>, alive: bool) -> io::Result<Vec<u8>> {
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    let mut page = [0; ring::PAGE_BYTES];
    read(&mut page, 0)?;
    let header = HeaderCopy::parse(&page).ok_or_else(|| invalid("not a ckptrace ring".into()))?;
    if header.version != FORMAT_VERSION {
        return Err(invalid(format!("ring format {} is not known to this ckptrace", header.version)));
    }
    let monotonic = || clock_gettime(ClockId::CLOCK_MONOTONIC).map_or(0, |now| Duration::from(now).as_nanos() as u64);
    let anchor = Anchor::take(header.tick_source, header.wall_offset, monotonic);
    let common = BlockHeader { stream: header.stream, anchor, lost: header.lost, ..BlockHeader::default() };

    let mut blocks = Vec::new();
    for lane in header.used_lanes() {
        let lane_start = || {
            let mut start = [0; 16];
            read(&mut start, ring::lane_offset(lane))?;
            io::Result::Ok(Extent::parse_with_thread(&start).expect("16 bytes hold both"))
        };
        let (extent, _) = lane_start()?;
        if extent.length as usize > ring::lane_bytes(lane) - ring::CHUNK_OFFSET {
            return Err(invalid(format!("lane {lane} claims more bytes than it has")));
        }
        let mut chunk = vec![0; extent.length as usize];
        read(&mut chunk, ring::lane_offset(lane) + ring::CHUNK_OFFSET)?;
        // As in `Cursor::rescue`: a chunk that was recycled meanwhile is in the file already.
        let (after, thread) = lane_start()?;
        if after.sequence == extent.sequence && after.length >= extent.length && !chunk.is_empty() {
            let header =
                BlockHeader { kind: kind::CHUNK, lane: lane as u16, thread, sequence: extent.sequence, ..common };
            append_block(&mut blocks, header, &chunk);
        }
    }
    if alive {
        append_block(&mut blocks, BlockHeader { kind: kind::WHOLE, ..common }, &[]);
    } else {
        append_metadata(&mut blocks, common, kind::ENDING, &Ending::Recovered);
    }
    Ok(blocks)
}
