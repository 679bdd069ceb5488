//! Calls on an open descriptor that move no data.

use core::mem::ManuallyDrop;

use ckptrace_shared::event::{Event, Op, unseen};

use super::libraries::mark_unseen;
use super::request::{Request, Slot, form, int_outcome, outcome};
use super::{journal, writers};
use crate::files::stdio::StdioRequests;
use crate::files::{self, File, queues};
use crate::process::{self, checkpoint, images};
use crate::recorder::LIVE;

/// `posix_fallocate`, which returns its error and takes no mode.
pub const PORTABLE: u8 = form::FIRST_CHOICE;
/// `closefrom`, which has no last descriptor and cannot fail.
pub const TO_THE_END: u8 = form::FIRST_CHOICE;

pub extern "C" fn close(request: &Request) -> isize {
    let [a, b, c, d, e, _] = request.arguments;
    close_directly(a, b, c, d, e, request.slot)
}

/// [`close`], for a stub that builds no request.
#[inline(never)]
pub extern "C" fn close_directly(a: usize, b: usize, c: usize, d: usize, e: usize, slot: &Slot) -> isize {
    let request = &Request { slot, arguments: [a, b, c, d, e, 0] };
    let image = if checkpoint::is_under_way() { images::keep_through_close(request.descriptor()) } else { None };
    // No frame may have a destructor while the program's call is made.
    let image = ManuallyDrop::new(image);
    let returned = record_close(request);
    match ManuallyDrop::into_inner(image) {
        Some(image) if returned as i32 != 0 && images::absorb_failure(image.0) => 0,
        _ => returned,
    }
}

#[inline(always)]
fn record_close(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    queues::catch_up_with_all(thread);
    let fd = request.descriptor();
    if request.slot.has(form::STREAM) {
        StdioRequests::current().closes.update(|closes| closes.wrapping_add(1));
    }
    let Some(file) = File::closing(thread, fd) else { return request.forward() };
    writers::closing(thread, &file, fd);
    let (call, returned) = request.timed_inline(thread, false);
    call.finish(&file, &request.event(fd, int_outcome(returned)));
    returned
}

pub extern "C" fn close_range(request: &Request) -> isize {
    let Some(thread) = process::enter().filter(|thread| !thread.in_vfork_child.get()) else { return request.forward() };
    let [first, last, flags] = [0, 1, 2].map(|index| request.argument(index) as u32);
    let (call, returned) = request.timed(thread);
    let closed = match request.slot.has(TO_THE_END) {
        true => Some((first as i32).max(0) as u32..=u32::MAX),
        false => (returned as i32 == 0 && flags & libc::CLOSE_RANGE_CLOEXEC == 0).then_some(first..=last),
    };
    closed.inspect(|range| files::forget_closed(range, &|fd, file| call.record(file, &request.event(fd, 0))));
    call.leave();
    returned
}

pub extern "C" fn close_directory(request: &Request) -> isize {
    if let Some(thread) = process::enter().filter(|_| request.argument(0) != 0) {
        // SAFETY: `closedir` is about to read the same field.
        files::forget(thread, unsafe { libc::dirfd(request.argument(0) as *mut libc::DIR) });
    }
    request.forward()
}

pub extern "C" fn duplicate(request: &Request) -> isize {
    let Some(thread) = process::enter().filter(|thread| !thread.in_vfork_child.get()) else { return request.forward() };
    let old = request.descriptor();
    let file = File::find(thread, old);
    let (call, returned) = request.timed(thread);
    let result = int_outcome(returned);
    if result >= 0 && result != old.into() {
        files::duplicate(old, result as i32);
    }
    call.finish(&file, &request.event(old, result));
    returned
}

pub extern "C" fn fcntl(request: &Request) -> isize {
    match request.argument(1) as i32 {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => duplicate(request),
        libc::F_SETFL => change_flags(request),
        _ => request.forward(),
    }
}

/// A call that may turn `O_APPEND` on or off.
fn change_flags(request: &Request) -> isize {
    let stops_appending = request.argument(2) as i32 & libc::O_APPEND == 0;
    let _guard = journal::before_more_than_appending(request.argument(0) as i32, stops_appending);
    let returned = request.forward();
    files::recheck_appending(request.argument(0) as i32);
    returned
}

/// A call in which glibc replaces descriptors by itself.
pub extern "C" fn replace_some(request: &Request) -> isize {
    let returned = request.forward();
    LIVE.doubt_files();
    returned
}

/// `pidfd_getfd`, whose descriptor shares its position with another process's, or with one of ours.
pub extern "C" fn take_over(request: &Request) -> isize {
    let returned = request.forward();
    if let Some(thread) = process::enter().filter(|_| returned as i32 >= 0) {
        files::forget(thread, returned as i32);
        files::share_all();
    }
    returned
}

pub extern "C" fn seek(request: &Request) -> isize {
    request.on_descriptor(&|file, fd, returned| {
        if returned == -1 {
            return request.event(fd, outcome(returned));
        }
        file.set_position(returned as u64);
        Event { offset: returned as u64, ..request.event(fd, 0) }
    })
}

/// A call of which only the result is recorded.
pub extern "C" fn plain(request: &Request) -> isize {
    if request.slot.op != Op::Stat {
        process::enter().inspect(|thread| queues::catch_up_with_all(thread));
    }
    request.on_descriptor(&|_, fd, returned| request.event(fd, int_outcome(returned)))
}

pub extern "C" fn sync(request: &Request) -> isize {
    if images::is_synced_later(request.descriptor()) {
        return 0;
    }
    let returned = plain(request);
    if returned as i32 != 0 && images::absorb_failure(request.descriptor()) { 0 } else { returned }
}

pub extern "C" fn truncate(request: &Request) -> isize {
    let size = request.argument(1) as u64;
    request.on_descriptor(&|_, fd, returned| Event { size, ..request.event(fd, int_outcome(returned)) })
}

pub extern "C" fn allocate(request: &Request) -> isize {
    let is_portable = request.slot.has(PORTABLE);
    let [offset, size] = [1, 2].map(|index| request.argument(index + usize::from(!is_portable)) as u64);
    request.on_descriptor(&|_, fd, returned| {
        let result = if is_portable { -i64::from(returned as i32) } else { int_outcome(returned) };
        Event { offset, size, ..request.event(fd, result) }
    })
}

pub extern "C" fn sync_everything(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (call, returned) = request.timed(thread);
    call.finish(&File::NONE, &request.event(0, 0));
    returned
}

pub extern "C" fn ioctl(request: &Request) -> isize {
    let returned = request.forward();
    let clones = [libc::FICLONE, libc::FICLONERANGE].contains(&(request.argument(1) as u32).into());
    if clones && returned as i32 == 0 {
        mark_unseen(unseen::CLONE);
    }
    returned
}
