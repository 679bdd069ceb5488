//! Raw system calls. Unlike glibc's, they pass no other preload, leave `errno` alone and cannot be cancelled.

use core::ffi::CStr;
use core::mem::MaybeUninit;

use ckptrace_shared::ring::PAGE_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = core::result::Result<T, Errno>;

macro_rules! raw {
    ($number:ident $(, $a:expr $(, $b:expr $(, $c:expr $(, $d:expr $(, $e:expr $(, $f:expr)?)?)?)?)?)?) => {{
        let result: isize;
        core::arch::asm!(
            "syscall",
            inlateout("rax") libc::$number as isize => result,
            $(in("rdi") $a as usize, $(in("rsi") $b as usize, $(in("rdx") $c as usize,
            $(in("r10") $d as usize, $(in("r8") $e as usize, $(in("r9") $f as usize,)?)?)?)?)?)?
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
        if result < 0 { Err(Errno(-result as i32)) } else { Ok(result as usize) }
    }};
}

pub fn process_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_getpid) }.unwrap_or(0) as u32
}

pub fn parent_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_getppid) }.unwrap_or(0) as u32
}

pub fn thread_id() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_gettid) }.unwrap_or(0) as u32
}

pub fn thread_is_gone(process: u32, thread: u32) -> bool {
    // SAFETY: takes no pointer, and signal 0 is only a question.
    unsafe { raw!(SYS_tgkill, process, thread, 0) == Err(Errno(libc::ESRCH)) }
}

pub fn sleep_a_millisecond() {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
    // SAFETY: the kernel only reads `time`.
    _ = unsafe { raw!(SYS_nanosleep, &raw const time, 0) };
}

pub fn random() -> Option<u64> {
    let mut value = 0u64;
    // SAFETY: the kernel writes the 8 bytes of `value`.
    unsafe { raw!(SYS_getrandom, &raw mut value, 8, libc::GRND_NONBLOCK) }.ok().map(|_| value)
}

pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel writes `time`.
    _ = unsafe { raw!(SYS_clock_gettime, clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn host_name() -> [u8; 65] {
    let mut fields = [[0; 65]; 6];
    // SAFETY: `fields` has the layout of `struct utsname`.
    _ = unsafe { raw!(SYS_uname, &raw mut fields) };
    fields[1]
}

/// A descriptor of the tracer's own. None outlives the hook that opened it.
pub struct Fd(pub i32);

impl Fd {
    pub fn open_at(directory: i32, path: &CStr, flags: i32, mode: u32) -> Result<Self> {
        // SAFETY: `path` ends with a zero byte.
        unsafe { raw!(SYS_openat, directory, path.as_ptr(), flags | libc::O_CLOEXEC, mode) }.map(|fd| Self(fd as i32))
    }

    pub fn open(path: &CStr, flags: i32, mode: u32) -> Result<Self> {
        Self::open_at(libc::AT_FDCWD, path, flags, mode)
    }

    pub fn truncate(&self, length: u64) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_ftruncate, self.0, length) }.map(drop).inspect_err(discard_signal_for)
    }

    /// The lock lasts as long as any mapping of the file.
    pub fn lock(&self) -> Result<()> {
        // SAFETY: takes no pointer.
        unsafe { raw!(SYS_flock, self.0, libc::LOCK_EX | libc::LOCK_NB) }.map(drop)
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: takes no pointer, and the descriptor is ours.
        _ = unsafe { raw!(SYS_close, self.0) };
    }
}

/// Writes both parts with one request. Signals must be blocked.
pub fn write(fd: i32, parts: [&[u8]; 2]) -> Result<usize> {
    let vectors = parts.map(|part| libc::iovec { iov_base: part.as_ptr() as _, iov_len: part.len() });
    // SAFETY: the kernel only reads the two slices.
    unsafe { raw!(SYS_writev, fd, vectors.as_ptr(), 2) }.inspect_err(discard_signal_for)
}

pub fn read_from_start(fd: i32, buffer: &mut [u8]) -> &[u8] {
    // SAFETY: the kernel writes no more than `buffer` holds.
    let length = unsafe { raw!(SYS_pread64, fd, buffer.as_mut_ptr(), buffer.len(), 0) };
    buffer.get(..length.unwrap_or(0)).unwrap_or_default()
}

/// The start of a file; empty if it cannot be read.
pub fn read_file<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    Fd::open(path, libc::O_RDONLY, 0).map_or(&[], |file| read_from_start(file.0, buffer))
}

pub fn seek(fd: i32, whence: i32) -> Result<u64> {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_lseek, fd, 0, whence) }.map(|position| position as u64)
}

pub fn status_flags(fd: i32) -> i32 {
    // SAFETY: takes no pointer.
    unsafe { raw!(SYS_fcntl, fd, libc::F_GETFL) }.unwrap_or(0) as i32
}

pub fn status(fd: i32, mask: u32) -> Result<libc::statx> {
    status_at(fd, c"", mask)
}

/// Follows no link at the end, and asks for no more than `mask`: a size costs a round trip on a parallel file system.
pub fn status_at(directory: i32, path: &CStr, mask: u32) -> Result<libc::statx> {
    let mut status = MaybeUninit::<libc::statx>::uninit();
    let flags = libc::AT_EMPTY_PATH | libc::AT_SYMLINK_NOFOLLOW | libc::AT_NO_AUTOMOUNT | libc::AT_STATX_DONT_SYNC;
    // SAFETY: `path` ends with a zero byte, and the kernel fills all of `status` when it succeeds.
    unsafe { raw!(SYS_statx, directory, path.as_ptr(), flags, mask, status.as_mut_ptr()).map(|_| status.assume_init()) }
}

pub fn read_link(path: &CStr, buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: `path` ends with a zero byte, and the kernel writes no more than `buffer` holds.
    unsafe { raw!(SYS_readlink, path.as_ptr(), buffer.as_mut_ptr(), buffer.len()) }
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

pub fn make_directory(path: &CStr) {
    // SAFETY: `path` ends with a zero byte.
    _ = unsafe { raw!(SYS_mkdir, path.as_ptr(), 0o777) };
}

pub fn unlink(path: &CStr) {
    // SAFETY: `path` ends with a zero byte.
    _ = unsafe { raw!(SYS_unlink, path.as_ptr()) };
}

/// Maps `file`, or private zeros, at `address`, or anywhere if that is 0.
///
/// # Safety
/// Whatever lies at `address` is replaced, so it must be the tracer's.
pub unsafe fn map(address: usize, length: usize, protection: i32, file: Option<&Fd>) -> Result<usize> {
    let kind = if file.is_some() { libc::MAP_SHARED } else { libc::MAP_PRIVATE | libc::MAP_ANONYMOUS };
    let flags = kind | libc::MAP_NORESERVE | if address == 0 { 0 } else { libc::MAP_FIXED };
    // SAFETY: the caller vouches for the address.
    unsafe { raw!(SYS_mmap, address, length, protection, flags, file.map_or(-1, |file| file.0), 0) }
}

/// Maps private zeros at `address`, unless something lies there.
pub fn map_if_free(address: usize, length: usize) {
    // SAFETY: without `MAP_FIXED` the address is only a wish, and a mapping made elsewhere is ours to undo.
    unsafe {
        let mapped = raw!(SYS_mmap, address, length, READ_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1i32, 0);
        mapped.ok().filter(|&mapped| mapped != address).inspect(|&elsewhere| unmap(elsewhere, length));
    }
}

pub const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub fn map_zeros(length: usize) -> Result<usize> {
    // SAFETY: the kernel chooses a free address.
    unsafe { map(0, length, READ_WRITE, None) }
}

/// # Safety
/// Nothing may use the memory afterwards.
pub unsafe fn unmap(address: usize, length: usize) {
    // SAFETY: the caller vouches for the range.
    _ = unsafe { raw!(SYS_munmap, address, length) };
}

/// A second view of a shared mapping.
pub fn map_again(address: usize, length: usize) -> Result<usize> {
    // SAFETY: with an old length of 0 the first view stays, and the kernel chooses a free address.
    unsafe { raw!(SYS_mremap, address, 0, length, libc::MREMAP_MAYMOVE) }
}

/// # Safety
/// Both ranges must be the tracer's, and nothing may use the first afterwards.
pub unsafe fn move_mapping(from: usize, length: usize, to: usize) -> Result<usize> {
    // SAFETY: the caller vouches for both ranges.
    unsafe { raw!(SYS_mremap, from, length, length, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to) }
}

/// # Safety
/// The range must tolerate the advice.
pub unsafe fn advise(address: usize, length: usize, advice: i32) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { raw!(SYS_madvise, address, length, advice) }.map(drop)
}

/// # Safety
/// The range must tolerate the protection.
pub unsafe fn protect(address: usize, length: usize, protection: i32) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { raw!(SYS_mprotect, address, length, protection) }.map(drop)
}

/// Has the kernel make the first write to a page, since it gets an error where we would get SIGBUS.
///
/// # Safety
/// The last 8 bytes of the page are overwritten, and must hold nothing.
pub unsafe fn allocate_page(page: usize) -> bool {
    // SAFETY: the kernel writes an 8-byte signal mask there, and changes nothing else.
    unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_BLOCK, 0, page + PAGE_BYTES - 8, 8) }.is_ok()
}

/// Whether the aligned word at `address` is `value`; an error if it cannot be read.
pub fn word_equals(address: usize, value: u32) -> Result<bool> {
    let compare = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads the word, and is asked to wake and move no waiter.
    match unsafe { raw!(SYS_futex, address, compare, 0, 0, address, value) } {
        Err(Errno(libc::EAGAIN)) => Ok(false),
        result => result.map(|_| true),
    }
}

/// The start and length of the alternate signal stack, if the thread is on it.
pub fn active_signal_stack() -> Option<(usize, usize)> {
    let mut stack = libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the kernel writes `stack`.
    _ = unsafe { raw!(SYS_sigaltstack, 0, &raw mut stack) };
    (stack.ss_flags & libc::SS_ONSTACK != 0).then_some((stack.ss_sp as usize, stack.ss_size))
}

/// While this lives the thread runs no handler, so it is neither cancelled nor suspended by DMTCP.
pub struct SignalsBlocked(u64);

impl SignalsBlocked {
    pub fn new() -> Self {
        let (all, mut before) = (u64::MAX, 0u64);
        // SAFETY: the kernel reads one mask and writes the other.
        _ = unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const all, &raw mut before, 8) };
        Self(before)
    }
}

impl Drop for SignalsBlocked {
    fn drop(&mut self) {
        // SAFETY: the kernel only reads the mask.
        _ = unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const self.0, 0, 8) };
    }
}

/// Two errors come with a signal, which would kill the program once it is unblocked.
fn discard_signal_for(error: &Errno) {
    let signal = match error.0 {
        libc::EPIPE => libc::SIGPIPE,
        libc::EFBIG => libc::SIGXFSZ,
        _ => return,
    };
    let (set, no_wait) = (1u64 << (signal - 1), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the kernel only reads the set and the time.
    _ = unsafe { raw!(SYS_rt_sigtimedwait, &raw const set, 0, &raw const no_wait, 8) };
}

/// Zeroed memory for one slow step, since a thread's stack may be small.
pub struct Scratch {
    address: usize,
    length: usize,
}

impl Scratch {
    pub fn new(length: usize) -> Result<Self> {
        map_zeros(length).map(|address| Self { address, length })
    }

    pub fn range(&self) -> (usize, usize) {
        (self.address, self.length)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this value's alone, and lasts as long.
        unsafe { core::slice::from_raw_parts_mut(self.address as *mut u8, self.length) }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: every borrow of the bytes has ended.
        unsafe { unmap(self.address, self.length) };
    }
}
