//! The features of newer kernels that the tracer uses, and what it costs to do without each.

#![allow(unsafe_code)]

use std::path::Path;

use memmap2::MmapMut;

use super::Diagnosis;

pub fn features() -> Diagnosis {
    let features = [
        (wipes_on_fork(), "no MADV_WIPEONFORK (Linux 4.14): each traced call costs one more system call"),
        (has_statx(), "no statx (Linux 4.11): opens cost more, and a pwrite that appends has no offset"),
        (Path::new("/proc/self/fd").exists(), "no /proc: files have no names, so their events are lost"),
    ];
    let missing: Vec<_> = features.into_iter().filter(|(is_there, _)| !is_there).map(|(_, cost)| cost).collect();
    if missing.is_empty() {
        return Diagnosis::good("has all that the tracer uses");
    }
    Diagnosis::warning(
        missing.join("\n"),
        "none is needed for the job itself; a newer kernel or a laxer container has these",
    )
}

/// An emulator that takes every advice follows none.
fn wipes_on_fork() -> bool {
    let Ok(mut page) = MmapMut::map_anon(1) else { return false };
    // SAFETY: the page is ours, and nothing reads it.
    let mut advise = |advice| unsafe { libc::madvise(page.as_mut_ptr().cast(), 1, advice) } == 0;
    advise(libc::MADV_WIPEONFORK) && !advise(-1)
}

/// glibc's function would stand in for the call.
fn has_statx() -> bool {
    let mut status = std::mem::MaybeUninit::<libc::statx>::uninit();
    // SAFETY: the path ends with a zero byte, and the kernel writes only `status`.
    unsafe {
        libc::syscall(libc::SYS_statx, libc::AT_FDCWD, c"/".as_ptr(), 0, libc::STATX_TYPE, status.as_mut_ptr()) == 0
    }
}
