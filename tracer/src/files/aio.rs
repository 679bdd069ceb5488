//! POSIX aio requests that are under way, by the addresses of their control blocks.

use core::cell::Cell;

use ckptrace_shared::event::Event;

use super::file::File;
use crate::os::cells::{Address, Flag};
use crate::os::clock;
use crate::recorder::call::Subject;
use crate::recorder::record::{self, Terms};
use crate::recorder::{Thread, count_lost};

struct Pending {
    /// The address of the control block, or 0. Whoever changes it from or to 0 owns the other field.
    block: Address,
    submitted: Cell<(Event, Terms)>,
}

// SAFETY: `block` says which thread may use the cell.
unsafe impl Sync for Pending {}

const PLACES: usize = 4096;
const PROBES: usize = 64;

#[unsafe(link_section = ".sbss.tables")]
// SAFETY: zeros are a free place.
static PENDING: [Pending; PLACES] = unsafe { core::mem::zeroed() };
/// Even reading the table would put its pages into a checkpoint.
static IS_USED: Flag = Flag::new();

fn places(block: usize) -> impl Iterator<Item = &'static Pending> {
    let first = block.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (first..first + PROBES).map(|index| &PENDING[index % PLACES])
}

#[inline(never)]
fn take(block: usize) -> Option<(Event, Terms)> {
    let pending = places(block).find(|pending| pending.block.get() == block)?;
    let submitted = pending.submitted.get();
    pending.block.hand_over(block, 0).then_some(submitted)
}

/// Notes a request on `file`, whose control block lies at `block`.
pub fn begin(thread: &Thread, block: usize, file: &File, event: Event) {
    IS_USED.set(true);
    // An earlier request in this block was never asked about, and its result is gone.
    count_lost(take(block).is_some().into());
    if file.admits_event() {
        let terms = Terms { stream_number: thread.stream_number.get(), is_vital: file.is_vital() };
        match places(block).find(|pending| pending.block.hand_over(0, block)) {
            Some(pending) => pending.submitted.set((Event { file: file.key, start: clock::ticks(), ..event }, terms)),
            None => count_lost(1),
        }
    }
}

/// Records the request in `block`, unless that is done.
#[inline(never)]
pub fn end(thread: &Thread, block: usize, result: i64) {
    if let Some((event, terms)) = take(block) {
        let duration = clock::ticks().saturating_sub(event.start);
        record::event(thread, terms, &Event { result, duration, ..event });
    }
}

/// Forgets every request, and says how many there were.
#[inline(never)]
pub fn abandon_all() -> u64 {
    let is_taken = |pending: &&Pending| pending.block.get() != 0 && pending.block.hand_over(pending.block.get(), 0);
    if IS_USED.get() { PENDING.iter().filter(is_taken).count() as u64 } else { 0 }
}
