//! The stdio layer: what the program asks of its streams. `under_stdio` records what these ask of the kernel.

use core::ffi::c_char;

use ckptrace_shared::event::{Event, Op};

use super::request::{self, Request, Slot, form, int_outcome};
use crate::files::stdio::{StdioRequests, StdioStream};
use crate::files::{self, File};
use crate::process;
use crate::recorder::Thread;

/// The stream is `stdout` or `stdin`, and no argument.
pub const STANDARD: u8 = form::FIRST_CHOICE;

fn stream_at(request: &Request, index: usize) -> StdioStream {
    if request.slot.has(STANDARD) {
        StdioStream::standard(request.slot.op)
    } else {
        StdioStream(request.argument(index))
    }
}

/// The bytes that a call asked for, and those that it moved unless it says that it could move none.
type Measure = (usize, Option<usize>);

#[inline(always)]
fn event(op: Op, stream: StdioStream, (asked, moved): Measure) -> Event {
    Event {
        size: asked as u64,
        result: moved.map_or_else(|| stream.failure(op), |moved| moved as i64),
        ..Event::new(op)
    }
}

/// For hooks where size matters more than speed. `measure` is given what the call returned.
#[inline(never)]
fn on_stream(request: &Request, stream: StdioStream, measure: &dyn Fn(isize) -> Measure) -> isize {
    let Some(fd) = stream.descriptor() else { return request.forward() };
    request.on_file(fd, &|_, _, returned| event(request.slot.op, stream, measure(returned)))
}

/// `fwrite` and `fread`. The slot's index is that of the size of an item.
pub extern "C" fn items(buffer: usize, b: usize, c: usize, d: usize, e: usize, slot: &Slot) -> isize {
    let ([size, count, stream], function) = (if slot.index() == 1 { [b, c, d] } else { [c, d, e] }, slot.function());
    // SAFETY: these are the program's own arguments.
    let forward = || unsafe { function(buffer, b, c, d, e) };
    let asked = size.wrapping_mul(count);
    // With nothing to move, or with more than a fortified call's buffer holds, glibc does not look at the stream.
    let stream = StdioStream(if asked == 0 || slot.index() == 2 && asked > b { 0 } else { stream });
    let Some(fd) = stream.descriptor() else { return forward() };
    request::directly(fd, slot, false, forward, |_, items| {
        event(slot.op, stream, (asked, (items != 0).then(|| size.wrapping_mul(items as usize))))
    })
}

fn length_of(text: usize) -> usize {
    // SAFETY: glibc has just read or written the whole string.
    unsafe { libc::strlen(text as *const c_char) }
}

/// A line has no size that was asked for, and a format none that is known beforehand.
fn unasked(moved: Option<usize>) -> Measure {
    (moved.unwrap_or(0), moved)
}

pub extern "C" fn put_text(request: &Request) -> isize {
    on_stream(request, stream_at(request, 1), &|returned| {
        // `puts` adds a newline.
        let length = length_of(request.argument(0)) + usize::from(request.slot.has(STANDARD));
        (length, (returned as i32 >= 0).then_some(length))
    })
}

/// `fgets`. The size comes before the stream.
pub extern "C" fn get_text(request: &Request) -> isize {
    // With no room for a character, glibc need not look at the stream.
    if request.argument(request.slot.index() - 1) as i32 <= 1 {
        return request.forward();
    }
    on_stream(request, stream_at(request, request.slot.index()), &|line| {
        unasked((line != 0).then(|| length_of(line as usize)))
    })
}

pub extern "C" fn get_line(request: &Request) -> isize {
    // glibc refuses these before it looks at the stream.
    if request.argument(0) == 0 || request.argument(1) == 0 {
        return request.forward();
    }
    on_stream(request, stream_at(request, request.slot.index()), &|length| unasked(length.try_into().ok()))
}

pub extern "C" fn print(request: &Request) -> isize {
    on_stream(request, stream_at(request, 0), &|length| unasked((length as i32).try_into().ok()))
}

/// `dprintf`. From glibc 2.37 on it writes without a stream, and so without passing `under_stdio`.
pub extern "C" fn print_to_descriptor(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (fd, writes) = (request.argument(0) as i32, &StdioRequests::current().writes);
    let (file, writes_before) = (File::find(thread, fd), writes.get());
    let (call, returned) = request.timed(thread);
    let result = int_outcome(returned);
    let event = Event { size: result.max(0) as u64, ..request.event(0, result) };
    if writes.get() == writes_before && result != 0 {
        call.record(&file, &Event { op: Op::Write, offset: file.advance(fd, result), aux: fd as u64, ..event });
    }
    call.finish(&file, &event);
    returned
}

pub extern "C" fn flush(request: &Request) -> isize {
    on_stream(request, StdioStream(request.argument(0)), &|returned| (0, (returned as i32 == 0).then_some(0)))
}

/// `fclose` and `pclose`. Most streams close by way of `under_stdio`, but not all.
pub extern "C" fn close(request: &Request) -> isize {
    let (thread, closes) = (process::enter().unwrap_or_else(Thread::current), &StdioRequests::current().closes);
    let (fd, closes_before) = (StdioStream(request.argument(0)).descriptor(), closes.get());
    let returned = request.forward();
    fd.filter(|_| closes.get() == closes_before).inspect(|&fd| files::forget(thread, fd));
    returned
}
