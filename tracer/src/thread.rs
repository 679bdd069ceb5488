//! What each thread keeps for itself.

use core::cell::Cell;

use crate::hooks::CharacterRun;
use crate::lane::Lane;
use crate::live::LIVE;
use crate::recent::RecentOpens;

/// All zeros in a new thread. A signal handler may change any field between two instructions of a hook.
#[repr(C)]
pub struct Thread {
    /// The complement of the last [`LIVE`] stamp that allowed the fast path, so that 0 matches no stamp.
    stamp: Cell<u32>,
    /// The stream that `id` and `lanes` belong to.
    pub era: Cell<u32>,
    /// The stack pointer of the hook whose call is under way; 0 if there is none.
    pub frame: Cell<usize>,
    /// The first of `lanes`, once it is known to be in this era's ring.
    pub lane: Cell<Option<&'static Lane>>,
    /// The tick of the MPI-IO call that the thread is in, or 0.
    pub mpi_io_tick: Cell<u64>,
    /// A record is half written in `lane`.
    pub encoding: Cell<bool>,
    /// The code runs in a child of `vfork`, which has our memory and descriptors of its own.
    pub borrowed: Cell<bool>,
    /// Each is a lane's index plus 1, or 0. The second is for a handler that interrupts the writing of a record.
    pub lanes: [Cell<u16>; 2],
    /// Events to drop before a thread that found no free lane looks again.
    pub lane_backoff: Cell<u16>,
    pub id: Cell<u32>,
    /// This thread's id, from a `vfork` until it runs again itself.
    pub lender: Cell<u32>,
    /// The start and length of what a child of `vfork` mapped for its `exec`, and cannot unmap.
    pub leftover: Cell<(usize, usize)>,
    /// The stack pointer of the outermost MPI hook under way.
    pub mpi_frame: Cell<usize>,
    /// Count the writes and closes that stdio has asked of the kernel.
    pub stdio_writes: Cell<u32>,
    pub stdio_closes: Cell<u32>,
    /// One for output, one for input.
    pub character_runs: [CharacterRun; 2],
    pub recent_opens: RecentOpens,
}

// Stable Rust has only the kind of thread-local that calls `__tls_get_addr`, which may allocate.
core::arch::global_asm!(
    ".pushsection .tbss,\"awT\",@nobits",
    ".balign 8",
    ".globl ckptrace_thread",
    ".hidden ckptrace_thread",
    "ckptrace_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        let thread: *const Self;
        // SAFETY: the loader gives every thread these zeroed bytes, zeros are a valid `Thread`, and the reference
        // cannot reach another thread, since `Cell` is not `Sync`.
        unsafe {
            core::arch::asm!(
                "mov {0}, qword ptr fs:[0]",
                "add {0}, qword ptr [rip + ckptrace_thread@GOTTPOFF]",
                out(reg) thread,
                options(pure, nomem, nostack),
            );
            &*thread
        }
    }

    /// Nothing has changed that would keep this thread from writing straight to its lane.
    #[inline(always)]
    pub fn is_up_to_date(&self) -> bool {
        self.stamp.get() == !LIVE.stamp()
    }

    pub fn accept(&self, stamp: u32) {
        self.stamp.set(!stamp);
    }

    /// Sends the next hook through the slow path.
    pub fn invalidate(&self) {
        self.stamp.set(0);
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: only copies a register.
    unsafe { core::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
