//! Maps memory.
//!
//! A checkpointer may save only what the program mapped through its C library, as MANA does. So memory is of three
//! kinds: the library's own statics, what [`reserve`] gave, and [`Scratch`], which no checkpoint can catch.

use super::file::Fd;
use super::signals::SignalsBlocked;
use super::{Errno, Result, foreign, symbols};

pub const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;
const ZEROS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Private zeros at an address that a restart will keep for us. It may run other people's code, so it is only for the
/// start of a stream.
pub fn reserve(length: usize) -> Result<usize> {
    type Map = extern "C" fn(usize, usize, i32, i32, i32, i64) -> isize;
    let (map, errno) = (symbols::in_c_library(c"mmap").ok_or(Errno(libc::ENOSYS))?, foreign::errno());
    // SAFETY: that is the signature of `mmap`, and the address is free for it to choose.
    let address = unsafe { core::mem::transmute::<usize, Map>(map)(0, length, READ_WRITE, ZEROS, -1, 0) };
    foreign::set_errno(errno);
    usize::try_from(address).map_err(|_| Errno(libc::ENOMEM))
}

#[inline(never)]
unsafe fn map(address: usize, length: usize, protection: i32, flags: i32, fd: i32) -> Result<usize> {
    // SAFETY: the caller vouches for the address.
    unsafe { raw!(SYS_mmap, address, length, protection, flags, fd, 0) }
}

/// Puts `file`, or private zeros, at `address`.
///
/// # Safety
/// Whatever lies there is replaced, so it must be the tracer's.
pub unsafe fn replace(address: usize, length: usize, protection: i32, file: Option<&Fd>) -> Result<usize> {
    let (flags, fd) = file.map_or((ZEROS, -1), |file| (libc::MAP_SHARED, file.0));
    // SAFETY: the caller vouches for the address.
    unsafe { map(address, length, protection, flags | libc::MAP_FIXED, fd) }
}

/// Maps private zeros at `address`, unless something lies there.
pub fn map_if_free(address: usize, length: usize) {
    // SAFETY: without `MAP_FIXED` the address is only a wish, and a mapping made elsewhere is ours to undo.
    unsafe {
        let mapped = map(address, length, READ_WRITE, ZEROS, -1);
        mapped.ok().filter(|&mapped| mapped != address).inspect(|&elsewhere| unmap(elsewhere, length));
    }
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
/// The 8 bytes at `address` are overwritten, and must hold nothing.
#[inline(never)]
pub unsafe fn touch(address: usize) -> bool {
    // SAFETY: the kernel writes an 8-byte signal mask there, and changes nothing else.
    unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_BLOCK, 0, address, 8) }.is_ok()
}

/// Whether the word at `address`, which is not 0, can be read. It takes less than half the time of [`word_equals`].
#[inline(always)]
pub fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel reads a signal mask there before it finds that -1 is no way to apply one, and changes nothing.
    matches!(unsafe { raw!(SYS_rt_sigprocmask, -1_i32, address, 0, 8) }, Err(Errno(libc::EINVAL)))
}

/// Whether the aligned word at `address` is `value`; an error if it cannot be read.
#[inline(never)]
pub fn word_equals(address: usize, value: u32) -> Result<bool> {
    let compare = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only reads the word, and is asked to wake and move no waiter.
    match unsafe { raw!(SYS_futex, address, compare, 0, 0, address, value) } {
        Err(Errno(libc::EAGAIN)) => Ok(false),
        result => result.map(|_| true),
    }
}

/// Zeroed memory for the arguments of a program that is about to start, which would inherit blocked signals.
pub struct Mapping {
    address: usize,
    length: usize,
}

impl Mapping {
    pub fn new(length: usize) -> Result<Self> {
        // SAFETY: the kernel chooses a free address.
        unsafe { map(0, length, READ_WRITE, ZEROS, -1) }.map(|address| Self { address, length })
    }

    pub fn range(&self) -> (usize, usize) {
        (self.address, self.length)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this value's alone, and lasts as long.
        unsafe { core::slice::from_raw_parts_mut(self.address as *mut u8, self.length) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: every borrow of the bytes has ended.
        unsafe { unmap(self.address, self.length) };
    }
}

/// Zeroed memory for one slow step, since a thread's stack may be small. Signals are blocked while it lives.
pub struct Scratch {
    mapping: Mapping,
    _blocked: SignalsBlocked,
}

impl Scratch {
    #[inline(never)]
    pub fn new(length: usize) -> Result<Self> {
        let _blocked = SignalsBlocked::new();
        Ok(Self { mapping: Mapping::new(length)?, _blocked })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        self.mapping.bytes()
    }
}

pub fn program_break() -> usize {
    // SAFETY: with 0 the call only asks.
    unsafe { raw!(SYS_brk, 0) }.unwrap_or(0)
}
