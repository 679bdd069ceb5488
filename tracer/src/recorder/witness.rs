//! Keeps what a reader needs to hold the stream against the kernel's counters.

use ckptrace_shared::event::{Direction, NO_FILE, Op};
use ckptrace_shared::witness::{Counters, Reading, unrecorded_step};

use super::record;
use super::thread::Thread;
use crate::os::accounting::{self, UNRECORDED};
use crate::os::cells::{Number, SetAtStart};
use crate::os::task;

static AT_START: SetAtStart<Counters> = SetAtStart::new(Counters { moved: [0; 2], stored: [0; 2] });
/// The unrecorded bytes, of both directions together, as of the last mark.
static TOLD: Number = Number::new();

/// # Safety
/// No other thread may be in the tracer.
pub(super) unsafe fn begin(is_forked: bool) {
    let counters = if is_forked { None } else { accounting::counters() };
    // SAFETY: the caller vouches for it.
    unsafe { AT_START.set(counters.unwrap_or_default()) };
    UNRECORDED.iter().chain([&TOLD]).for_each(|bytes| bytes.set(0));
}

pub(super) fn reading() -> Option<Reading> {
    Some(Reading {
        now: accounting::counters()?,
        start: *AT_START.get(),
        unrecorded: unrecorded(),
        parent: task::parent_id(),
    })
}

fn unrecorded() -> [i64; 2] {
    [UNRECORDED[0].get() as i64, UNRECORDED[1].get() as i64]
}

/// Notes `bytes` that the kernel has counted and that get no event; or, if they are negative, the reverse.
#[inline(never)]
pub fn count_unrecorded(thread: &Thread, direction: Direction, bytes: isize) {
    accounting::note(direction, bytes as usize);
    let ([read, written], told) = (unrecorded(), TOLD.get());
    let sum = read.unsigned_abs().wrapping_add(written.unsigned_abs());
    if sum.abs_diff(told) >= unrecorded_step(told) {
        TOLD.set(sum);
        record::mark(thread, Op::Unrecorded, NO_FILE, (read as u64, written as u64));
    }
}
