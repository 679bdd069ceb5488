//! One open file, and the rules that its kinds share.

use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::image::{OpenFile, Version};
use crate::verify::change::Since;
use crate::verify::check::{Judgement, fail};

/// One open file, and all that its rules go by besides the disk.
pub struct Case<'a> {
    pub file: &'a OpenFile,
    /// Where the restart looks for it.
    pub path: PathBuf,
    pub version: Option<Version>,
    pub since: Since<'a>,
    pub was_folder: bool,
    /// Some process writes it through another descriptor, whose rules cover its changes.
    pub has_other_writer: bool,
    /// `--ckpt-open-files` would do this job no harm.
    pub could_be_saved: bool,
}

/// Why `path`, which is there, cannot be opened as it was.
pub fn judge_access(file: &OpenFile, path: &Path) -> Option<Judgement> {
    if path.is_dir() && file.is_written() {
        return Some(fail("A process had a file of this name open, and now it is a folder. Put the file back."));
    }
    let (wanted, verb) = match file.flags & libc::O_ACCMODE {
        _ if file.flags & libc::O_PATH != 0 => return None,
        libc::O_RDONLY => (AccessFlags::R_OK, "read"),
        libc::O_WRONLY => (AccessFlags::W_OK, "write"),
        _ => (AccessFlags::R_OK | AccessFlags::W_OK, "read and write"),
    };
    let cause = access(path, wanted).err()?.desc();
    Some(fail(format!("A process had it open to {verb}, which is now refused: {cause}. Restore its permissions.")))
}

/// Whether a file can be made at `path` as things are.
pub fn can_be_made(path: &Path) -> bool {
    path.parent().is_some_and(is_writable_folder)
}

/// Likewise, if the folders that are missing are made first.
pub fn can_be_made_with_folders(path: &Path) -> bool {
    path.ancestors().skip(1).find(|above| above.exists()).is_some_and(is_writable_folder)
}

pub fn is_writable_folder(path: &Path) -> bool {
    path.is_dir() && access(path, AccessFlags::W_OK | AccessFlags::X_OK).is_ok()
}
