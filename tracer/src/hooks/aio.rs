//! POSIX aio. glibc's threads make the requests unseen, so each is recorded when the program learns of its end.

use core::sync::atomic::{Ordering::Acquire, fence};

use ckptrace_shared::event::{Event, Op};

use super::request::{Request, form, int_outcome};
use crate::files::{File, aio};
use crate::os::foreign::Reader;
use crate::os::{Errno, file, symbols};
use crate::process;
use crate::recorder::Thread;

/// `lio_listio`, and not `aio_suspend`.
pub const SUBMITS: u8 = form::FIRST_CHOICE;

/// glibc's `struct aiocb`.
#[repr(C)]
struct ControlBlock {
    fd: i32,
    opcode: i32,
    _priority_and_buffer: [usize; 2],
    size: u64,
    _signal_and_queue: [usize; 10],
    error: i32,
    returned: i64,
    offset: u64,
}

#[inline(never)]
fn control_block(address: usize) -> Option<ControlBlock> {
    // SAFETY: the program has handed glibc the same block, which its threads may be writing to.
    (address != 0).then(|| unsafe { (address as *const ControlBlock).read_volatile() })
}

/// Before glibc 2.34 its threads' code is in a library of its own, some of whose calls reach our hooks: `read` and
/// `write`, where a file has no offsets, and `pread` if the C library has no private name for that.
fn is_seen_in_its_thread(fd: i32, op: Op) -> bool {
    let lacks = |name| symbols::in_c_library(name).is_none();
    lacks(c"aio_read")
        && (op == Op::AioRead && lacks(c"__libc_pread") || file::seek(fd, libc::SEEK_CUR) == Err(Errno(libc::ESPIPE)))
}

/// Comes before the call, since a callback may see the request end before that returns.
#[inline(never)]
fn note(thread: &Thread, address: usize, op: Op) {
    let Some(block) = control_block(address) else { return };
    if is_seen_in_its_thread(block.fd, op) {
        return;
    }
    let file = File::find(thread, block.fd);
    let offset = file.place_of_later(op, block.offset);
    aio::begin(thread, address, &file, Event { offset, size: block.size, aux: block.fd as u64, ..Event::new(op) });
}

#[inline(never)]
fn record_if_ended(thread: &Thread, address: usize) {
    if control_block(address).is_none_or(|block| block.error == libc::EINPROGRESS) {
        return;
    }
    // Acquire: glibc's thread stores the result and then the error, so a result that is read first can be stale.
    fence(Acquire);
    if let Some(block) = control_block(address) {
        aio::end(thread, address, if block.error == 0 { block.returned } else { -i64::from(block.error) });
    }
}

pub extern "C" fn submit(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    note(thread, request.argument(0), request.slot.op);
    let returned = request.forward();
    if returned as i32 != 0 {
        aio::end(thread, request.argument(0), int_outcome(returned));
    }
    returned
}

/// `aio_error` and `aio_return`.
pub extern "C" fn ask(request: &Request) -> isize {
    let returned = request.forward();
    process::enter().inspect(|thread| record_if_ended(thread, request.argument(0)));
    returned
}

/// `lio_listio` and `aio_suspend`. The slot's index is that of the list, which its length follows.
pub extern "C" fn list(request: &Request) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    let (list, count) = (request.indexed(0), (request.indexed(1) as i32).max(0) as usize);
    let blocks = || {
        let mut reader = Reader::wary();
        (0..count).map_while(move |index| reader.word(list.wrapping_add(8 * index)))
    };
    let (submits, mode) = (request.slot.has(SUBMITS), request.argument(0) as i32);
    for address in blocks().filter(|_| submits && matches!(mode, libc::LIO_WAIT | libc::LIO_NOWAIT)) {
        match control_block(address).map(|block| block.opcode) {
            Some(libc::LIO_WRITE) => note(thread, address, Op::AioWrite),
            Some(libc::LIO_READ) => note(thread, address, Op::AioRead),
            _ => {}
        }
    }
    let returned = request.forward();
    // Without a wait, a callback may already have freed the blocks.
    if !submits || mode == libc::LIO_WAIT {
        blocks().for_each(|address| record_if_ended(thread, address));
    }
    returned
}
