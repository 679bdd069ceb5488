//! How closely a file's time can be set beside the trace's.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::statfs::{self, statfs};
use rustc_hash::FxHashMap;

use crate::read::Time;

/// One kernel dates both the calls and the file.
const SAME_CLOCK: Time = 20_000_000;
/// A server dates a file by its own clock, and only when the data reach it.
const OTHER_CLOCK: Time = 300_000_000_000;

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
