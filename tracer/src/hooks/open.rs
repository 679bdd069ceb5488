//! Calls that give a file a descriptor.

use core::ffi::CStr;

use ckptrace_shared::event::{Event, Op};

use super::request::{Request, form};
use super::stdio::Stream;
use crate::call::{self, Call, int_outcome, outcome};
use crate::files::File;
use crate::foreign::Reader;
use crate::recent::Opening;
use crate::{descriptors, dmtcp, names, sys};

/// `creat`, whose flags are fixed.
pub const CREATES: u8 = form::FIRST_CHOICE;
/// `freopen`, whose stream is the third argument.
pub const REOPENS: u8 = form::FIRST_CHOICE;
/// `tmpfile`, which has neither path nor mode.
pub const TEMPORARY: u8 = form::SECOND_CHOICE;

pub extern "C" fn by_path(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    let flags = match request.slot.has(CREATES) {
        true => libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        false => request.indexed(1 + usize::from(request.slot.has(form::AT))) as i32,
    };
    finish(&call, request.path(), flags, int_outcome(returned));
    returned
}

/// `mkstemp` and the like, where only the kernel knows the name and the flags.
pub extern "C" fn unnamed(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    finish(&call, (libc::AT_FDCWD, 0), sys::status_flags(returned as i32), int_outcome(returned));
    returned
}

pub extern "C" fn stream(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let [path, mode, reopened, ..] = request.arguments;
    let reopened = request.slot.has(REOPENS).then(|| Stream(reopened).descriptor()).flatten();
    let (call, returned) = request.timed(thread);
    // glibc has closed or replaced it by calls of its own.
    reopened.filter(|_| !thread.borrowed.get()).inspect(|&fd| descriptors::forget(fd));
    let result = outcome(Stream(returned as usize).descriptor().unwrap_or(-1) as isize);
    if request.slot.has(TEMPORARY) {
        finish(&call, (libc::AT_FDCWD, 0), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, result);
    } else {
        let flags = flags_of_mode(Reader::after(result).string(mode).map_or(&[], CStr::to_bytes));
        finish(&call, (libc::AT_FDCWD, path), flags, result);
    }
    returned
}

fn flags_of_mode(mode: &[u8]) -> i32 {
    mode.iter().take_while(|&&letter| letter != b',').fold(0, |flags, letter| match letter {
        b'w' => flags | libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC,
        b'a' => flags | libc::O_WRONLY | libc::O_CREAT | libc::O_APPEND,
        b'+' => flags & !libc::O_ACCMODE | libc::O_RDWR,
        b'x' => flags | libc::O_EXCL,
        b'e' => flags | libc::O_CLOEXEC,
        _ => flags,
    })
}

fn finish(call: &Call, (directory, path): (i32, usize), flags: i32, result: i64) {
    let path = Reader::after(result).string(path);
    let file = match path {
        _ if result >= 0 => {
            let opening = path.and_then(|path| opening(call, directory, path, flags));
            File::opened(call.thread, result as i32, flags, opening.as_ref())
        }
        Some(path) => names::of_path(call.thread, directory, path),
        None => File::NONE,
    };
    call.finish(&file, &Event { size: flags as u32 as u64, result, aux: result.max(0) as u64, ..Event::new(Op::Open) });
}

/// `None` if the path does not lead to the file: a temporary one has none, and those under `/proc` come and go.
fn opening<'a>(call: &Call, directory: i32, path: &'a CStr, flags: i32) -> Option<Opening<'a>> {
    // DMTCP opens `/proc/self/pagemap` for each area that it saves, while nothing else runs.
    let is_fleeting = path.to_bytes().starts_with(b"/proc/") && !dmtcp::is_checkpointing();
    if flags & libc::O_TMPFILE == libc::O_TMPFILE || is_fleeting {
        return None;
    }
    let is_from_directory = directory != libc::AT_FDCWD && !path.to_bytes().starts_with(b"/");
    let seed =
        if is_from_directory { Some(File::find(call.thread, directory).key).filter(|&key| key != 0)? } else { 0 };
    Some(Opening { directory, path, seed, is_exclusive: flags & libc::O_EXCL != 0, time: call.end() })
}

pub extern "C" fn pipe(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    let result = int_outcome(returned);
    match Reader::after(result).word(request.argument(0)).filter(|_| result == 0) {
        Some(ends) => {
            let (reading, writing) = (ends as i32, (ends >> 32) as i32);
            let [file, _] = [reading, writing].map(|fd| File::opened(thread, fd, 0, None));
            call.finish(&file, &request.event(writing, reading.into()));
        }
        None => call.finish(&File::NONE, &request.event(0, result)),
    }
    returned
}
