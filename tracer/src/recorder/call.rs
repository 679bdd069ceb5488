//! One call of the program's, from before it is made until it is recorded.
//!
//! Another thread may end the process in between. So a lane shows how many calls are under way that can change a file,
//! and whoever writes the stream's end counts those as lost.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};

use ckptrace_shared::event::{Direction, Event, Layer, Op};

use super::flush;
use super::hold::Hold;
use super::live::{LIVE, Phase};
use super::record::{self, Terms};
use super::thread::Thread;
use crate::os::arch::stack_pointer;
use crate::os::clock;
use crate::os::signals::{self, SignalsBlocked};

/// What an event is about.
pub trait Subject {
    fn key(&self) -> u64;
    /// It belongs to a checkpoint, and its events are kept past the size limit.
    fn is_vital(&self) -> bool;
    /// Counts the loss of an event that cannot be recorded.
    fn admits_event(&self) -> bool;
}

/// Whether `op` leaves a mark on a file even if its call never returns.
pub const fn changes_a_file(op: Op) -> bool {
    let writes = matches!(op.layer(), Layer::Posix) && matches!(op.direction(), Some(Direction::Write));
    writes || matches!(op, Op::Open | Op::Truncate | Op::Allocate | Op::Rename | Op::Unlink)
}

pub struct TimedCall {
    pub thread: &'static Thread,
    outer_frame: usize,
    stream_number: u32,
    /// It is among the thread's calls under way.
    is_shown: bool,
    start: u64,
    end: u64,
}

impl TimedCall {
    /// Must be inlined in the function that makes the call, since the stack pointer tells whether that still runs.
    #[inline(always)]
    pub fn begin(thread: &'static Thread, changes_a_file: bool) -> Self {
        let (outer_frame, stream_number) = (thread.frame.replace(stack_pointer()), thread.stream_number.get());
        let mut start = clock::ticks();
        if changes_a_file && !change_calls(thread, 1, start) {
            start = clock::ticks();
        }
        Self { thread, outer_frame, stream_number, is_shown: changes_a_file, start, end: start }
    }

    #[inline(always)]
    pub fn stop(&mut self) {
        self.end = clock::ticks();
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// The last of so many equal parts of the call.
    pub fn last_of(&self, parts: u64) -> Self {
        Self { start: self.end - self.end.saturating_sub(self.start).checked_div(parts).unwrap_or(0), ..*self }
    }

    #[inline(always)]
    fn timed(&self, subject: &impl Subject, event: &Event) -> (Terms, Event) {
        // A thread that moved to another core can read a counter that is a little behind.
        let duration = self.end.saturating_sub(self.start);
        (
            Terms { stream_number: self.stream_number, is_vital: subject.is_vital() },
            Event { file: subject.key(), start: self.start, duration, ..*event },
        )
    }

    /// Records one event of a call that has more.
    #[inline(never)]
    pub fn record(&self, subject: &impl Subject, event: &Event) {
        if subject.admits_event() {
            let (terms, event) = self.timed(subject, event);
            record::event(self.thread, terms, &event);
        }
    }

    #[inline(always)]
    fn leave_inline(&self) {
        if self.is_shown && self.stream_number == self.thread.stream_number.get() {
            change_calls(self.thread, -1, self.end);
        }
        self.thread.frame.set(self.outer_frame);
    }

    #[inline(never)]
    pub fn leave(&self) {
        self.leave_inline();
    }

    #[inline(never)]
    pub fn finish(&self, subject: &impl Subject, event: &Event) {
        self.record(subject, event);
        self.leave();
    }

    /// For the hooks whose speed matters most.
    #[inline(always)]
    pub fn finish_inline(&self, subject: &impl Subject, event: Event) {
        if subject.admits_event() {
            let (terms, event) = self.timed(subject, &event);
            record::event_inline(self.thread, terms, event);
        }
        self.leave_inline();
    }
}

/// Says whether that took no time.
#[inline(always)]
fn change_calls(thread: &Thread, change: i8, now: u64) -> bool {
    let calls = thread.calls_under_way.get().saturating_add_signed(change);
    thread.calls_under_way.set(calls);
    let is_shown = thread.permitted_lane(now).is_some_and(|lane| {
        lane.show_calls(calls);
        // SeqCst, for the compiler only: if the stream ends now, either its ender sees the count or this thread sees
        // the permit revoked. The ender opens a file between the two, which takes far longer than a store to arrive.
        compiler_fence(SeqCst);
        thread.has_permit()
    });
    if !is_shown {
        show_calls_slowly(thread);
    }
    is_shown
}

#[cold]
#[inline(never)]
fn show_calls_slowly(thread: &Thread) {
    // Past the size limit a call must stay cheap, so only a count that the lane shows already is kept true.
    if LIVE.is_full.get()
        && !record::all_is_vital()
        && thread.held_lane(0).is_none_or(|lane| lane.calls_under_way() == 0)
    {
        return;
    }
    let _hold = Hold::new();
    let Some(lane) = thread.join_stream().then(|| thread.own_lane(false)).flatten() else { return };
    lane.show_calls(thread.calls_under_way.get());
    // SeqCst: if the stream ends now, either its ender sees the count or this thread sees the phase.
    fence(SeqCst);
    // The ender is the one that cuts the others short.
    if LIVE.phase() == Phase::Ended && LIVE.ender.get() != thread.id.get() {
        flush::calls_after_end(lane);
    }
}

/// Looks for a hook that never returned, though the stack has unwound past it to `here`: a handler called `longjmp`, or
/// the thread was cancelled.
#[inline(never)]
pub fn recover_from_jump(thread: &Thread, here: usize) {
    if !thread.has_left_a_hook(here) {
        return;
    }
    let _blocked = SignalsBlocked::new();
    let frame = thread.frame.get();
    let is_only_another_stack =
        signals::active_signal_stack().is_some_and(|(start, length)| frame.wrapping_sub(start) >= length);
    if frame == 0 || is_only_another_stack || !thread.join_stream() {
        return;
    }
    thread.frame.set(0);
    record::count_lost(1);
    LIVE.doubt_files();
    if thread.calls_under_way.replace(0) != 0 {
        show_calls_slowly(thread);
    }
    if thread.encoding.replace(false)
        && let Some(lane) = thread.held_lane(0)
    {
        // Its predictor may have learned a record that was never committed.
        flush::empty_own_lane(lane);
    }
}
