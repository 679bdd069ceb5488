//! Whether the next checkpoint will fit. DMTCP writes it beside the last one, and only then replaces that.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use nix::sys::statvfs::statvfs;

use super::figures::Room;
use crate::model::report::Checkpoint;

pub fn for_next(last: &Checkpoint, under_way: Option<&Checkpoint>) -> Vec<Room> {
    let mut needed: BTreeMap<&str, u64> = BTreeMap::new();
    last.images.iter().for_each(|image| *needed.entry(image.folder()).or_default() += image.stored_bytes);
    for image in under_way.iter().flat_map(|checkpoint| &checkpoint.images) {
        needed.entry(image.folder()).and_modify(|bytes| *bytes = bytes.saturating_sub(image.stored_bytes));
    }
    let mut by_device: BTreeMap<u64, Room> = BTreeMap::new();
    for (folder, bytes) in needed {
        let (Ok(metadata), Ok(space)) = (std::fs::metadata(folder), statvfs(folder)) else { continue };
        let available_bytes = space.blocks_available().saturating_mul(space.fragment_size());
        let empty = || Room { folder: folder.into(), available_bytes, needed_bytes: 0, fits: true };
        let room = by_device.entry(metadata.dev()).or_insert_with(empty);
        room.needed_bytes += bytes;
        room.fits = room.needed_bytes <= room.available_bytes;
    }
    by_device.into_values().collect()
}
