//! The mappings of files, and an estimate of how much of each was used: the pages that it has when it ends.

use core::cell::Cell;
use core::ops::Range;

use ckptrace_shared::event::{Event, Op, mapped};

use super::file::File;
use crate::os::cells::{Address, Count};
use crate::os::pages;
use crate::recorder::{LIVE, Thread, record};

struct Place {
    /// [`FREE`], [`BUSY`] or [`TAKEN`]. Whoever makes it busy owns the other fields.
    state: Address,
    start: Address,
    end: Address,
    /// The recorder's stream number, and `aux` of the mark.
    facts: Cell<(u32, u8)>,
    file: Cell<File>,
}

// SAFETY: `state` says which thread may use the cells.
unsafe impl Sync for Place {}

const FREE: usize = 0;
const BUSY: usize = 1;
const TAKEN: usize = 2;

/// Enough for DMTCP and MPI themselves, so that most processes never touch the rest.
// SAFETY: zeros are a free place.
static FIRST_PLACES: [Place; 12] = unsafe { core::mem::zeroed() };
#[unsafe(link_section = ".sbss.tables")]
// SAFETY: as above.
static FURTHER_PLACES: [Place; 1012] = unsafe { core::mem::zeroed() };
/// Places past these were never used.
static USED: Count = Count::new();

fn place(index: usize) -> Option<&'static Place> {
    FIRST_PLACES.get(index).or(FURTHER_PLACES.get(index.wrapping_sub(FIRST_PLACES.len())))
}

impl Place {
    fn overlaps(&self, addresses: &Range<usize>) -> bool {
        self.start.get() < addresses.end && addresses.start < self.end.get()
    }
}

pub fn are_any_in(addresses: &Range<usize>) -> bool {
    (0..USED.get() as usize).map_while(place).any(|place| place.overlaps(addresses) && place.state.get() != FREE)
}

/// Notes a new mapping. It goes without an estimate if there is no place for it.
#[inline(never)]
pub fn add(file: &File, addresses: Range<usize>, can_write: bool) {
    // Whatever lay there is gone, by a call that passed no hook.
    for_each_in(&addresses, &|_| FREE);
    if let Some((index, place)) =
        (0..).map_while(place).enumerate().find(|(_, place)| place.state.hand_over(FREE, BUSY))
    {
        USED.raise_to(index as u32 + 1);
        place.start.set(addresses.start);
        place.end.set(addresses.end);
        place.facts.set((LIVE.stream_number.get(), if can_write { mapped::WRITABLE as u8 } else { 0 }));
        place.file.set(*file);
        place.state.hand_over(BUSY, TAKEN);
    }
}

/// `visit` returns the new state of the place.
#[inline(never)]
fn for_each_in(addresses: &Range<usize>, visit: &dyn Fn(&Place) -> usize) {
    for place in (0..USED.get() as usize).map_while(place) {
        if place.overlaps(addresses) && place.state.hand_over(TAKEN, BUSY) {
            // This stream has not named the file of a mapping from before a fork or a restart.
            let is_ours = place.facts.get().0 == LIVE.stream_number.get();
            let state = if !is_ours {
                FREE
            } else if place.overlaps(addresses) {
                visit(place)
            } else {
                TAKEN
            };
            place.state.hand_over(BUSY, state);
        }
    }
}

/// Records the estimates for the mappings at `addresses`, which are about to go.
#[inline(never)]
pub fn end(thread: &Thread, addresses: Range<usize>) {
    for_each_in(&addresses, &|place| {
        let (start, end) = (place.start.get(), place.end.get());
        let (gone, left) = match (addresses.start > start, addresses.end < end) {
            (false, true) => (start..addresses.end, addresses.end..end),
            (true, false) => (addresses.start..end, start..addresses.start),
            _ => (start..end, 0..0),
        };
        let aux = u64::from(place.facts.get().1) | if left.is_empty() { mapped::LAST } else { 0 };
        if let Some(size) = pages::bytes_present(gone) {
            record::mark_on(thread, &place.file.get(), Event { size, aux, ..Event::new(Op::Mapped) });
        }
        place.start.set(left.start);
        place.end.set(left.end);
        if left.is_empty() { FREE } else { TAKEN }
    });
}

pub fn end_all(thread: &Thread) {
    end(thread, 0..usize::MAX);
}

/// The mapping at `start` has moved to `addresses`, with its pages.
pub fn moved(start: usize, addresses: Range<usize>) {
    for_each_in(&(start..start.wrapping_add(1)), &|place| {
        place.start.set(addresses.start);
        place.end.set(addresses.end);
        TAKEN
    });
}
