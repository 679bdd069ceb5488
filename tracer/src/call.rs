//! The way into a hook, and the timing of one call.

use ckptrace_shared::event::Event;

use crate::files::{self, File};
use crate::live::{LIVE, Phase};
use crate::record::{self, Terms};
use crate::sys::{self, SignalsBlocked};
use crate::thread::{Thread, stack_pointer};
use crate::{clock, dmtcp, flush, foreign, hooks, ring, stream};

/// The calling thread, if its calls are to be recorded.
#[inline(always)]
pub fn enter() -> Option<&'static Thread> {
    let (thread, here) = (Thread::current(), stack_pointer());
    // An idle thread's frame of 0 wraps around, and so lies above every stack.
    let is_plain = thread.is_up_to_date() && here < thread.frame.get().wrapping_sub(1);
    (is_plain || admit(thread, here)).then_some(thread)
}

#[cold]
#[inline(never)]
fn admit(thread: &Thread, here: usize) -> bool {
    if !join_stream(thread) {
        return false;
    }
    if here >= thread.frame.get().wrapping_sub(1) {
        recover_from_jump(thread);
    }
    hooks::record_character_runs(thread);
    true
}

/// Makes sure that there is a stream, and that `thread` holds nothing from an earlier one.
pub fn join_stream(thread: &Thread) -> bool {
    if thread.lender.get() != 0 {
        thread.borrowed.set(sys::thread_id() != thread.lender.get());
        if !thread.borrowed.get() || LIVE.phase() == Phase::New {
            thread.borrowed.set(false);
            thread.lender.set(0);
            if let (address @ 1.., length) = thread.leftover.take() {
                // SAFETY: the child that used it has become another program.
                unsafe { sys::unmap(address, length) };
            }
        }
    }
    if !stream::is_recording() || dmtcp::is_half_restored() {
        return false;
    }
    if thread.era.get() != LIVE.era.get() {
        let _blocked = SignalsBlocked::new();
        if !dmtcp::kept_lanes_of(thread.era.get()) {
            thread.lanes.iter().for_each(|lane| lane.set(0));
        }
        thread.invalidate();
        thread.lane.set(None);
        thread.frame.set(0);
        thread.id.set(if thread.borrowed.get() { thread.lender.get() } else { sys::thread_id() });
        thread.era.set(LIVE.era.get());
    }
    allow_fast_path(thread);
    true
}

pub fn allow_fast_path(thread: &Thread) {
    let stamp = LIVE.stamp();
    let is_ordinary = LIVE.phase() == Phase::Running && !LIVE.is_full.get() && !dmtcp::is_checkpointing();
    let is_settled = thread.era.get() == LIVE.era.get() && thread.lender.get() == 0;
    if is_ordinary && is_settled && thread.lane.get().is_some() && !hooks::has_character_runs(thread) {
        thread.accept(stamp);
    }
}

/// The stack has unwound past a hook that never returned: a handler called `longjmp`, or the thread was cancelled.
fn recover_from_jump(thread: &Thread) {
    let _blocked = SignalsBlocked::new();
    let frame = thread.frame.get();
    let is_only_another_stack =
        sys::active_signal_stack().is_some_and(|(start, length)| frame.wrapping_sub(start) >= length);
    if frame == 0 || is_only_another_stack || !join_stream(thread) {
        return;
    }
    thread.frame.set(0);
    ring::count_lost(1);
    files::doubt_all();
    if thread.encoding.replace(false)
        && let Some(lane) = thread.lane.get()
    {
        // Its predictor may have learned a record that was never committed.
        flush::empty_own_lane(lane);
    }
}

/// A call of the program's that is under way.
pub struct Call {
    pub thread: &'static Thread,
    outer_frame: usize,
    era: u32,
    start: u64,
    end: u64,
}

impl Call {
    /// Must be inlined in the function that makes the call, since the stack pointer tells whether that still runs.
    #[inline(always)]
    pub fn begin(thread: &'static Thread) -> Self {
        let (outer_frame, era) = (thread.frame.replace(stack_pointer()), thread.era.get());
        let start = clock::ticks();
        Self { thread, outer_frame, era, start, end: start }
    }

    #[inline(always)]
    pub fn stop(&mut self) {
        self.end = clock::ticks();
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    #[inline(always)]
    fn timed(&self, file: &File, event: &Event) -> (Terms, Event) {
        // A thread that moved to another core can read a counter that is a little behind.
        let duration = self.end.saturating_sub(self.start);
        (
            Terms { era: self.era, vital: file.is_vital() },
            Event { file: file.key, start: self.start, duration, ..*event },
        )
    }

    /// Records one event of a call that has more.
    #[inline(never)]
    pub fn record(&self, file: &File, event: &Event) {
        if file.admits_event() {
            let (terms, event) = self.timed(file, event);
            record::event(self.thread, terms, &event);
        }
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.thread.frame.set(self.outer_frame);
    }

    pub fn finish(&self, file: &File, event: &Event) {
        self.record(file, event);
        self.leave();
    }

    #[inline(always)]
    pub fn finish_inline(&self, file: &File, event: Event) {
        if file.admits_event() {
            let (terms, event) = self.timed(file, &event);
            record::event_inline(self.thread, terms, event);
        }
        self.leave();
    }
}

/// The whole fast path of a call on `fd`, in one frame. `describe` is given what the call returned.
#[inline(always)]
pub fn directly(fd: i32, forward: impl Fn() -> isize, describe: impl FnOnce(&File, isize) -> Event) -> isize {
    let Some(thread) = enter() else { return forward() };
    let file = File::of(thread, fd);
    if file.is_ignored() {
        return forward();
    }
    let mut call = Call::begin(thread);
    let returned = forward();
    call.stop();
    call.finish_inline(&file, describe(&file, returned));
    returned
}

/// What an event stores for a call that returns a count or -1.
#[inline(always)]
pub fn outcome(returned: isize) -> i64 {
    if returned >= 0 { returned as i64 } else { -i64::from(foreign::errno()) }
}

/// As [`outcome`], for a function that returns an `int`.
pub fn int_outcome(returned: isize) -> i64 {
    outcome(returned as i32 as isize)
}
