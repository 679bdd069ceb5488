//! A file as it is now, for what no traced process tells.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub fn size(path: impl AsRef<Path>) -> Option<u64> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
}

/// Its first bytes. A file with no blocks may be on tape, from where a read would fetch it.
pub fn start_of(path: &str) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.blocks() > 0)?;
    let mut start = Vec::new();
    File::open(path).ok()?.take(4096).read_to_end(&mut start).ok()?;
    Some(start)
}
