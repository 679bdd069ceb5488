//! glibc's `FILE`, which the words here call a stdio stream.

use core::cell::Cell;

use ckptrace_shared::event::Op;

use crate::os::arch::one_for_each_thread;
use crate::os::foreign;

unsafe extern "C" {
    static stdin: usize;
    static stdout: usize;
}

/// The address of a `FILE` that glibc is about to use, or has just made.
#[derive(Clone, Copy)]
pub struct StdioStream(pub usize);

impl StdioStream {
    const IS_FILE: i32 = 0x2000;
    const IS_AT_END: i32 = 0x10;
    const HAS_ERROR: i32 = 0x20;
    const DESCRIPTOR_OFFSET: usize = 112;

    #[inline(always)]
    pub fn standard(op: Op) -> Self {
        // SAFETY: reads one pointer that glibc owns.
        Self(unsafe { if op == Op::StdioRead { stdin } else { stdout } })
    }

    #[inline(always)]
    fn field(self, offset: usize) -> i32 {
        // SAFETY: the layout of a `FILE` is part of glibc's binary interface.
        if self.0 == 0 { 0 } else { unsafe { *((self.0 + offset) as *const i32) } }
    }

    /// `None` for a stream in memory.
    #[inline(always)]
    pub fn descriptor(self) -> Option<i32> {
        (self.field(0) & Self::IS_FILE != 0).then(|| self.field(Self::DESCRIPTOR_OFFSET)).filter(|&fd| fd >= 0)
    }

    /// The result of a call that has itself said that it could do nothing: the end of the file, or an error. The flags
    /// alone would not do, since they stay set.
    #[inline(never)]
    pub fn failure(self, op: Op) -> i64 {
        let is_at_end = op == Op::StdioRead && self.field(0) & Self::IS_AT_END != 0;
        if is_at_end || self.field(0) & Self::HAS_ERROR == 0 { 0 } else { -i64::from(foreign::errno()) }
    }
}

/// Counts what stdio has asked of the kernel in this thread. A hook above tells by it whether the one below has run.
#[repr(C)]
pub struct StdioRequests {
    pub writes: Cell<u32>,
    pub closes: Cell<u32>,
}

one_for_each_thread!(StdioRequests);
