//! What each thread keeps for itself, and when it may write straight to its lane.

use core::cell::Cell;

use super::lane::Lane;
use super::live::{LIVE, Phase};
use super::{flush, restorable, ring, stream};
use crate::os::arch::one_for_each_thread;
use crate::os::signals::SignalsBlocked;
use crate::os::{clock, task};

/// A lease also covers the times that its hook read a little earlier.
const BACKDATING: u64 = clock::MOMENT / 8;

/// All zeros in a new thread. A signal handler may change any field between two instructions of a hook.
#[repr(C)]
pub struct Thread {
    /// The complement of the last permit that it was given, so that 0 matches none.
    permit: Cell<u32>,
    /// The stream that `id` and `lanes` belong to.
    pub stream_number: Cell<u32>,
    /// The stack pointer of the hook whose call is under way; 0 if there is none.
    pub(super) frame: Cell<usize>,
    /// The first of `lanes`, where it was when the permit was given.
    lane: Cell<Option<&'static Lane>>,
    /// The permit holds for so many ticks from this one.
    lease_start: Cell<u64>,
    lease_ticks: Cell<u64>,
    /// The tick of the MPI-IO call that the thread is in, or 0.
    pub mpi_io_tick: Cell<u64>,
    /// A record is half written in `lane`.
    pub(super) encoding: Cell<bool>,
    /// A hook is on its slow way in, where it looks at the ring.
    pub is_entering: Cell<bool>,
    /// Calls that may have changed a file, and are not recorded yet.
    pub(super) calls_under_way: Cell<u8>,
    /// The code runs in a child of `vfork`, which has this thread's memory and descriptors of its own.
    pub in_vfork_child: Cell<bool>,
    /// Each is a lane's index plus 1, or 0. The second is for a handler that interrupts the writing of a record.
    lanes: [Cell<u16>; 2],
    /// Times to go without, before a thread that found no free lane looks again.
    lane_backoff: Cell<u16>,
    pub(super) id: Cell<u32>,
    /// This thread's id, from a `vfork` until it runs again itself. It gets no permit meanwhile.
    pub vfork_parent: Cell<u32>,
}

one_for_each_thread!(Thread);

impl Thread {
    /// Stands for a thread that cannot reach its own. It may write out what others have recorded, and record nothing.
    pub fn visitor() -> Self {
        // SAFETY: zeros are a new thread.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    pub(super) fn has_permit(&self) -> bool {
        self.permit.get() == !LIVE.permit()
    }

    /// Whether a hook whose stack pointer is `here` has nothing to look into.
    #[inline(always)]
    pub fn may_enter_directly(&self, here: usize) -> bool {
        self.has_permit() && !self.has_left_a_hook(here) && !LIVE.outlives_forks.get()
    }

    #[inline(always)]
    pub(super) fn has_left_a_hook(&self, here: usize) -> bool {
        // An idle thread's frame of 0 wraps around, and so lies above every stack.
        here >= self.frame.get().wrapping_sub(1)
    }

    /// The kernel's id for it.
    pub fn id(&self) -> u32 {
        self.id.get()
    }

    pub fn is_in_a_hook(&self) -> bool {
        self.frame.get() != 0 || self.encoding.get() || self.is_entering.get()
    }

    /// Its lane, if it may write there at the tick `now` with no further check.
    #[inline(always)]
    pub(super) fn permitted_lane(&self, now: u64) -> Option<&'static Lane> {
        let is_leased = now.wrapping_sub(self.lease_start.get()) < self.lease_ticks.get();
        self.lane.get().filter(|_| is_leased && self.has_permit())
    }

    /// Runs `copy`, which may save this very memory. Whoever is restored from that has no lease.
    #[inline(always)]
    pub fn without_lease<T>(&self, copy: impl FnOnce() -> T) -> T {
        let ticks = self.lease_ticks.replace(0);
        let start = self.lease_start.get();
        let result = copy();
        // A signal handler may have taken a lease of its own meanwhile, which must not grow longer.
        self.lease_start.set(start);
        self.lease_ticks.set(ticks);
        result
    }

    /// Sends the next hook through the slow path.
    pub fn give_up_permit(&self) {
        self.permit.set(0);
    }

    /// Says whether there is a stream to record in. If so, the thread holds nothing from an earlier one.
    #[inline(never)]
    pub fn join_stream(&self) -> bool {
        // Read first, so that a restart from any later moment finds the permit revoked.
        let permit = LIVE.permit();
        if !stream::is_recording() {
            self.give_up_permit();
            return false;
        }
        if self.stream_number.get() != LIVE.stream_number.get() {
            self.leave_old_stream();
        }
        self.renew(permit);
        true
    }

    #[cold]
    fn leave_old_stream(&self) {
        let _blocked = SignalsBlocked::new();
        if !restorable::kept_lanes_of(self.stream_number.get()) {
            self.lanes.iter().for_each(|lane| lane.set(0));
        }
        self.give_up_permit();
        self.frame.set(0);
        self.calls_under_way.set(0);
        self.id.set(if self.in_vfork_child.get() { self.vfork_parent.get() } else { task::thread_id() });
        self.stream_number.set(LIVE.stream_number.get());
    }

    /// Takes `permit`, unless something needs a look at each call.
    #[inline(never)]
    pub(super) fn renew(&self, permit: u32) {
        let is_restorable = restorable::is_restorable();
        let is_ordinary = LIVE.phase() == Phase::Running && (is_restorable || !LIVE.is_full.get());
        let is_settled = self.stream_number.get() == LIVE.stream_number.get() && self.vfork_parent.get() == 0;
        let Some(lane) = (is_ordinary && is_settled).then(|| self.held_lane(0)).flatten() else { return };
        let now = clock::ticks();
        let until_due = lane.due.get().saturating_sub(now);
        self.lease_ticks.set(0);
        self.lease_start.set(now.wrapping_sub(BACKDATING));
        // No restart is that quick, so a restored process asks before it touches a ring that is gone.
        self.lease_ticks.set(BACKDATING + if is_restorable { until_due.min(clock::MOMENT) } else { until_due });
        self.lane.set(Some(lane));
        self.permit.set(!permit);
    }

    pub(super) fn held_lane(&self, which: usize) -> Option<&'static Lane> {
        let index = usize::from(self.lanes.get(which)?.get()).checked_sub(1)?;
        ring::is_in_use(index).then(|| ring::lane(index))
    }

    /// The first or the second of its lanes, which it may have to claim. Signals must be blocked.
    #[inline(never)]
    pub(super) fn own_lane(&self, second: bool) -> Option<&'static Lane> {
        let held = &self.lanes[usize::from(second)];
        let index = match usize::from(held.get()).checked_sub(1) {
            Some(index) if ring::is_in_use(index) => index,
            // A restart has kept it for this thread.
            Some(index) if ring::prepare(index, self.id.get()) => index,
            _ => {
                held.set(0);
                self.claim_lane()?
            }
        };
        held.set(index as u16 + 1);
        Some(ring::lane(index))
    }

    fn claim_lane(&self) -> Option<usize> {
        if let Some(fewer) = self.lane_backoff.get().checked_sub(1) {
            self.lane_backoff.set(fewer);
            return None;
        }
        let Some(index) = ring::claim(self.id.get()) else {
            self.lane_backoff.set(1024);
            return None;
        };
        let lane = ring::lane(index);
        // Its last thread may have been cancelled in a call.
        ring::add_lost(lane.calls_under_way());
        lane.show_calls(0);
        flush::empty_own_lane(lane);
        lane.thread.set(self.id.get());
        Some(index)
    }
}
