//! Keeps a restored `malloc` from taking memory that is not there.
//!
//! A restored process has a new break, placed at random, while the C library remembers the old one. If the new one is
//! higher, the kernel refuses to move it, and the library takes that answer for success.

use crate::dmtcp;

/// No kernel grants a break up here, so the next `sbrk` fails, and thereby learns the true one.
const OUT_OF_REACH: usize = 1 << 62;

unsafe extern "C" {
    static mut __curbrk: usize;
}

/// # Safety
/// Every other thread must be suspended.
pub unsafe fn forget_old_break() {
    // SAFETY: with 0 the call only tells the break, and no other thread is there to use the variable.
    unsafe {
        if __curbrk != 0 && __curbrk < dmtcp::SYSCALL.get()(libc::SYS_brk, 0i64) as usize {
            __curbrk = OUT_OF_REACH;
        }
    }
}
