//! Small steps on files that the parts of the undo share.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use ckptrace_shared::settings::FOLDER_MODE;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use crate::file_times::{SECOND, modified};

const BLOCK_BYTES: u64 = 1 << 18;

/// Follows no link at the end.
pub fn found(path: &Path) -> Option<Metadata> {
    fs::symlink_metadata(path).ok()
}

pub fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A private one, whose name is synced.
pub fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(FOLDER_MODE).create(path)?;
    path.parent().map_or(Ok(()), sync_if_there)
}

/// The job may run meanwhile, so `path` may be gone, or lead to anything.
pub fn sync_if_there(path: &Path) -> io::Result<()> {
    if !found(path).is_some_and(|found| found.is_file() || found.is_dir()) {
        return Ok(());
    }
    let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path);
    match opened.map(|file| file.sync_all()) {
        Ok(Err(error)) if !matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EROFS | libc::ESTALE)) => {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Also a file that the job has since made read-only.
pub fn open_to_write(path: &Path) -> io::Result<File> {
    let open = || File::options().write(true).custom_flags(libc::O_NOFOLLOW).open(path);
    open().or_else(|error| {
        let mode = found(path).filter(|_| error.kind() == ErrorKind::PermissionDenied).ok_or(error)?.mode();
        fs::set_permissions(path, Permissions::from_mode(mode | 0o200))?;
        open()
    })
}

/// Only a file's owner can set these, and another's file is restored without them.
pub fn set_mode_and_time(path: &Path, mode: u64, time: Option<u64>) -> io::Result<()> {
    let now = fs::symlink_metadata(path)?;
    let mut result = Ok(());
    if u64::from(now.mode() & !libc::S_IFMT) != mode {
        result = fs::set_permissions(path, Permissions::from_mode(mode as u32));
    }
    if let Some(time) = time.map(|time| time as i64).filter(|&time| time != modified(&now)) {
        let time = TimeSpec::new(time.div_euclid(SECOND), time.rem_euclid(SECOND));
        let set = utimensat(AT_FDCWD, path, &TimeSpec::UTIME_OMIT, &time, UtimensatFlags::NoFollowSymlink);
        result = result.and(set.map_err(io::Error::from));
    }
    result.or_else(|error| if error.kind() == ErrorKind::PermissionDenied { Ok(()) } else { Err(error) })
}

/// Calls `differs` with each block of the first `length` bytes of `copy` that `path` does not have, while that says
/// to go on. Says whether there was none.
pub fn compare(
    copy: &Path,
    path: &Path,
    length: u64,
    mut differs: impl FnMut(&[u8], u64) -> io::Result<bool>,
) -> io::Result<bool> {
    let (copy, file, mut is_same) = (File::open(copy)?, File::open(path)?, true);
    let (mut then, mut now) = (Vec::new(), Vec::new());
    for offset in (0..length).step_by(BLOCK_BYTES as usize) {
        [&mut then, &mut now]
            .into_iter()
            .for_each(|block| block.resize((length - offset).min(BLOCK_BYTES) as usize, 0));
        copy.read_exact_at(&mut then, offset)?;
        match file.read_exact_at(&mut now, offset) {
            Ok(()) if now == then => continue,
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(error),
            _ => is_same = false,
        }
        if !differs(&then, offset)? {
            break;
        }
    }
    Ok(is_same)
}
