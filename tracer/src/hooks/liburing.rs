//! io_uring, through liburing 2. The functions that fill a request and take a completion are inlined in the program, so
//! the hooks look at both rings whenever it calls one that is not.

use ckptrace_shared::event::{NO_OFFSET, Op, unseen};

use super::libraries::mark_unseen;
use super::pool::{self, Family, GROUPS, rows};
use super::request::{Request, form};
use super::transfer::total_length;
use crate::files::queues::{self, Completions, Queue, Submitted};
use crate::files::{self, File};
use crate::os::cells::Flag;
use crate::os::clock;
use crate::os::foreign::Reader;
use crate::process;
use crate::recorder::Thread;

const SUBMITS: u8 = form::FIRST_CHOICE;
/// The call has tags before its count.
const TAGGED: u8 = form::FIRST_CHOICE;

pub static FAMILY: Family = Family {
    sign: c"io_uring_queue_init",
    adopt: |group, symbols| {
        IS_KNOWN[group % GROUPS].set(symbols.definition(c"__io_uring_sqring_wait").is_some());
        true
    },
    rows: rows! {
        set_up, Unseen, 0 => io_uring_queue_init io_uring_queue_init_params io_uring_queue_init_mem;
        set_up_by_hand, Unseen, 0 => io_uring_setup;
        enter, Unseen, SUBMITS =>
            io_uring_submit io_uring_submit_and_wait io_uring_submit_and_get_events io_uring_submit_and_wait_timeout
            io_uring_submit_and_wait_min_timeout io_uring_submit_and_wait_reg;
        enter, Unseen, 0 =>
            __io_uring_get_cqe io_uring_wait_cqes io_uring_wait_cqes_min_timeout io_uring_wait_cqe_timeout
            io_uring_peek_batch_cqe io_uring_get_events;
        register, Unseen, 1 => io_uring_register_files;
        register, Unseen, 1 | TAGGED => io_uring_register_files_tags;
        register, Unseen, 2 => io_uring_register_files_update;
        register, Unseen, 2 | TAGGED => io_uring_register_files_update_tag;
        unregister, Unseen, 0 => io_uring_unregister_files;
        unmap, Unseen, 0 => io_uring_queue_exit io_uring_resize_rings;
    },
};

/// The copy has the [`Ring`] of version 2.
static IS_KNOWN: [Flag; GROUPS] = [const { Flag::new() }; _];

/// liburing's `struct io_uring`.
#[repr(C)]
struct Ring {
    _kernels_cursors: [usize; 2],
    request_mask: *const u32,
    _other_words: [usize; 4],
    requests: usize,
    /// How many requests were handed to the kernel, and how many were filled.
    submitted: u32,
    filled: u32,
    _mapping_and_head: [usize; 5],
    completion_tail: usize,
    completion_mask: *const u32,
    _more_words: [usize; 3],
    completions: usize,
    _second_mapping: [usize; 4],
    flags: u32,
}

const _: () = assert!(core::mem::offset_of!(Ring, flags) == 192);

const LONG_REQUESTS: u32 = 1 << 10;
const LONG_COMPLETIONS: u32 = 1 << 11;
/// The flags of a ring that are known to leave its entries where they are looked for.
const KNOWN_FLAGS: u32 = (1 << 18) - 1;

/// The kernel's `struct io_uring_sqe`.
#[repr(C)]
struct Entry {
    opcode: u8,
    flags: u8,
    fd: i32,
    offset: u64,
    buffer: usize,
    length: u32,
    choices: i32,
    user_data: u64,
    _buffer_and_personality: u32,
    /// The place plus 1 among the registered files that it fills or empties, if any.
    place: u32,
}

const FILE_IS_REGISTERED: u8 = 1;
const COMPLETES_IN_SILENCE: u8 = 1 << 6;

/// The calling thread, and the ring at the place `index` among the arguments, if the copy's rings are known.
fn ring_of(request: &Request, index: usize) -> Option<(&'static Thread, *const Ring)> {
    let thread = process::enter().filter(|_| IS_KNOWN[pool::group_of(request)].get())?;
    Some((thread, request.argument(index) as *const Ring))
}

/// What tells a ring from others. The program may copy its structure to another place.
fn handle_of(ring: *const Ring) -> usize {
    // SAFETY: liburing reads the same structure in this call.
    unsafe { (*ring).completion_tail }
}

/// # Safety
/// liburing must have set up the ring.
unsafe fn adopt(thread: &Thread, ring: *const Ring) {
    // SAFETY: the caller vouches for it, and liburing reads the same words.
    let found = unsafe {
        let ring = &*ring;
        let entry_bytes = if ring.flags & LONG_COMPLETIONS == 0 { 16 } else { 32 };
        let count = *ring.completion_mask + 1;
        let completions = Completions::of_io_uring(ring.completion_tail, ring.completions, count, entry_bytes);
        (ring.flags & !KNOWN_FLAGS == 0).then_some((completions, ring.submitted))
    };
    queues::adopt(thread, handle_of(ring), unseen::IO_URING, found);
}

extern "C" fn set_up(request: &Request) -> isize {
    let returned = pool::forward_alone(request);
    if returned as i32 >= 0 {
        match ring_of(request, 1) {
            Some((thread, ring)) => {
                queues::forget(thread, handle_of(ring));
                // SAFETY: the call has just set it up.
                unsafe { adopt(thread, ring) };
            }
            None => mark_unseen(unseen::IO_URING),
        }
    }
    returned
}

extern "C" fn set_up_by_hand(request: &Request) -> isize {
    if !pool::is_within_library() {
        mark_unseen(unseen::IO_URING);
    }
    request.forward()
}

extern "C" fn enter(request: &Request) -> isize {
    let Some((thread, ring)) = ring_of(request, 0) else { return request.forward() };
    let (handle, submits) = (handle_of(ring), request.slot.has(SUBMITS));
    let note: &mut dyn FnMut(&mut Queue) = &mut |queue| {
        // A thread that only waits must leave the requests to the one that fills them.
        if submits {
            // SAFETY: liburing is about to read the same ring.
            note_requests(thread, queue, unsafe { &*ring });
        }
    };
    // The ring may be older than this stream.
    if !queues::catch_up(thread, handle, note) && submits {
        // SAFETY: as above.
        unsafe { adopt(thread, ring) };
        queues::catch_up(thread, handle, note);
    }
    let returned = request.forward();
    process::enter().inspect(|thread| _ = queues::catch_up(thread, handle, &mut |_| {}));
    returned
}

fn note_requests(thread: &Thread, queue: &mut Queue, ring: &Ring) {
    // A wait can submit too, on an old kernel.
    if ring.submitted.wrapping_sub(queue.noted) as i32 > 0 {
        queue.noted = ring.submitted;
        queue.mark_unseen(thread);
    }
    let (start, entry_bytes) = (clock::ticks(), if ring.flags & LONG_REQUESTS == 0 { 64 } else { 128 });
    while ring.filled.wrapping_sub(queue.noted) as i32 > 0 {
        // SAFETY: the mask keeps the index within the ring's entries.
        let entry =
            unsafe { &*((ring.requests + (queue.noted & *ring.request_mask) as usize * entry_bytes) as *const Entry) };
        queue.noted = queue.noted.wrapping_add(1);
        let other = Submitted::other(entry.user_data, start);
        let request = describe(thread, queue, entry, other).unwrap_or_else(|| {
            queue.mark_unseen(thread);
            other
        });
        if entry.flags & COMPLETES_IN_SILENCE == 0 {
            queue.submit(thread, &request);
        }
    }
}

/// `None` for a request that may concern a file, and cannot be followed.
fn describe(thread: &Thread, queue: &mut Queue, entry: &Entry, other: Submitted) -> Option<Submitted> {
    let (vectors, length) = (|| total_length(entry.buffer, entry.length as i32, 0), entry.length.into());
    let (op, size) = match entry.opcode {
        1 | 60 => (Op::UringRead, vectors()),
        2 | 61 => (Op::UringWrite, vectors()),
        4 | 22 => (Op::UringRead, length),
        5 | 23 => (Op::UringWrite, length),
        3 => (if entry.choices & 1 == 0 { Op::Fsync } else { Op::Fdatasync }, 0),
        8 => (Op::SyncRange, 0),
        19 if entry.place == 0 => (Op::Close, 0),
        // No-ops, polls, timeouts, cancellations, advice, buffers, messages, and the calls on sockets.
        0 | 6 | 7 | 9..=12 | 14..=16 | 24..=27 | 29 | 31 | 32 | 34 | 47 | 48 | 50..=53 | 56 | 57 => return Some(other),
        13 | 45 if entry.place == 0 => return Some(other),
        opcode => {
            if entry.place != 0 && matches!(opcode, 13 | 18 | 19 | 28 | 45) || matches!(opcode, 20 | 40) {
                queue.unregister_all();
            }
            return None;
        }
    };
    let (file, fd) = match entry.flags & FILE_IS_REGISTERED {
        0 => (File::find(thread, entry.fd), entry.fd),
        _ => queue.registered(entry.fd as usize)?,
    };
    if op == Op::Close {
        files::forget(thread, fd);
    } else if entry.offset == NO_OFFSET && file.keeps_data() {
        // It starts at the file's position, and moves that. Any descriptor may lead to a registered file.
        if entry.flags & FILE_IS_REGISTERED == 0 { file.share() } else { files::share_all() }
    }
    let has_offset = op == Op::UringRead || op == Op::UringWrite && entry.choices & libc::RWF_APPEND == 0;
    (entry.flags & COMPLETES_IN_SILENCE == 0 || file.is_ignored())
        .then(|| other.on((file, fd), op, if has_offset { entry.offset } else { NO_OFFSET }, size))
}

/// The slot's index is that of the descriptors. In an update, the place of the first comes before them.
extern "C" fn register(request: &Request) -> isize {
    const KEEPS_ITS_FILE: i32 = -2;
    let (returned, updates) = (request.forward(), request.slot.index() == 2);
    let Some((thread, ring)) = ring_of(request, 0).filter(|_| returned as i32 >= 0) else { return returned };
    let given = request.indexed(1 + usize::from(request.slot.has(TAGGED)));
    let [first, count] =
        if updates { [request.argument(1), returned as usize] } else { [0, given] }.map(|it| it as u32);
    queues::catch_up(thread, handle_of(ring), &mut |queue| {
        let mut reader = Reader::wary();
        for index in 0..count as usize {
            let fd = reader.half_word(request.indexed(0).wrapping_add(4 * index)).map_or(-1, |fd| fd as i32);
            if fd != KEEPS_ITS_FILE {
                queue.register(thread, first as usize + index, fd);
            }
        }
    });
    returned
}

extern "C" fn unregister(request: &Request) -> isize {
    let returned = request.forward();
    if let Some((thread, ring)) = ring_of(request, 0).filter(|_| returned as i32 == 0) {
        queues::catch_up(thread, handle_of(ring), &mut Queue::unregister_all);
    }
    returned
}

/// Rings that are only resized are found anew by the next submission.
extern "C" fn unmap(request: &Request) -> isize {
    ring_of(request, 0).inspect(|&(thread, ring)| queues::forget(thread, handle_of(ring)));
    request.forward()
}
