//! What a process must know of the children that it makes.

use core::cell::Cell;

use super::{checkpoint, enter};
use crate::files;
use crate::os::arch::one_for_each_thread;
use crate::os::{memory, task};
use crate::recorder::{LIVE, Phase, Thread, stream};

/// The start and length of what a child of `vfork` mapped for its `exec`, and cannot unmap.
#[repr(C)]
pub(super) struct Leftover(pub Cell<(usize, usize)>);

one_for_each_thread!(Leftover);

/// The calling thread, once every descriptor is marked as one that another process may move.
#[inline(never)]
pub fn share_descriptors() -> Option<&'static Thread> {
    // DMTCP's gzip gets them too, but uses none, and the application should not pay for that from then on.
    enter().inspect(|_| {
        if !checkpoint::is_under_way() {
            files::share_all()
        }
    })
}

/// Whether this is a child of `vfork` or the like, which runs in the memory of the process that the stream belongs to.
pub fn is_vfork_child() -> bool {
    task::process_id() != LIVE.pid.get()
}

/// Comes before a `clone` with these flags.
#[inline(never)]
pub fn prepare_clone(flags: i32) {
    if flags & libc::CLONE_THREAD == 0
        && let Some(thread) = share_descriptors()
        && flags & libc::CLONE_VM != 0
        && !thread.in_vfork_child.get()
    {
        thread.vfork_parent.set(task::thread_id());
        thread.give_up_permit();
    }
}

/// Finds out, after a `vfork`, whether the parent or the child is running.
pub(super) fn notice_vfork(thread: &Thread) {
    if thread.vfork_parent.get() == 0 {
        return;
    }
    // A child that forks has memory of its own.
    thread.in_vfork_child.set(task::thread_id() != thread.vfork_parent.get() && LIVE.phase() != Phase::New);
    if !thread.in_vfork_child.get() {
        thread.vfork_parent.set(0);
        if let (address @ 1.., length) = Leftover::current().0.take() {
            // SAFETY: the child that used it has become another program.
            unsafe { memory::unmap(address, length) };
        }
    }
}

/// A signal handler has forked within a hook, which goes on in the child too. `parents_ring` is not mapped there.
pub fn adopt_interrupted_hook(parents_ring: usize) {
    stream::fill_parents_ring(parents_ring);
    // The child may be the one to make that call, and needs a stream to count it in.
    enter();
}
