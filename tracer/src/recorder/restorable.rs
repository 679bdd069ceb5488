//! The time in which the memory of the process is being copied, while only one of its threads runs. Any number of
//! processes may later be restored from that copy.
//!
//! The copy leaves a shared ring out, and its address may go to something else before we hear of a restart. But a
//! thread can be suspended with a pointer into the ring. So meanwhile the ring lives at another address, and an empty
//! mapping, which the copy does keep, holds its home for the next ring.

use core::mem::offset_of;

use ckptrace_shared::ring::{Header, LANES, PREPARING};

use super::live::{LIVE, Phase};
use super::{ring, stream};
use crate::os::cells::{Count, Flag, SetAtStart};
use crate::os::{memory, task};

/// It is set in every copy.
static IS_RESTORABLE: Flag = Flag::new();

/// What a restart needs, noted before a forked child that makes the copy can change it.
struct Suspended {
    stream_number: u32,
    ring_home: usize,
    /// The lanes that a suspended thread may still write to.
    held_lanes: [u64; LANES / 64],
}

static SUSPENDED: SetAtStart<Suspended> =
    SetAtStart::new(Suspended { stream_number: 0, ring_home: 0, held_lanes: [0; _] });
/// The stream whose ring has kept the lanes of the suspended one.
static HEIR: Count = Count::new();

#[inline(always)]
pub fn is_restorable() -> bool {
    IS_RESTORABLE.get()
}

/// Whether a copy should leave out the mapping that starts at `address`.
pub fn is_shared_ring(address: usize) -> bool {
    LIVE.ring_is_shared.get() && address == LIVE.ring.get()
}

/// The process is restored and has no ring yet. Its pid may be what it was, but the shared mapping is gone.
pub(super) fn is_half_restored() -> bool {
    is_restorable()
        && match LIVE.ring_is_shared.get() {
            true => {
                memory::word_equals(LIVE.ring.get() + offset_of!(Header, stream), LIVE.stream.get() as u32) != Ok(true)
            }
            // A private ring is in the copy, so it is safe to write to whatever the pid says.
            false => task::process_id() != LIVE.pid.get(),
        }
}

/// Whether the lanes that a thread held in that stream are waiting for it in the present ring.
pub(super) fn kept_lanes_of(stream_number: u32) -> bool {
    HEIR.get() == LIVE.stream_number.get() && stream_number == SUSPENDED.get().stream_number
}

/// # Safety
/// Signals must be blocked, and every other thread suspended until [`end`] or [`restore`].
pub unsafe fn begin() {
    let has_ring = stream::is_recording();
    let mut ring_home = if has_ring { LIVE.ring.get() } else { 0 };
    let mut held_lanes = [0; LANES / 64];
    for index in (0..LANES).filter(|&index| has_ring && ring::is_held(ring::owner(index))) {
        held_lanes[index / 64] |= 1 << (index % 64);
    }
    // SAFETY: no other thread runs; the home is the ring's, which has a second view by then.
    unsafe {
        if has_ring && LIVE.ring_is_shared.get() {
            match memory::map_again(ring_home, ring::MAPPED_BYTES) {
                Ok(away) => {
                    LIVE.ring.set(away);
                    _ = memory::replace(ring_home, ring::MAPPED_BYTES, libc::PROT_NONE, None);
                }
                // The copy will have a hole there, which the restart must leave alone.
                Err(_) => ring_home = 0,
            }
        }
        SUSPENDED.set(Suspended { stream_number: LIVE.stream_number.get(), ring_home, held_lanes });
    }
    HEIR.set(0);
    IS_RESTORABLE.set(true);
    LIVE.revoke_permits();
}

/// The process that was copied goes on.
///
/// # Safety
/// As for [`begin`].
pub unsafe fn end() {
    let (home, away) = (SUSPENDED.get().ring_home, LIVE.ring.get());
    if home != 0 && home != away {
        // SAFETY: no other thread runs, and both ranges are ours.
        unsafe {
            match memory::move_mapping(away, ring::MAPPED_BYTES, home) {
                Ok(_) => LIVE.ring.set(home),
                Err(_) => {
                    ring::neutralize(home);
                    LIVE.set_phase(Phase::Off);
                }
            }
        }
    }
    IS_RESTORABLE.set(false);
    LIVE.revoke_permits();
}

/// This process was restored from the copy. `start` begins its stream, with the ring at the address given.
///
/// # Safety
/// As for [`begin`].
pub unsafe fn restore(start: impl FnOnce(usize)) {
    let Suspended { ring_home, held_lanes, .. } = SUSPENDED.get();
    LIVE.set_phase(Phase::Starting);
    IS_RESTORABLE.set(false);
    if *ring_home != 0 {
        // SAFETY: the copy has kept the home for us. This also serves if no new ring can be made.
        unsafe { ring::neutralize(*ring_home) };
    }
    start(*ring_home);
    if LIVE.phase() == Phase::Running {
        let is_held = |index: &usize| held_lanes[index / 64] >> (index % 64) & 1 == 1;
        (0..LANES).filter(is_held).for_each(|index| ring::assign(index, PREPARING));
        HEIR.set(LIVE.stream_number.get());
    }
}
