//! `putc` and `getc`. Reading the clock would cost ten times the call, so a run of them makes one untimed event.

use core::cell::Cell;

use ckptrace_shared::event::{Event, Op};

use super::request::Slot;
use super::stdio::{STANDARD, Stream};
use crate::files::File;
use crate::record::{self, Terms};
use crate::thread::Thread;
use crate::{call, clock};

/// Successive calls on one stream. Any other hook ends the run, as does the request that fills or empties the buffer.
#[repr(C)]
pub struct CharacterRun {
    /// 0 if there is no run.
    stream: Cell<usize>,
    calls: Cell<u64>,
    era: Cell<u32>,
    file: Cell<File>,
}

const OPS: [Op; 2] = [Op::StdioWrite, Op::StdioRead];

pub extern "C" fn one(first: usize, second: usize, _: usize, _: usize, _: usize, slot: &Slot) -> isize {
    // SAFETY: these are the program's own arguments.
    let returned = unsafe { slot.function()(first, second) };
    let reads = slot.op == Op::StdioRead;
    let stream =
        if slot.has(STANDARD) { Stream::standard(slot.op) } else { Stream(if reads { first } else { second }) };
    if returned as i32 != libc::EOF {
        let thread = Thread::current();
        let run = &thread.character_runs[usize::from(reads)];
        if run.stream.get() == stream.0 {
            run.calls.set(run.calls.get() + 1);
        } else {
            start_run(thread, run, slot.op, stream);
        }
    }
    returned
}

#[cold]
fn start_run(thread: &Thread, run: &CharacterRun, op: Op, stream: Stream) {
    // Not `call::enter`, which would also end the run in the other direction.
    if !call::join_stream(thread) {
        return;
    }
    end_run(thread, run, op);
    run.file.set(stream.descriptor().map_or(File::UNRECORDED, |fd| File::find(thread, fd)));
    run.era.set(thread.era.get());
    run.calls.set(1);
    run.stream.set(stream.0);
    thread.invalidate();
}

fn end_run(thread: &Thread, run: &CharacterRun, op: Op) {
    let (calls, file) = (run.calls.get(), run.file.get());
    if run.stream.replace(0) != 0 && file.admits_event() {
        let event = Event { file: file.key, size: calls, result: calls as i64, aux: calls, ..Event::new(op) };
        let terms = Terms { era: run.era.get(), vital: file.is_vital() };
        record::event(thread, terms, &Event { start: clock::ticks(), ..event });
    }
}

pub fn has_character_runs(thread: &Thread) -> bool {
    thread.character_runs.iter().any(|run| run.stream.get() != 0)
}

pub fn record_character_runs(thread: &Thread) {
    if has_character_runs(thread) {
        thread.character_runs.iter().zip(OPS).for_each(|(run, op)| end_run(thread, run, op));
        call::allow_fast_path(thread);
    }
}
