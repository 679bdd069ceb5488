//! `putc` and `getc`. Reading the clock would cost ten times the call, so a run of them makes one untimed event.

use core::cell::Cell;

use ckptrace_shared::event::{Event, Op};

use super::file::File;
use super::names::Name;
use super::stdio::StdioStream;
use crate::os::arch::one_for_each_thread;
use crate::os::clock;
use crate::recorder::Thread;
use crate::recorder::call::Subject;
use crate::recorder::record::{self, Terms};

/// Successive calls on one stream. Any other hook ends the run, as does the request that fills or empties the buffer.
#[repr(C)]
pub struct Run {
    /// 0 if there is no run.
    stream: Cell<usize>,
    calls: Cell<u64>,
    stream_number: Cell<u32>,
    file: Cell<File>,
}

#[repr(C)]
pub struct CharacterRuns {
    output: Run,
    input: Run,
}

one_for_each_thread!(CharacterRuns);

impl Run {
    #[inline(always)]
    pub fn of(op: Op) -> &'static Self {
        let runs = CharacterRuns::current();
        if op == Op::StdioRead { &runs.input } else { &runs.output }
    }

    /// Says whether the run is on `stream`, and has grown by a call.
    #[inline(always)]
    pub fn extend(&self, stream: StdioStream) -> bool {
        let is_same = self.stream.get() == stream.0;
        if is_same {
            self.calls.set(self.calls.get() + 1);
        }
        is_same
    }

    /// Ends the run, and begins one of a single call.
    pub fn start(&self, thread: &Thread, op: Op, stream: StdioStream) {
        self.end(thread, op);
        self.file.set(stream.descriptor().map_or(Name::UNRECORDED.into(), |fd| File::find(thread, fd)));
        self.stream_number.set(thread.stream_number.get());
        self.calls.set(1);
        self.stream.set(stream.0);
        thread.give_up_permit();
    }

    #[inline(never)]
    fn end(&self, thread: &Thread, op: Op) {
        let (calls, file) = (self.calls.get(), self.file.get());
        if self.stream.replace(0) != 0 && file.admits_event() {
            let event = Event { file: file.key, size: calls, result: calls as i64, aux: calls, ..Event::new(op) };
            let terms = Terms { stream_number: self.stream_number.get(), is_vital: file.is_vital() };
            record::event(thread, terms, &Event { start: clock::ticks(), ..event });
        }
    }
}

pub fn end_runs(thread: &Thread) {
    for op in [Op::StdioWrite, Op::StdioRead] {
        Run::of(op).end(thread, op);
    }
}
