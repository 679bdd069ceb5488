//! A file's times, and how closely they can be set beside the trace's.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use nix::sys::statfs::{self, statfs};
use rustc_hash::FxHashMap;

use crate::read::Time;

pub const SECOND: Time = 1_000_000_000;
/// Archives and some file systems round a file's time down by this much.
pub const ROUNDING: Time = 2 * SECOND;
/// One kernel dates both the calls and the file.
pub const SAME_CLOCK: Time = 20_000_000;
/// A server dates a file by its own clock, and only when the data reach it.
const OTHER_CLOCK: Time = 300_000_000_000;

/// In nanoseconds since the Unix epoch, as are the next two.
pub fn modified(file: &Metadata) -> Time {
    nanoseconds(file.mtime(), file.mtime_nsec())
}

/// The last change of its inode, which no program can set.
pub fn touched(file: &Metadata) -> Time {
    nanoseconds(file.ctime(), file.ctime_nsec())
}

/// `None` where the file system does not keep it.
pub fn born(file: &Metadata) -> Option<Time> {
    file.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok().filter(|&time| time > 0)
}

fn nanoseconds(seconds: i64, rest: i64) -> Time {
    seconds.saturating_mul(SECOND).saturating_add(rest)
}

#[derive(Default)]
pub struct Clocks {
    /// By device.
    is_local: FxHashMap<u64, bool>,
}

impl Clocks {
    /// `is_foreign`: another host wrote the file.
    pub fn slack(&mut self, path: &Path, file: &Metadata, is_foreign: bool) -> Time {
        let is_local = !is_foreign && *self.is_local.entry(file.dev()).or_insert_with(|| is_local(path));
        if is_local { SAME_CLOCK } else { OTHER_CLOCK }
    }
}

fn is_local(path: &Path) -> bool {
    const XFS: statfs::FsType = statfs::FsType(0x5846_5342);
    const ZFS: statfs::FsType = statfs::FsType(0x2fc1_2fc1);
    let local = [
        statfs::EXT4_SUPER_MAGIC,
        statfs::BTRFS_SUPER_MAGIC,
        statfs::F2FS_SUPER_MAGIC,
        statfs::OVERLAYFS_SUPER_MAGIC,
        statfs::TMPFS_MAGIC,
        XFS,
        ZFS,
    ];
    statfs(path).is_ok_and(|storage| local.contains(&storage.filesystem_type()))
}
