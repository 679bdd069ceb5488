//! The stdio layer: what the program asks of its streams. `under_stdio` records what these ask of the kernel.

use core::ffi::c_char;

use ckptrace_shared::event::{Event, Op};

use super::request::{Request, Slot, form};
use crate::call;
use crate::files::File;
use crate::thread::Thread;
use crate::{descriptors, foreign};

/// The stream is `stdout` or `stdin`, and no argument.
pub const STANDARD: u8 = form::FIRST_CHOICE;

unsafe extern "C" {
    static stdin: usize;
    static stdout: usize;
}

/// The address of a `FILE` that glibc is about to use, or has just made.
#[derive(Clone, Copy)]
pub struct Stream(pub usize);

impl Stream {
    const IS_FILE: i32 = 0x2000;
    const HAS_ERROR: i32 = 0x20;
    const DESCRIPTOR_OFFSET: usize = 112;

    #[inline(always)]
    pub fn standard(op: Op) -> Self {
        // SAFETY: reads one pointer that glibc owns.
        Self(unsafe { if op == Op::StdioRead { stdin } else { stdout } })
    }

    #[inline(always)]
    fn field(self, offset: usize) -> i32 {
        // SAFETY: the layout of a `FILE` is part of glibc's binary interface.
        if self.0 == 0 { 0 } else { unsafe { *((self.0 + offset) as *const i32) } }
    }

    /// `None` for a stream in memory.
    #[inline(always)]
    pub fn descriptor(self) -> Option<i32> {
        (self.field(0) & Self::IS_FILE != 0).then(|| self.field(Self::DESCRIPTOR_OFFSET)).filter(|&fd| fd >= 0)
    }

    /// The result of a call that moved nothing: the end of the file, or an error.
    fn failure(self) -> i64 {
        if self.field(0) & Self::HAS_ERROR != 0 { -i64::from(foreign::errno()) } else { 0 }
    }
}

fn stream_at(request: &Request, index: usize) -> Stream {
    if request.slot.has(STANDARD) { Stream::standard(request.slot.op) } else { Stream(request.argument(index)) }
}

/// `measure` turns what the call returned into the bytes asked for and moved.
#[inline(always)]
fn directly(
    op: Op,
    stream: Stream,
    forward: impl Fn() -> isize,
    measure: impl FnOnce(isize) -> (usize, usize),
) -> isize {
    let Some(fd) = stream.descriptor() else { return forward() };
    call::directly(fd, forward, |_, returned| {
        let (asked, moved) = measure(returned);
        let result = if moved > 0 { moved as i64 } else { stream.failure() };
        Event { size: asked as u64, result, ..Event::new(op) }
    })
}

/// [`directly`], for hooks where size matters more than speed.
#[inline(never)]
fn on_stream(request: &Request, stream: Stream, measure: &dyn Fn(isize) -> (usize, usize)) -> isize {
    directly(request.slot.op, stream, || request.forward(), measure)
}

/// `fwrite` and `fread`. The slot's index is that of the size of an item.
pub extern "C" fn items(buffer: usize, b: usize, c: usize, d: usize, e: usize, slot: &Slot) -> isize {
    let ([size, count, stream], function) = (if slot.index() == 1 { [b, c, d] } else { [c, d, e] }, slot.function());
    // SAFETY: these are the program's own arguments.
    let forward = || unsafe { function(buffer, b, c, d, e) };
    let asked = size.wrapping_mul(count);
    // With nothing to move, glibc does not look at the stream.
    let stream = Stream(if asked == 0 { 0 } else { stream });
    directly(slot.op, stream, forward, |returned| (asked, size.wrapping_mul(returned as usize)))
}

fn length_of(text: usize) -> usize {
    // SAFETY: glibc has just read or written the whole string.
    unsafe { libc::strlen(text as *const c_char) }
}

pub extern "C" fn put_text(request: &Request) -> isize {
    on_stream(request, stream_at(request, 1), &|returned| {
        // `puts` adds a newline.
        let length = length_of(request.argument(0)) + usize::from(request.slot.has(STANDARD));
        (length, if returned as i32 >= 0 { length } else { 0 })
    })
}

/// `fgets`. A line has no size that was asked for.
pub extern "C" fn get_text(request: &Request) -> isize {
    on_stream(request, stream_at(request, request.slot.index()), &|returned| {
        let length = if returned == 0 { 0 } else { length_of(returned as usize) };
        (length, length)
    })
}

pub extern "C" fn get_line(request: &Request) -> isize {
    on_stream(request, stream_at(request, request.slot.index()), &|length| {
        (length.max(0) as usize, length.max(0) as usize)
    })
}

fn printed(returned: isize) -> usize {
    (returned as i32).max(0) as usize
}

pub extern "C" fn print(request: &Request) -> isize {
    on_stream(request, stream_at(request, 0), &|returned| (printed(returned), printed(returned)))
}

/// `dprintf`. From glibc 2.37 on it writes without a stream, and so without passing `under_stdio`.
pub extern "C" fn print_to_descriptor(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let (fd, writes_before) = (request.argument(0) as i32, thread.stdio_writes.get());
    let file = File::find(thread, fd);
    let (call, returned) = request.timed(thread);
    let event = Event { size: printed(returned) as u64, ..request.event(0, call::int_outcome(returned)) };
    if thread.stdio_writes.get() == writes_before && event.result != 0 {
        call.record(&file, &Event { op: Op::Write, offset: file.advance(fd, event.result), aux: fd as u64, ..event });
    }
    call.finish(&file, &event);
    returned
}

pub extern "C" fn flush(request: &Request) -> isize {
    on_stream(request, Stream(request.argument(0)), &|_| (0, 0))
}

/// `fclose` and `pclose`. Most streams close by way of `under_stdio`, but not all.
pub extern "C" fn close(request: &Request) -> isize {
    let thread = call::enter().unwrap_or_else(Thread::current);
    let (fd, closes_before) = (Stream(request.argument(0)).descriptor(), thread.stdio_closes.get());
    let returned = request.forward();
    fd.filter(|_| thread.stdio_closes.get() == closes_before).inspect(|&fd| descriptors::forget(fd));
    returned
}
