//! The size of a file as it is now, for the figures that no traced process tells.

use std::fs;
use std::path::Path;

pub fn size(path: impl AsRef<Path>) -> Option<u64> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
}
