//! The tracer's own calls on the entries of a folder, and those that copy a file.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use ckptrace_shared::event::Direction;

use super::signals::discard_signal_for;
use super::{Errno, Result, accounting};

#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub mode: u32,
    pub links: u32,
    pub device: u64,
    pub inode: u64,
    /// Times are nanoseconds since the Unix epoch. This is 0 if it is not known.
    pub birth: u64,
    pub length: u64,
    pub modified: u64,
}

impl Facts {
    /// One of the `S_IF` values; 0 in the default.
    pub fn kind(&self) -> u32 {
        self.mode & libc::S_IFMT
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

/// Follows no link at the end. Unless `is_fresh`, a network file system answers from its cache.
#[inline(never)]
pub fn facts(folder: i32, name: &CStr, is_fresh: bool) -> Result<Facts> {
    const FLAGS: i32 = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW | libc::AT_NO_AUTOMOUNT;
    let (sync, mask) = match is_fresh {
        true => (libc::AT_STATX_FORCE_SYNC, libc::STATX_BASIC_STATS),
        false => (libc::AT_STATX_DONT_SYNC, libc::STATX_TYPE | libc::STATX_INO),
    };
    let time = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest) as u64;
    let (mut new, mut old) = (MaybeUninit::<libc::statx>::uninit(), MaybeUninit::<libc::stat>::uninit());
    // SAFETY: `name` ends with a zero byte, and the kernel fills all of either buffer when it succeeds.
    unsafe {
        match raw!(SYS_statx, folder, name.as_ptr(), FLAGS | sync, mask | libc::STATX_BTIME, new.as_mut_ptr()) {
            Ok(_) => {
                let found = new.assume_init_ref();
                let has_birth = found.stx_mask & libc::STATX_BTIME != 0;
                Ok(Facts {
                    mode: found.stx_mode.into(),
                    links: found.stx_nlink,
                    device: libc::makedev(found.stx_dev_major, found.stx_dev_minor),
                    inode: found.stx_ino,
                    birth: if has_birth { time(found.stx_btime.tv_sec, found.stx_btime.tv_nsec.into()) } else { 0 },
                    length: found.stx_size,
                    modified: time(found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec.into()),
                })
            }
            // Kernels before 4.11 lack the call, and some containers forbid it.
            Err(Errno(libc::ENOSYS | libc::EPERM)) => {
                raw!(SYS_newfstatat, folder, name.as_ptr(), old.as_mut_ptr(), FLAGS)?;
                let found = old.assume_init_ref();
                Ok(Facts {
                    mode: found.st_mode,
                    links: found.st_nlink as _,
                    device: found.st_dev,
                    inode: found.st_ino,
                    birth: 0,
                    length: found.st_size as u64,
                    modified: time(found.st_mtime, found.st_mtime_nsec),
                })
            }
            Err(error) => Err(error),
        }
    }
}

/// A text that fills the buffer counts as too long.
#[inline(never)]
pub fn read_link<'a>(folder: i32, name: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8]> {
    // SAFETY: `name` ends with a zero byte, and the kernel writes no more than `buffer` holds.
    let length = unsafe { raw!(SYS_readlinkat, folder, name.as_ptr(), buffer.as_mut_ptr(), buffer.len()) }?;
    buffer.get(..length).filter(|_| length < buffer.len()).ok_or(Errno(libc::ENAMETOOLONG))
}

pub fn symlink(text: &CStr, folder: i32, name: &CStr) -> Result<()> {
    // SAFETY: both texts end with a zero byte.
    unsafe { raw!(SYS_symlinkat, text.as_ptr(), folder, name.as_ptr()) }.map(drop)
}

pub fn link(from_folder: i32, from: &CStr, folder: i32, name: &CStr) -> Result<()> {
    // SAFETY: both names end with a zero byte.
    unsafe { raw!(SYS_linkat, from_folder, from.as_ptr(), folder, name.as_ptr(), 0) }.map(drop)
}

/// Fails if `name` is taken.
pub fn rename_to_new(folder: i32, from: &CStr, name: &CStr) -> Result<()> {
    // SAFETY: both names end with a zero byte.
    unsafe { raw!(SYS_renameat2, folder, from.as_ptr(), folder, name.as_ptr(), libc::RENAME_NOREPLACE) }.map(drop)
}

pub fn unlink(folder: i32, name: &CStr) {
    // SAFETY: `name` ends with a zero byte.
    _ = unsafe { raw!(SYS_unlinkat, folder, name.as_ptr(), 0) };
}

/// The bytes that a user may still write to the file system of `fd`.
pub fn free_bytes(fd: i32) -> Option<u64> {
    let mut status = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the kernel fills all of the buffer when it succeeds.
    let status = unsafe { raw!(SYS_fstatfs, fd, status.as_mut_ptr()).map(|_| status.assume_init_ref()) }.ok()?;
    (status.f_blocks > 0).then(|| status.f_bavail.saturating_mul(status.f_bsize as u64))
}

/// Whether any process, this one included, may have a POSIX lock on the file.
pub fn may_be_locked(fd: i32) -> bool {
    let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the kernel reads and writes only `lock`.
    match unsafe { raw!(SYS_fcntl, fd, libc::F_OFD_GETLK, &raw mut lock) } {
        Ok(_) => lock.l_type != libc::F_UNLCK as _,
        // The kernel is too old for the question. Any other error says that the file system has no locks.
        Err(error) => error == Errno(libc::EINVAL),
    }
}

/// Makes `to` share the blocks of `from`. Signals must be blocked, here and in [`write_at`].
pub fn reflink(from: i32, to: i32) -> Result<()> {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_ioctl, to, libc::FICLONE, from) }.map(drop).inspect_err(discard_signal_for)
}

pub fn read_at(fd: i32, buffer: &mut [u8], offset: u64) -> Result<&[u8]> {
    // SAFETY: the kernel writes no more than `buffer` holds.
    let length = unsafe { raw!(SYS_pread64, fd, buffer.as_mut_ptr(), buffer.len(), offset) }?;
    accounting::note(Direction::Read, length);
    Ok(buffer.get(..length).unwrap_or_default())
}

/// Writes all of `bytes`. A descriptor that appends ignores the offset.
#[inline(never)]
pub fn write_at(fd: i32, mut bytes: &[u8], mut offset: u64) -> Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the kernel only reads the slice.
        let written = unsafe { raw!(SYS_pwrite64, fd, bytes.as_ptr(), bytes.len(), offset) };
        let written = written.inspect_err(discard_signal_for)?;
        accounting::note(Direction::Write, written);
        bytes = bytes.get(written..).filter(|_| written > 0).ok_or(Errno(libc::ENOSPC))?;
        offset += written as u64;
    }
    Ok(())
}

pub fn sync_data(fd: i32) -> Result<()> {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_fdatasync, fd) }.map(drop)
}
