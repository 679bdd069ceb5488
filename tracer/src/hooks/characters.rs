//! `putc`, `getc` and their like.

use ckptrace_shared::event::Op;

use super::request::Slot;
use super::stdio::STANDARD;
use crate::files::characters::Run;
use crate::files::stdio::StdioStream;
use crate::process;
use crate::recorder::Thread;

pub extern "C" fn one(first: usize, second: usize, _: usize, _: usize, _: usize, slot: &Slot) -> isize {
    // SAFETY: these are the program's own arguments.
    let returned = unsafe { slot.function()(first, second) };
    let given = StdioStream(if slot.op == Op::StdioRead { first } else { second });
    let stream = if slot.has(STANDARD) { StdioStream::standard(slot.op) } else { given };
    if returned as i32 != libc::EOF && !Run::of(slot.op).extend(stream) {
        start_run(slot.op, stream);
    }
    returned
}

#[cold]
#[inline(never)]
fn start_run(op: Op, stream: StdioStream) {
    let thread = Thread::current();
    // Not `enter`, which would also end the run in the other direction.
    if process::join(thread) {
        Run::of(op).start(thread, op, stream);
    }
}
