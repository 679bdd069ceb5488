//! Tunes the C library's allocator for an analysis, whose stages each build large lists and free them.

/// Left alone, glibc raises the size from which it maps a block to that of the largest freed so far. The lists of a
/// later stage then lie in the heap, and their room is not given back when they grow or go.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    const LARGE_BYTES: libc::c_int = 1 << 20;
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, LARGE_BYTES), (libc::M_TRIM_THRESHOLD, 2 * LARGE_BYTES)] {
        // SAFETY: `mallopt` takes two numbers, and only changes where later blocks are placed.
        unsafe { libc::mallopt(setting, bytes) };
    }
}
