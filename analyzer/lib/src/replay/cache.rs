//! Takes a file out of the page cache, and checks that it went.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

/// Returns the bytes of the synced `file` that are still in memory.
pub fn evict(file: &File) -> io::Result<u64> {
    // Where the advice is refused, the count below says so.
    let _ = posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
    // SAFETY: the mapping is never read, so a change to the file cannot matter.
    let mapping = unsafe { memmap2::Mmap::map(file) }?;
    // SAFETY: this only asks for a constant.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let mut resident = vec![0u8; mapping.len().div_ceil(page)];
    // SAFETY: the range is the mapping's, and `resident` has a byte for each of its pages.
    if unsafe { libc::mincore(mapping.as_ptr().cast_mut().cast(), mapping.len(), resident.as_mut_ptr()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((resident.iter().filter(|&state| state & 1 != 0).count() * page).min(mapping.len()) as u64)
}
