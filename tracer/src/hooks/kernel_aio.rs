//! Kernel aio, through libaio or `syscall`.

use ckptrace_shared::event::{NO_OFFSET, Op, unseen};

use super::pool::{self, Family, rows};
use super::request::{Request, form, outcome};
use super::transfer::total_length;
use crate::files::File;
use crate::files::queues::{self, Completions, Queue, Submitted};
use crate::os::clock;
use crate::os::foreign::Reader;
use crate::process;
use crate::recorder::Thread;

pub static FAMILY: Family = Family {
    sign: c"io_setup",
    adopt: |_, _| true,
    rows: rows! {
        set_up, Unseen, 0 => io_setup io_queue_init;
        submit, Unseen, 0 => io_submit;
        wait, Unseen, 0 => io_getevents io_pgetevents;
        destroy, Unseen, 0 => io_destroy io_queue_release;
    },
};

/// The kernel's `struct iocb`.
#[repr(C)]
struct ControlBlock {
    data: u64,
    _key: u32,
    flags: i32,
    opcode: u16,
    fd: i32,
    buffer: usize,
    size: u64,
    offset: u64,
}

fn adopt(thread: &Thread, context: usize) {
    queues::adopt(thread, context, unseen::KERNEL_AIO, Completions::of_context(context).map(|ring| (ring, 0)));
}

pub extern "C" fn set_up(request: &Request) -> isize {
    let returned = request.forward();
    if let Some(thread) = process::enter().filter(|_| returned as i32 >= 0) {
        let context = Reader::wary().word(request.argument(1)).unwrap_or(0);
        queues::forget(thread, context);
        adopt(thread, context);
    }
    returned
}

pub extern "C" fn submit(request: &Request) -> isize {
    let Some(thread) = process::enter().filter(|_| !pool::is_within_library()) else { return request.forward() };
    let ([context, count, ..], mut noted) = (request.arguments, 0);
    let note_all = &mut |queue: &mut Queue| {
        let (start, count) = (clock::ticks(), (count as isize).clamp(0, queue.capacity() as isize) as usize);
        noted = for_each_block(request, 0..count, &mut |tag, block| {
            queue.submit(thread, &describe(thread, block, Submitted::other(tag, start)));
        });
    };
    // The context may be older than this stream.
    let is_followed = queues::catch_up(thread, context, note_all)
        || Completions::of_context(context).is_some() && {
            adopt(thread, context);
            queues::catch_up(thread, context, note_all)
        };
    let returned = pool::forward_alone(request);
    let result = if request.slot.has(form::RAW) { outcome(returned) } else { (returned as i32).into() };
    if !is_followed && result > 0 {
        adopt(thread, 0);
    }
    // An error is that of the first request.
    let mut error = Some(result).filter(|&error| error < 0 && error != -i64::from(libc::EAGAIN));
    queues::catch_up(thread, context, &mut |queue| {
        for_each_block(request, result.max(0) as usize..noted, &mut |tag, _| queue.withdraw(thread, tag, error.take()));
    });
    returned
}

/// Visits the blocks at these places of its list with their tags, until one cannot be read.
/// Returns the place after them.
#[inline(never)]
fn for_each_block(
    request: &Request,
    places: core::ops::Range<usize>,
    visit: &mut dyn FnMut(u64, &ControlBlock),
) -> usize {
    let (list, mut of_list, mut of_blocks) = (request.argument(2), Reader::beside(request), Reader::beside(request));
    for place in places.clone() {
        let is_whole = |&address: &usize| {
            of_blocks.byte(address).and(of_blocks.byte(address.wrapping_add(size_of::<ControlBlock>() - 1))).is_some()
        };
        let Some(address) = of_list.word(list.wrapping_add(8 * place)).filter(is_whole) else { return place };
        // SAFETY: both of its ends were just found readable.
        let block = unsafe { (address as *const ControlBlock).read_unaligned() };
        visit(Completions::aio_tag(address, block.data), &block);
    }
    places.end
}

fn describe(thread: &Thread, block: &ControlBlock, other: Submitted) -> Submitted {
    let vectors = || total_length(block.buffer, block.size as i32, 0);
    let offset = if block.flags & libc::RWF_APPEND == 0 { block.offset } else { NO_OFFSET };
    let (op, offset, size) = match block.opcode {
        0 => (Op::KernelAioRead, block.offset, block.size),
        1 => (Op::KernelAioWrite, offset, block.size),
        2 => (Op::Fsync, NO_OFFSET, 0),
        3 => (Op::Fdatasync, NO_OFFSET, 0),
        7 => (Op::KernelAioRead, block.offset, vectors()),
        8 => (Op::KernelAioWrite, offset, vectors()),
        _ => return other,
    };
    other.on((File::find(thread, block.fd), block.fd), op, offset, size)
}

pub extern "C" fn wait(request: &Request) -> isize {
    let returned = request.forward_inline();
    if queues::has_pending(request.argument(0)) {
        process::enter().inspect(|thread| _ = queues::catch_up(thread, request.argument(0), &mut |_| {}));
    }
    returned
}

pub extern "C" fn destroy(request: &Request) -> isize {
    process::enter().inspect(|thread| queues::forget(thread, request.argument(0)));
    request.forward()
}
