//! The tracer's own calls on files.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use ckptrace_shared::event::{Direction, birth};

use super::signals::discard_signal_for;
use super::{Errno, Result, accounting};

/// A descriptor of the tracer's own. None outlives the hook that opened it.
pub struct Fd(pub i32);

impl Fd {
    #[inline(never)]
    pub fn open_at(directory: i32, path: &CStr, flags: i32, mode: u32) -> Result<Self> {
        // SAFETY: `path` ends with a zero byte.
        unsafe { raw!(SYS_openat, directory, path.as_ptr(), flags | libc::O_CLOEXEC, mode) }.map(|fd| Self(fd as i32))
    }

    pub fn open(path: &CStr, flags: i32, mode: u32) -> Result<Self> {
        Self::open_at(libc::AT_FDCWD, path, flags, mode)
    }

    pub fn copy_of(fd: i32) -> Result<Self> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_fcntl, fd, libc::F_DUPFD_CLOEXEC, 0) }.map(|fd| Self(fd as i32))
    }

    /// Makes `fd`, which is not the tracer's, stand for this file.
    pub fn replace(&self, fd: i32) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_dup3, self.0, fd, 0) }.map(drop)
    }

    /// Signals must be blocked.
    pub fn truncate(&self, length: u64) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_ftruncate, self.0, length) }.map(drop).inspect_err(discard_signal_for)
    }

    /// The lock lasts as long as the descriptor, or any mapping of it.
    pub fn try_lock(&self) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_flock, self.0, libc::LOCK_EX | libc::LOCK_NB) }.map(drop)
    }

    /// A network file system reports a full quota only here.
    pub fn close(self) -> Result<()> {
        // SAFETY: takes no pointer, and the descriptor is ours.
        unsafe { raw!(SYS_close, core::mem::ManuallyDrop::new(self).0) }.map(drop)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        _ = Self(self.0).close();
    }
}

/// Writes both parts with one request. Signals must be blocked.
#[inline(never)]
pub fn write(fd: i32, parts: [&[u8]; 2]) -> Result<usize> {
    let vectors = parts.map(|part| libc::iovec { iov_base: part.as_ptr() as _, iov_len: part.len() });
    // SAFETY: the kernel only reads the two slices.
    let written = unsafe { raw!(SYS_writev, fd, vectors.as_ptr(), 2) };
    written.inspect(|&bytes| accounting::note(Direction::Write, bytes)).inspect_err(discard_signal_for)
}

#[inline(never)]
pub fn read_from_start(fd: i32, buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the kernel writes no more than `buffer` holds.
    let length = unsafe { raw!(SYS_pread64, fd, buffer.as_mut_ptr(), buffer.len(), 0) };
    accounting::note(Direction::Read, length.unwrap_or(0));
    buffer.get(..length.unwrap_or(0)).unwrap_or_default()
}

/// The start of a file; empty if it cannot be read.
#[inline(never)]
pub fn read_file<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    Fd::open(path, libc::O_RDONLY, 0).map_or(&[], |file| read_from_start(file.0, buffer))
}

/// Cuts a file to no bytes.
pub fn empty(fd: i32) {
    // SAFETY: takes no pointer.
    _ = unsafe { raw!(SYS_ftruncate, fd, 0) };
}

pub fn seek(fd: i32, whence: i32) -> Result<u64> {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_lseek, fd, 0, whence) }.map(|position| position as u64)
}

pub fn status_flags(fd: i32) -> i32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_fcntl, fd, libc::F_GETFL) }.unwrap_or(0) as i32
}

/// What the kernel knows of a file without asking a server.
pub struct Status {
    /// One of the `S_IF` values.
    pub kind: u32,
    pub inode: u64,
    pub device: u32,
    /// It lies on a disk or in memory of this node, where any question is cheap.
    pub is_local: bool,
    /// The rest is only what was asked for. This is 0 if it is not known.
    pub birth: u64,
    /// The last change of the inode, in nanoseconds since the Unix epoch, or 0 likewise.
    pub change: u64,
    pub size: u64,
    pub links: u32,
}

/// One file between two of its changes.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub inode: u64,
    pub device: u32,
    pub change: u64,
}

impl Status {
    pub fn stamp(&self) -> Stamp {
        Stamp { inode: self.inode, device: self.device, change: self.change }
    }
}

fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.wrapping_mul(1_000_000_000).wrapping_add(rest)
}

/// The cheapest question that tells files apart. It is only for a local file.
#[inline(always)]
pub fn stamp(fd: i32) -> Option<Stamp> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the kernel fills all of the buffer when it succeeds.
    let status = unsafe { raw!(SYS_fstat, fd, status.as_mut_ptr()).map(|_| status.assume_init_ref()) }.ok()?;
    let change = nanoseconds(status.st_ctime, status.st_ctime_nsec) as u64;
    Some(Stamp { inode: status.st_ino, device: libc::minor(status.st_dev), change })
}

pub fn status(fd: i32, also: u32) -> Result<Status> {
    status_at(fd, c"", also)
}

/// Follows no link at the end. `also` is a mask of `statx`: on NFS and Lustre a size or a time can cost a round trip,
/// so ask for those only where [`Status::is_local`].
#[inline(never)]
pub fn status_at(directory: i32, path: &CStr, also: u32) -> Result<Status> {
    status_inline(directory, path, also)
}

/// [`status_at`], without the frame whose return the CPU would mispredict.
#[inline(always)]
pub fn status_inline(directory: i32, path: &CStr, also: u32) -> Result<Status> {
    const FLAGS: i32 = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW | libc::AT_NO_AUTOMOUNT;
    let (mask, flags) = (libc::STATX_TYPE | libc::STATX_INO | also, FLAGS | libc::AT_STATX_DONT_SYNC);
    let (mut new, mut old) = (MaybeUninit::<libc::statx>::uninit(), MaybeUninit::<libc::stat>::uninit());
    // SAFETY: `path` ends with a zero byte, and the kernel fills all of either buffer when it succeeds.
    unsafe {
        // Kernels before 4.11 lack the call, and some containers forbid it.
        if let Err(error) = raw!(SYS_statx, directory, path.as_ptr(), flags, mask, new.as_mut_ptr()) {
            if !matches!(error, Errno(libc::ENOSYS | libc::EPERM)) {
                return Err(error);
            }
            raw!(SYS_newfstatat, directory, path.as_ptr(), old.as_mut_ptr(), FLAGS)?;
            let libc::stat { st_mode, st_ino: inode, st_dev, st_nlink, .. } = *old.as_ptr();
            let (kind, device, links) = (st_mode & libc::S_IFMT, st_dev as u32, (st_nlink > 0).into());
            return Ok(Status { kind, inode, device, is_local: false, birth: 0, change: 0, size: 0, links });
        }
        let found = new.assume_init_ref();
        let has_birth = found.stx_mask & also & libc::STATX_BTIME != 0;
        let has_change = found.stx_mask & also & libc::STATX_CTIME != 0;
        Ok(Status {
            kind: u32::from(found.stx_mode) & libc::S_IFMT,
            inode: found.stx_ino,
            device: found.stx_dev_minor,
            // Local file systems offer this attribute and network ones do not; `statfs` would itself ask the server.
            is_local: found.stx_attributes_mask & libc::STATX_ATTR_NODUMP as u64 != 0,
            birth: if has_birth { birth(found.stx_btime.tv_sec as u64, found.stx_btime.tv_nsec) } else { 0 },
            change: if has_change {
                nanoseconds(found.stx_ctime.tv_sec, found.stx_ctime.tv_nsec.into()) as u64
            } else {
                0
            },
            size: found.stx_size,
            links: found.stx_nlink,
        })
    }
}

/// Of a regular file. The time is that of its last change, in nanoseconds since the Unix epoch.
pub fn length_and_time(fd: i32) -> Option<(u64, i64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the kernel fills all of the buffer when it succeeds.
    let status = unsafe { raw!(SYS_fstat, fd, status.as_mut_ptr()).map(|_| status.assume_init_ref()) }.ok()?;
    let time = nanoseconds(status.st_mtime, status.st_mtime_nsec);
    (status.st_mode & libc::S_IFMT == libc::S_IFREG).then_some((status.st_size as u64, time))
}

/// The next entries of a folder. There are none at its end, or after an error.
pub fn read_folder(fd: i32, buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the kernel writes no more than `buffer` holds.
    let length = unsafe { raw!(SYS_getdents64, fd, buffer.as_mut_ptr(), buffer.len()) };
    buffer.get(..length.unwrap_or(0)).unwrap_or_default()
}

pub fn read_link(path: &CStr, buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: `path` ends with a zero byte, and the kernel writes no more than `buffer` holds.
    unsafe { raw!(SYS_readlinkat, libc::AT_FDCWD, path.as_ptr(), buffer.as_mut_ptr(), buffer.len()) }
}

/// Returns the length of the path, or that of `buffer` if it does not fit.
pub fn current_directory(buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: the kernel writes no more than `buffer` holds.
    match unsafe { raw!(SYS_getcwd, buffer.as_mut_ptr(), buffer.len()) } {
        Err(Errno(libc::ERANGE)) => Ok(buffer.len()),
        result => result.map(|length| length.saturating_sub(1)),
    }
}

pub fn may_access(directory: i32, path: &CStr, mode: i32) -> bool {
    // SAFETY: `path` ends with a zero byte.
    unsafe { raw!(SYS_faccessat, directory, path.as_ptr(), mode) }.is_ok()
}

pub fn make_directory(path: &CStr, mode: u32) {
    // SAFETY: `path` ends with a zero byte.
    _ = unsafe { raw!(SYS_mkdirat, libc::AT_FDCWD, path.as_ptr(), mode) };
}

pub fn unlink(path: &CStr) {
    // SAFETY: `path` ends with a zero byte.
    _ = unsafe { raw!(SYS_unlinkat, libc::AT_FDCWD, path.as_ptr(), 0) };
}
