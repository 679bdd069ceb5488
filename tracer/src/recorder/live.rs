//! The state of the present stream. It is zeroed in the child of any fork, even a raw one: see `forks`.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32};

use crate::os::cells::{Address, Count, Flag, Number};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    /// No hook has run in this process yet.
    New,
    Starting,
    Running,
    /// The process may be gone at any moment, so each further event goes to the file at once.
    Ended,
    Off,
}

#[repr(C, align(4096))]
pub struct Live {
    permit: AtomicU32,
    /// Tells apart the streams that have used this memory, across forks and restarts.
    pub stream_number: Count,
    /// Changes whenever the stream may lack the names that it was given, or a call that moved a file's position.
    pub doubt: Count,
    pub(super) holds: AtomicU32,
    phase: AtomicU8,
    /// A child keeps this state, so each call must ask whether it is made in one.
    pub(super) outlives_forks: Flag,
    /// The trace has reached its size limit.
    pub(super) is_full: Flag,
    pub(super) ring_is_shared: Flag,
    /// What the ring holds will not outlive the process.
    pub(super) ring_is_unlinked: Flag,
    /// The trace file has the block that says who this stream is.
    pub(super) is_described: Flag,
    pub(super) process_block_bytes: Count,
    pub pid: Count,
    /// The thread that ended the stream.
    pub(super) ender: Count,
    pub(super) stream: Number,
    pub(super) ring: Address,
    /// The tick at which all lanes are next written out.
    pub(super) flush_at: Number,
    pub(super) bytes_written: Number,
    /// Events of a hook that a signal handler forked within, which ended before the child had a stream.
    pub lost_before_start: Number,
    /// The rest of the page is lent to the layer above, since a checkpoint saves all of it anyway.
    pub spare: [Number; 496],
}

const _: () = assert!(size_of::<Live>() == 4096);

#[unsafe(link_section = ".sbss.wiped")]
// SAFETY: every field is an atomic, and zeros are the initial state.
pub static LIVE: Live = unsafe { core::mem::zeroed() };

/// Outlives a fork, so that a child never repeats a number that its thread or its tables remember.
static NUMBERS: Count = Count::new();

impl Live {
    /// What a thread must hold to write straight to its lane.
    #[inline(always)]
    pub(super) fn permit(&self) -> u32 {
        // Acquire: a thread that sees a permit must not then see the state from before it, and rely on that.
        self.permit.load(Acquire)
    }

    /// Sends every thread through the slow path once, to see what has changed.
    pub(super) fn revoke_permits(&self) {
        // SeqCst: pairs with `permit`, and comes before the ending thread looks for calls under way.
        self.permit.store(NUMBERS.increment(), SeqCst);
    }

    /// Has each file's name and position asked for again when it is next used.
    pub fn doubt_files(&self) {
        self.doubt.set(NUMBERS.increment());
    }

    pub(super) fn number_new_stream(&self) {
        self.stream_number.set(NUMBERS.increment());
        self.doubt_files();
    }

    pub fn phase(&self) -> Phase {
        // Acquire: a thread that sees `Running` must not see the ring or the settings half made.
        let phase = self.phase.load(Acquire);
        // SAFETY: only values of `Phase` are stored, and the kernel's zero is `New`.
        unsafe { core::mem::transmute::<u8, Phase>(phase) }
    }

    #[inline(never)]
    pub fn set_phase(&self, phase: Phase) {
        // Release: pairs with `phase`.
        self.phase.store(phase as u8, Release);
        self.revoke_permits();
    }

    /// Says whether this thread was the one that made the change.
    #[inline(never)]
    pub fn advance(&self, from: Phase, to: Phase) -> bool {
        // Acquire: as in `phase`. The exchange itself keeps two threads from both starting or ending a stream.
        let changed = self.phase.compare_exchange(from as u8, to as u8, Acquire, Relaxed).is_ok();
        if changed {
            self.revoke_permits();
        }
        changed
    }
}
