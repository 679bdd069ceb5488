//! POSIX aio. glibc's threads make the requests unseen, so each is recorded when the program learns of its end.

use core::cell::Cell;
use core::sync::atomic::{Ordering::Acquire, fence};

use ckptrace_shared::event::{Event, Op};

use super::request::{Request, form};
use crate::call::{self, int_outcome};
use crate::files::File;
use crate::foreign::Reader;
use crate::live::{Address, LazyTable};
use crate::record::{self, Terms};
use crate::thread::Thread;
use crate::{clock, ring};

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

struct Pending {
    /// The address of the control block, or 0. Whoever changes it from or to 0 owns the other fields.
    block: Address,
    submitted: Cell<(File, Event, u32)>,
}

const PROBES: usize = 64;
static PENDING: LazyTable<Pending, 4096> = LazyTable::new();

fn places(table: &[Pending], block: usize) -> impl Iterator<Item = &Pending> {
    let first = block.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (first..first + PROBES).filter_map(|index| table.get(index.checked_rem(table.len())?))
}

fn control_block(address: usize) -> Option<ControlBlock> {
    // SAFETY: the program has handed glibc the same block, which its threads may be writing to.
    (address != 0).then(|| unsafe { (address as *const ControlBlock).read_volatile() })
}

fn take(block: usize) -> Option<(File, Event, u32)> {
    let pending = places(PENDING.existing(), block).find(|pending| pending.block.get() == block)?;
    let submitted = pending.submitted.get();
    pending.block.hand_over(block, 0).then_some(submitted)
}

/// Comes before the call, since a callback may see the request end before that returns.
fn note(thread: &Thread, address: usize, op: Op) {
    let Some(block) = control_block(address) else { return };
    let file = File::find(thread, block.fd);
    let event = Event { file: file.key, size: block.size, aux: block.fd as u64, ..Event::new(op) };
    let event = Event { offset: file.place_of_later(op, block.offset), start: clock::ticks(), ..event };
    // An earlier request in this block was never asked about, and its result is gone.
    ring::count_lost(take(address).is_some().into());
    if file.admits_event() {
        // SAFETY: zeros are a valid `Pending`.
        match places(unsafe { PENDING.get() }, address).find(|pending| pending.block.hand_over(0, address)) {
            Some(pending) => pending.submitted.set((file, event, thread.era.get())),
            None => ring::count_lost(1),
        }
    }
}

fn record_end(thread: &Thread, address: usize, result: i64) {
    if let Some((file, event, era)) = take(address) {
        let duration = clock::ticks().saturating_sub(event.start);
        record::event(thread, Terms { era, vital: file.is_vital() }, &Event { result, duration, ..event });
    }
}

fn record_if_ended(thread: &Thread, address: usize) {
    if control_block(address).is_none_or(|block| block.error == libc::EINPROGRESS) {
        return;
    }
    // Acquire: glibc's thread stores the result and then the error, so a result that is read first can be stale.
    fence(Acquire);
    if let Some(block) = control_block(address) {
        record_end(thread, address, if block.error == 0 { block.returned } else { -i64::from(block.error) });
    }
}

pub extern "C" fn submit(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
    note(thread, request.argument(0), request.slot.op);
    let returned = request.forward();
    if returned as i32 != 0 {
        record_end(thread, request.argument(0), int_outcome(returned));
    }
    returned
}

/// `aio_error` and `aio_return`.
pub extern "C" fn ask(request: &Request) -> isize {
    let returned = request.forward();
    call::enter().inspect(|thread| record_if_ended(thread, request.argument(0)));
    returned
}

/// `lio_listio` and `aio_suspend`. The slot's index is that of the list, which its length follows.
pub extern "C" fn list(request: &Request) -> isize {
    let Some(thread) = call::enter() else { return request.forward() };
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

fn drain() -> u64 {
    let is_taken = |pending: &&Pending| pending.block.get() != 0 && pending.block.hand_over(pending.block.get(), 0);
    PENDING.existing().iter().filter(is_taken).count() as u64
}

pub fn forget_parents_requests() {
    drain();
}

pub fn count_unfinished_requests() {
    ring::count_lost(drain());
}

/// A call that sets up I/O which no hook follows. The slot's index says which kind.
pub extern "C" fn unseen(request: &Request) -> usize {
    mark_unseen(request.slot.index() as u64);
    request.slot.next()
}

pub fn mark_unseen(way: u64) {
    call::enter().inspect(|thread| record::mark(thread, Op::Unseen, 0, way));
}
