//! Calls that name a file and do not open it.

use core::ffi::CStr;

use ckptrace_shared::event::Event;

use super::journal;
use super::request::{Request, form, int_outcome};
use crate::files::{self, File, names};
use crate::os::foreign::Reader;
use crate::process::{self, checkpoint};
use crate::recorder::call::Subject;
use crate::recorder::{Thread, flush_now};

/// `renameat2`.
pub const WITH_FLAGS: u8 = form::FIRST_CHOICE;

#[inline(never)]
fn entry(thread: &Thread, (directory, path): (i32, usize), result: i64) -> File {
    Reader::trusting_if(result >= 0)
        .string(path)
        .map_or(File::NONE, |path| names::of_entry(thread, directory, path).into())
}

pub extern "C" fn stat(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    let ((directory, path), result) = (request.path(), int_outcome(returned));
    match Reader::trusting_if(result >= 0).string(path).filter(|path| !CStr::is_empty(path)) {
        Some(path) => call.finish(&File::from(names::of_path(thread, directory, path)), &request.event(0, result)),
        None if directory >= 0 => call.finish(&File::find(thread, directory), &request.event(directory, result)),
        None => call.finish(&File::NONE, &request.event(0, result)),
    }
    returned
}

pub extern "C" fn truncate(request: &Request) -> isize {
    let _guard = journal::before_open(request.path(), || libc::O_WRONLY);
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    let event = Event { size: request.argument(1) as u64, ..request.event(0, int_outcome(returned)) };
    call.finish(&entry(thread, request.path(), event.result), &event);
    returned
}

pub extern "C" fn unlink(request: &Request) -> isize {
    let _guard = journal::before_removing(request);
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    files::paths_changed();
    let result = int_outcome(returned);
    call.finish(&entry(thread, request.path(), result), &request.event(0, result));
    returned
}

pub extern "C" fn rename(request: &Request) -> isize {
    let [_, second, third, fourth, flags, _] = request.arguments;
    let new_path = if request.slot.has(form::AT) { (third as i32, fourth) } else { (libc::AT_FDCWD, second) };
    let flags = if request.slot.has(WITH_FLAGS) { flags as u32 } else { 0 };
    let _guard = journal::before_renaming(request.path(), new_path, flags);
    let Some(thread) = process::enter() else { return request.forward() };
    // Whoever sees an image's final name may kill the job at once, and its shared memory may go with it.
    if checkpoint::is_under_way() {
        flush_now();
    }
    let (call, returned) = request.timed(thread);
    files::paths_changed();
    let result = int_outcome(returned);
    let [old, new] = [request.path(), new_path].map(|path| entry(thread, path, result));
    let exchanged = flags & libc::RENAME_EXCHANGE != 0;
    call.finish(&old, &Event { size: exchanged.into(), aux: new.key, ..request.event(0, result) });
    if new.is_vital() {
        flush_now();
    }
    returned
}

/// A call after which a path may mean another file.
pub extern "C" fn change_meaning(request: &Request) -> isize {
    let returned = request.forward();
    files::paths_changed();
    returned
}
