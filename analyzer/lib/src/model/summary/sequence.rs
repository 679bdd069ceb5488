//! Requests of one size that follow each other through a file. Most requests do, and they are counted in one step.

use ckptrace_shared::event::{MpiContext, NO_OFFSET};

use crate::read::{Call, Time};

/// The requests that have followed a first one, which is counted already.
#[derive(Clone, Copy)]
pub struct Sequence {
    pub size: u64,
    pub count: u64,
    /// Nanoseconds inside the calls.
    pub busy: u64,
    /// The earliest start and the latest end, the first request's included.
    pub start: Time,
    pub end: Time,
    /// Where the next request must start.
    pub next_offset: u64,
    context: MpiContext,
    /// No request that starts later is taken.
    pub deadline: Time,
}

impl Sequence {
    /// The sequence that may follow `first`, if that moved bytes at a known offset outside any upper layer's call.
    pub fn after(first: &Call, deadline: Time) -> Option<Self> {
        let (size, context) = (first.event.moved(), first.context);
        // A stream moves far less than this, so no later offset can overflow or stand for none.
        let is_plain = size > 0 && first.event.offset < NO_OFFSET / 2 && !context.within_io;
        let (start, end, next_offset) = (first.start(), first.end(), first.event.offset.wrapping_add(size));
        is_plain.then_some(Self { size, count: 0, busy: 0, start, end, next_offset, context, deadline })
    }

    /// Takes `call` if it is the next request, and comes within `gap` of the last.
    #[inline(always)]
    pub fn take(&mut self, call: &Call, gap: Time) -> bool {
        let is_next = (call.event.offset, call.event.result as u64) == (self.next_offset, self.size)
            && call.context == self.context
            && call.start() - self.end < gap
            && call.start() <= self.deadline;
        if is_next {
            (self.count, self.next_offset) = (self.count + 1, self.next_offset + self.size);
            (self.start, self.end) = (self.start.min(call.start()), self.end.max(call.end()));
            self.busy = self.busy.saturating_add(call.event.duration);
        }
        is_next
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.size
    }
}
