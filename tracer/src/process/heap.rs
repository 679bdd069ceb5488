//! Keeps a restored `malloc` from taking memory that is not there.
//!
//! A restored process has a new break, placed at random, while the C library remembers the old one. If the new one is
//! higher, the kernel refuses to move it, and the library takes that answer for success.

use super::mana;
use crate::os::{memory, symbols};

/// No kernel grants a break up here, so the next `sbrk` fails, and thereby learns the true one.
const OUT_OF_REACH: usize = 1 << 62;

/// # Safety
/// Every other thread must be suspended.
pub unsafe fn forget_old_break() {
    let variable = symbols::first(c"__curbrk").or_else(|| symbols::after_tracer(c"__curbrk"));
    // Under MANA the kernel's break is the lower half's.
    let Some(remembered) = variable.filter(|_| !mana::is_loaded()).map(|address| address as *mut usize) else { return };
    // SAFETY: it is the C library's pointer, which no other thread is there to use.
    unsafe {
        if (1..memory::program_break()).contains(&*remembered) {
            *remembered = OUT_OF_REACH;
        }
    }
}
