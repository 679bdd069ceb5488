//! Calls that give a file a descriptor.

use core::ffi::CStr;

use ckptrace_shared::event::{Event, Op};

use super::request::{Request, Slot, form, int_outcome, outcome};
use super::{journal, writers};
use crate::files::stdio::StdioStream;
use crate::files::{self, File, Opening, names};
use crate::os::file;
use crate::os::foreign::Reader;
use crate::process::{self, checkpoint};
use crate::recorder::call::TimedCall;

/// `creat`, whose flags are fixed.
pub const CREATES: u8 = form::FIRST_CHOICE;
/// `freopen`, whose stream is the third argument.
pub const REOPENS: u8 = form::FIRST_CHOICE;
/// `tmpfile`, which has neither path nor mode.
pub const TEMPORARY: u8 = form::SECOND_CHOICE;

pub extern "C" fn by_path(request: &Request) -> isize {
    let [a, b, c, d, e, _] = request.arguments;
    directly(a, b, c, d, e, request.slot)
}

/// [`by_path`], for a stub that builds no request.
#[inline(never)]
pub extern "C" fn directly(a: usize, b: usize, c: usize, d: usize, e: usize, slot: &Slot) -> isize {
    let request = &Request { slot, arguments: [a, b, c, d, e, 0] };
    let flags = match request.slot.has(CREATES) {
        true => libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        false => request.indexed(1 + usize::from(request.slot.has(form::AT))) as i32,
    };
    let _guard = journal::before_open(request.path(), || flags);
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed_inline(thread, true);
    finish_inline(&call, request.path(), flags, outcome(returned as i32 as isize));
    returned
}

/// `mkstemp` and the like, where only the kernel knows the name and the flags.
pub extern "C" fn unnamed(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    finish(&call, (libc::AT_FDCWD, 0), file::status_flags(returned as i32), int_outcome(returned));
    returned
}

pub extern "C" fn stream(request: &Request) -> isize {
    let [path, mode, reopened, ..] = request.arguments;
    let reopened = request.slot.has(REOPENS).then(|| StdioStream(reopened).descriptor()).flatten();
    let _guard = match reopened {
        _ if request.slot.has(TEMPORARY) => None,
        Some(fd) if path == 0 => journal::before_reopening(fd, || read_mode(mode, false).0),
        _ => journal::before_open((libc::AT_FDCWD, path), || read_mode(mode, false).0),
    };
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    // glibc has closed or replaced it by calls of its own.
    reopened.inspect(|&fd| files::forget(thread, fd));
    let result = outcome(StdioStream(returned as usize).descriptor().unwrap_or(-1) as isize);
    if request.slot.has(TEMPORARY) {
        finish(&call, (libc::AT_FDCWD, 0), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, result);
        return returned;
    }
    let (flags, is_mapped) = read_mode(mode, result >= 0);
    let file = finish(&call, (libc::AT_FDCWD, path), flags, result);
    if result >= 0 && is_mapped {
        note_mapping(&call, &file);
    }
    returned
}

/// `fdopen`, which may turn `O_APPEND` on.
pub extern "C" fn stream_on_descriptor(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    files::recheck_appending(request.descriptor());
    if returned != 0 && read_mode(request.argument(1), true).1 {
        note_mapping(&call, &File::find(thread, request.descriptor()));
    }
    call.leave();
    returned
}

/// glibc will map the file and seek in it by calls of its own.
fn note_mapping(call: &TimedCall, file: &File) {
    file.share();
    call.record(file, &Event { offset: 0, ..Event::new(Op::Map) });
}

/// The flags that the mode at `address` stands for, and whether it has the file mapped.
#[inline(never)]
fn read_mode(address: usize, was_read: bool) -> (i32, bool) {
    let (mut reader, mut flags, mut asks_for_mapping) = (Reader::trusting_if(was_read), 0, false);
    // glibc reads no further than this, so there may be no zero byte after it.
    for place in 0..7 {
        match reader.byte(address.wrapping_add(place)).unwrap_or(0) {
            0 | b',' => break,
            b'w' => flags |= libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
            b'a' => flags |= libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND,
            b'+' => flags = flags & !libc::O_ACCMODE | libc::O_RDWR,
            b'x' => flags |= libc::O_EXCL,
            b'e' => flags |= libc::O_CLOEXEC,
            b'm' => asks_for_mapping = true,
            _ => {}
        }
    }
    (flags, asks_for_mapping && flags & libc::O_ACCMODE == libc::O_RDONLY)
}

#[inline(never)]
fn finish(call: &TimedCall, path: (i32, usize), flags: i32, result: i64) -> File {
    finish_inline(call, path, flags, result)
}

#[inline(always)]
fn finish_inline(call: &TimedCall, (directory, path): (i32, usize), flags: i32, result: i64) -> File {
    let path = Reader::trusting_if(result >= 0).string(path);
    let file = match path {
        _ if result >= 0 => {
            let opening = path.and_then(|path| opening(call, directory, path, flags));
            File::opened(call.thread, result as i32, flags, opening.as_ref())
        }
        Some(path) => names::of_path(call.thread, directory, path).into(),
        None => File::NONE,
    };
    call.finish(&file, &Event { size: flags as u32 as u64, result, aux: result.max(0) as u64, ..Event::new(Op::Open) });
    if result >= 0 {
        writers::opened(call.thread, &file, flags);
    }
    file
}

/// `None` if the path does not lead to the file: a temporary one has none, and those under `/proc` come and go.
#[inline(always)]
fn opening<'a>(call: &TimedCall, directory: i32, path: &'a CStr, flags: i32) -> Option<Opening<'a>> {
    // DMTCP opens `/proc/self/pagemap` for each area that it saves, while nothing else runs.
    let is_fleeting = path.to_bytes().starts_with(b"/proc/") && !checkpoint::is_under_way();
    if flags & libc::O_TMPFILE == libc::O_TMPFILE || is_fleeting {
        return None;
    }
    let is_from_directory = directory != libc::AT_FDCWD && !path.to_bytes().starts_with(b"/");
    let seed =
        if is_from_directory { Some(File::find(call.thread, directory).key).filter(|&key| key != 0)? } else { 0 };
    Some(Opening { directory, path, seed, flags, time: call.end() })
}

pub extern "C" fn pipe(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    let result = int_outcome(returned);
    match Reader::trusting_if(result == 0).word(request.argument(0)).filter(|_| result == 0) {
        Some(ends) => {
            let (reading, writing) = (ends as i32, (ends >> 32) as i32);
            let [file, _] = [reading, writing].map(|fd| File::opened_bare(thread, fd));
            call.finish(&file, &request.event(writing, reading.into()));
        }
        None => call.finish(&File::NONE, &request.event(0, result)),
    }
    returned
}
