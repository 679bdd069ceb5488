//! Creates files and folders that only their owner can read, since traces and reports hold commands and paths.
//! One that exists keeps its mode.

use std::fs::{DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use ckptrace_shared::settings::{FILE_MODE, FOLDER_MODE};

/// As [`std::fs::create_dir_all`].
pub fn create_dir_all(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(folder)
}

/// As [`std::fs::File::options`].
pub fn file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(FILE_MODE);
    options
}

/// Makes a temporary folder whose name starts with `prefix`.
pub fn tempdir_in(parent: &Path, prefix: &str) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(FOLDER_MODE)).tempdir_in(parent)
}
