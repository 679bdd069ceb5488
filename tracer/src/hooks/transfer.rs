//! Reads and writes.

use ckptrace_shared::event::{Direction, Event, Op};

use super::request::{self, Request, Slot, form, outcome};
use crate::files::File;
use crate::os::arch;
use crate::os::foreign::Reader;
use crate::process::{self, images};
use crate::recorder::count_unrecorded;

/// The flags of `preadv2` and `pwritev2` are the fifth argument, or the sixth of the system call.
pub const WITH_FLAGS: u8 = form::FIRST_CHOICE;
/// `splice`, which the kernel leaves out of its counters.
pub const UNCOUNTED: u8 = form::FIRST_CHOICE;

#[inline(always)]
fn directly(arguments: [usize; 5], slot: &Slot, place: impl FnOnce(&File, i32, i64) -> u64) -> isize {
    arch::start_on_a_cache_line();
    let ([fd, buffer, size, d, e], function) = (arguments, slot.function());
    // SAFETY: these are the program's own arguments.
    let forward = || unsafe { function(fd, buffer, size, d, e) };
    let fd = fd as i32;
    request::directly(fd, slot, matches!(slot.op, Op::Write | Op::Pwrite), forward, |file, returned| {
        let result = outcome(returned);
        Event { offset: place(file, fd, result), size: size as u64, result, aux: fd as u64, ..Event::new(slot.op) }
    })
}

pub extern "C" fn at_position(fd: usize, buffer: usize, size: usize, d: usize, e: usize, slot: &Slot) -> isize {
    match directly([fd, buffer, size, d, e], slot, File::advance) {
        ..0 if slot.op == Op::Write && images::absorb_failure(fd as i32) => size as isize,
        returned => returned,
    }
}

pub extern "C" fn at_offset(fd: usize, buffer: usize, size: usize, offset: usize, e: usize, slot: &Slot) -> isize {
    directly([fd, buffer, size, offset, e], slot, |file, fd, result| place_of(slot.op, file, fd, offset as u64, result))
}

#[inline(always)]
fn place_of(op: Op, file: &File, fd: i32, offset: u64, result: i64) -> u64 {
    if matches!(op, Op::Pwrite | Op::Pwritev) { file.place_of_write(fd, offset, result) } else { offset }
}

/// Any form of read or write.
pub extern "C" fn general(request: &Request) -> isize {
    let ([_, buffer, count, offset, ..], op) = (request.arguments, request.slot.op);
    request.on_descriptor(&|file, fd, returned| {
        // The function that writes for stdio returns how much it wrote, even if it failed.
        let has_failed = request.slot.has(form::STREAM) && op == Op::Write && returned == 0 && count > 0;
        let result = outcome(if has_failed { -1 } else { returned });
        let is_vectored = matches!(op, Op::Writev | Op::Readv | Op::Pwritev | Op::Preadv);
        let size = if is_vectored { total_length(buffer, count as i32, result) } else { count as u64 };
        let has_flags = request.slot.has(WITH_FLAGS);
        let flags = if has_flags { request.argument(4 + usize::from(request.slot.has(form::RAW))) as i32 } else { 0 };
        let appends = flags & libc::RWF_APPEND != 0 && op.direction() == Some(Direction::Write);
        let file = if appends { file.appending() } else { *file };
        let is_positioned =
            matches!(op, Op::Write | Op::Read | Op::Writev | Op::Readv) || (has_flags && offset == usize::MAX);
        let offset =
            if is_positioned { file.advance(fd, result) } else { place_of(op, &file, fd, offset as u64, result) };
        Event { offset, size, ..request.event(fd, result) }
    })
}

#[inline(never)]
pub fn total_length(vectors: usize, count: i32, result: i64) -> u64 {
    let mut reader = Reader::trusting_if(result > 0);
    let count = if (0..=libc::UIO_MAXIOV).contains(&count) { count as usize } else { 0 };
    let lengths = (0..count).map_while(|index| reader.word(vectors.wrapping_add(16 * index + 8)));
    lengths.fold(0, |total, length| total.saturating_add(length as u64))
}

/// `eventfd_read` and `eventfd_write`, whose 8 bytes the kernel counts like any others.
pub extern "C" fn event_counter(request: &Request) -> isize {
    let returned = request.forward();
    if let Some(thread) = process::enter().filter(|_| returned as i32 == 0) {
        request::note_ignored(thread, request.slot, 8);
    }
    returned
}

pub extern "C" fn sendfile(request: &Request) -> isize {
    let [to, from, from_offset, size, ..] = request.arguments;
    copy(request, [(from, from_offset), (to, 0)], size)
}

/// `copy_file_range` and `splice`.
pub extern "C" fn copy_range(request: &Request) -> isize {
    let [from, from_offset, to, to_offset, size, _] = request.arguments;
    copy(request, [(from, from_offset), (to, to_offset)], size)
}

/// Each end is a descriptor and the address of its offset, which is 0 if the position is used.
fn copy(request: &Request, ends: [(usize, usize); 2], size: usize) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let files = ends.map(|(fd, _)| File::find(thread, fd as i32));
    let (call, returned) = request.timed_on(thread, files[1].keeps_data());
    let result = outcome(returned);
    for ((file, (fd, offset_address)), op) in files.iter().zip(ends).zip([Op::CopyRead, Op::CopyWrite]) {
        let offset = match Reader::trusting_if(result > 0).word(offset_address) {
            Some(after) => (after as u64).wrapping_sub(result.max(0) as u64),
            None => file.advance(fd as i32, result),
        };
        call.record(file, &Event { op, offset, size: size as u64, ..request.event(fd as i32, result) });
        if let Some(direction) = op.direction().filter(|_| result > 0) {
            let (is_counted, is_recorded) = (!request.slot.has(UNCOUNTED), !file.is_ignored());
            count_unrecorded(thread, direction, returned * (isize::from(is_counted) - isize::from(is_recorded)));
        }
    }
    call.leave();
    returned
}
