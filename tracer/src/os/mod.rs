//! The machine, the kernel and the loader. System calls here are raw: unlike glibc's, they pass no other preload, leave
//! `errno` alone and cannot be cancelled.

/// Makes the system call `libc::$number`. It is unsafe, as the call is.
macro_rules! raw {
    ($number:ident $(, $argument:expr)*) => {{
        let result = $crate::os::arch::system_call(libc::$number, [$($argument as usize),*]);
        if result < 0 { Err($crate::os::Errno(-result as i32)) } else { Ok(result as usize) }
    }};
}

pub mod accounting;
pub mod arch;
pub mod cells;
pub mod child;
pub mod clock;
pub mod file;
pub mod foreign;
pub mod loader;
pub mod memory;
pub mod pages;
pub mod patch;
pub mod signals;
pub mod symbols;
pub mod task;
pub mod text;
pub mod tree;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = core::result::Result<T, Errno>;

impl Errno {
    /// `strerror` may allocate and lock, to translate.
    pub fn cause(self) -> &'static [u8] {
        match self.0 {
            libc::ENOSPC | libc::EFAULT => b"no space left",
            libc::EDQUOT => b"disk quota exceeded",
            libc::EFBIG => b"file size limit exceeded",
            libc::ENOENT | libc::ENOTDIR => b"no such directory",
            libc::EACCES | libc::EPERM | libc::EROFS => b"permission denied",
            libc::EMFILE | libc::ENFILE => b"too many open files",
            libc::ENAMETOOLONG => b"name too long",
            libc::ENOMEM => b"out of memory",
            _ => b"I/O error",
        }
    }
}
