//! The life of a process: its start, forks, execs, checkpoints and exit, and its rank and settings.

pub mod checkpoint;
pub mod children;
pub mod dmtcp;
pub mod environment;
pub mod exec;
mod gzip;
pub mod heap;
mod held;
pub mod images;
pub mod journal;
mod launch;
pub mod life;
pub mod lineage;
pub mod mana;
pub mod mpi;
mod remote;
mod settings;
pub mod zombies;

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use crate::files::characters;
use crate::os::arch::stack_pointer;
use crate::recorder::{LIVE, Phase, Thread, call, forks};

/// The calling thread, if its calls are to be recorded. Every hook begins here.
#[inline(always)]
pub fn enter() -> Option<&'static Thread> {
    let (thread, here) = (Thread::current(), stack_pointer());
    (thread.may_enter_directly(here) || admit(thread, here)).then_some(thread)
}

#[cold]
#[inline(never)]
fn admit(thread: &Thread, here: usize) -> bool {
    let was_entering = thread.is_entering.replace(true);
    // SeqCst, for the compiler only: a signal handler that forks must find the flag set for all of the way.
    compiler_fence(SeqCst);
    let is_recording = join(thread);
    if is_recording {
        call::recover_from_jump(thread, here);
        characters::end_runs(thread);
    }
    // SeqCst: as above.
    compiler_fence(SeqCst);
    thread.is_entering.set(was_entering);
    is_recording
}

/// Starts the stream if no hook has yet, and says whether `thread` can record in it.
#[inline(never)]
pub fn join(thread: &Thread) -> bool {
    forks::notice(thread);
    children::notice_vfork(thread);
    if LIVE.phase() == Phase::New {
        life::start_in_new_process();
    }
    thread.join_stream()
}
