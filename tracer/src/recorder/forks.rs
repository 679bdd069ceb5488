//! Keeps the child of a fork out of its parent's stream.
//!
//! The kernel zeroes the stream's state in the child. One before Linux 4.14 cannot, and some emulators only say that
//! they do. There each call asks for the pid, and a child zeroes the state itself.

use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::fence;

use super::live::{LIVE, Live};
use super::thread::Thread;
use super::{hold, restorable, ring};
use crate::os::cells::Number;
use crate::os::signals::SignalsBlocked;
use crate::os::{memory, task};

/// The process that last began to zero the state.
static WIPER: Number = Number::new();

/// Comes before the ring is made.
pub(super) fn prepare() {
    // SAFETY: the state has a page to itself, and zeros are its initial value. The other advice means nothing.
    let advise = |advice| unsafe { memory::advise(&raw const LIVE as usize, size_of::<Live>(), advice) }.is_ok();
    LIVE.outlives_forks.set(advise(-1) || !advise(libc::MADV_WIPEONFORK));
}

/// Does in a child what the kernel could not.
#[inline(always)]
pub fn notice(thread: &Thread) {
    if LIVE.outlives_forks.get() && is_in_child(thread) {
        wipe();
    }
}

#[inline(never)]
fn is_in_child(thread: &Thread) -> bool {
    let (own, parent) = (task::process_id(), LIVE.pid.get());
    own != parent
        && !task::share_memory(own, parent).unwrap_or(thread.vfork_parent.get() != 0)
        && !restorable::is_half_restored()
}

#[cold]
fn wipe() {
    let (_blocked, own) = (SignalsBlocked::new(), task::process_id().into());
    if WIPER.swap(own) == own {
        hold::wait_until(&|| !LIVE.outlives_forks.get() || u64::from(LIVE.pid.get()) == own);
        // Acquire: pairs with the fence below.
        return fence(Acquire);
    }
    let (state, flag) = (&raw const LIVE as *mut u8, core::mem::offset_of!(Live, outlives_forks));
    // SAFETY: the ring is the parent's. Every field is an atomic, and the flag keeps this process's other threads out.
    unsafe {
        if LIVE.ring.get() != 0 {
            ring::neutralize(LIVE.ring.get());
        }
        state.write_bytes(0, flag);
        state.add(flag + 1).write_bytes(0, size_of::<Live>() - flag - 1);
    }
    // Release: a thread that finds the flag cleared must find none of the parent's state.
    fence(Release);
    LIVE.outlives_forks.set(false);
}
