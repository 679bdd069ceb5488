//! Follows asynchronous requests through a queue of the kernel's: a context of kernel aio, or an io_uring.
//!
//! A request is noted before it is submitted. Its completion is read from the kernel's ring with a cursor of our own,
//! since an entry stays there after the program has taken it.

mod completions;
mod pending;

use core::cell::Cell;

use ckptrace_shared::event::{Event, NO_FILE, Op};

pub use self::completions::Completions;
use self::pending::Pending;
pub use self::pending::Submitted;
use super::file::File;
use crate::os::cells::{Address, Count};
use crate::os::memory::{self, Mapping};
use crate::os::{clock, task};
use crate::recorder::record::{self, Terms};
use crate::recorder::{LIVE, Thread, count_lost};

const REGISTERED_FILES: usize = 1 << 14;

/// All that is known of one queue. It lies in a mapping of its own, whose pages are mostly never touched.
pub struct Queue {
    completions: Completions,
    /// How many entries of an io_uring's submission ring have been noted.
    pub noted: u32,
    /// The kind of `unseen` mark that tells of requests which cannot be followed, until one is made.
    way: u64,
    /// The last place in `registered` that was ever set, plus 1.
    registered_count: usize,
    pending: Pending,
    /// Each with the descriptor that it was registered by, plus 1; that is 0 if the file is unknown.
    registered: [(File, u32); REGISTERED_FILES],
}

struct Place {
    /// What the program knows the queue by, or 0.
    handle: Address,
    /// The stream that knows it. After a fork or a restart, the place is free.
    stream_number: Count,
    /// 1 while the queue has requests that have not ended. It is set before the kernel is given them.
    has_pending: Count,
    lock: Lock,
    queue: Cell<*mut Queue>,
}

// SAFETY: the cell is used only under the lock.
unsafe impl Sync for Place {}

#[unsafe(link_section = ".sbss.tables")]
// SAFETY: zeros are a free place.
static PLACES: [Place; 256] = unsafe { core::mem::zeroed() };
/// Places past these were never used. Even reading them would put their pages into a checkpoint.
static USED: Count = Count::new();
/// Keeps two threads from each giving one queue a place.
static ADOPTION: Lock = Lock(Address::new());

/// The stream number and the thread of its holder. It is never held during a call of the program's.
struct Lock(Address);

impl Lock {
    /// Says whether `work` was done. It is not if a signal handler has interrupted this thread's own.
    #[inline(never)]
    fn run(&self, thread: &Thread, work: &mut dyn FnMut()) -> bool {
        let own = (LIVE.stream_number.get() as usize) << 32 | thread.id() as usize;
        // The holder may be writing to the trace file. One that has jumped away is not waited for without end.
        for attempt in 0..3000 {
            let holder = self.0.get();
            if holder >> 32 != own >> 32 && self.0.hand_over(holder, own) {
                work();
                self.0.hand_over(own, 0);
                return true;
            }
            match attempt {
                _ if holder == own => break,
                ..1000 => task::give_way(),
                _ => task::sleep_a_millisecond(),
            }
        }
        false
    }
}

impl Place {
    fn holds(&self, handle: usize) -> bool {
        self.handle.get() == handle && handle != 0 && self.stream_number.get() == LIVE.stream_number.get()
    }

    #[inline(never)]
    fn visit(&self, thread: &Thread, handle: usize, visit: &mut dyn FnMut(&mut Queue)) -> bool {
        self.lock.run(thread, &mut || {
            if self.holds(handle) {
                // SAFETY: the place holds a queue, which the lock makes this thread's alone.
                let queue = unsafe { &mut *self.queue.get() };
                visit(queue);
                // `forget` unmaps it.
                self.has_pending.set((self.holds(handle) && !queue.pending.is_empty()).into());
            }
        })
    }
}

fn places() -> impl Iterator<Item = &'static Place> {
    PLACES.iter().take(USED.get() as usize)
}

/// Whether the queue of `handle` may have something to record. This takes no lock.
pub fn has_pending(handle: usize) -> bool {
    places().any(|place| place.holds(handle) && place.has_pending.get() != 0)
}

/// Records what has completed in the queue of `handle`, and then calls `visit`. Says whether the queue is followed.
#[inline(never)]
pub fn catch_up(thread: &Thread, handle: usize, visit: &mut dyn FnMut(&mut Queue)) -> bool {
    places().find(|place| place.holds(handle)).is_some_and(|place| {
        let has_run = place.visit(thread, handle, &mut |queue| {
            queue.drain(thread);
            visit(queue);
        });
        if !has_run {
            // It has missed this call, and can be trusted no longer.
            place.handle.set(0);
            count_lost(1);
        }
        has_run
    })
}

/// Begins to follow the queue of `handle`, unless that is done. `way` is the `aux` of its `unseen` marks.
#[inline(never)]
pub fn adopt(thread: &Thread, handle: usize, way: u64, found: Option<(Completions, u32)>) {
    let mut is_followed = false;
    ADOPTION.run(thread, &mut || {
        is_followed = places().any(|place| place.holds(handle));
        if let Some((completions, noted)) = found.filter(|_| !is_followed)
            && let Some((index, place)) = PLACES.iter().enumerate().find(|(_, place)| !place.holds(place.handle.get()))
            && let Ok(mapping) = Mapping::new(size_of::<Queue>())
        {
            is_followed = place.lock.run(thread, &mut || {
                // SAFETY: zeros are an empty queue, and the mapping stays until `forget`.
                let queue = unsafe { &mut *(mapping.range().0 as *mut Queue) };
                (queue.completions, queue.noted, queue.way) = (completions, noted, way);
                place.queue.set(queue);
                place.handle.set(handle);
                place.stream_number.set(LIVE.stream_number.get());
                USED.raise_to(index as u32 + 1);
            });
            core::mem::forget(mapping);
        }
    });
    if !is_followed {
        record::mark(thread, Op::Unseen, NO_FILE, (0, way));
    }
}

/// Stops following the queue of `handle`, whose ring may be gone already.
#[inline(never)]
pub fn forget(thread: &Thread, handle: usize) {
    if let Some(place) = places().find(|place| place.holds(handle)) {
        let has_run = place.visit(thread, handle, &mut |queue| {
            queue.drain_if_there(thread);
            count_lost(queue.pending.abandon());
            place.handle.set(0);
            // SAFETY: no place leads to it any more.
            unsafe { memory::unmap(queue as *mut Queue as usize, size_of::<Queue>()) };
        });
        if !has_run {
            place.handle.set(0);
            count_lost(1);
        }
    }
}

pub fn forget_all(thread: &Thread) {
    places().for_each(|place| forget(thread, place.handle.get()));
}

/// A program can take completions without a call. They must be recorded before what it then does to their files.
#[inline(always)]
pub fn catch_up_with_all(thread: &Thread) {
    if USED.get() != 0 {
        drain_all(thread);
    }
}

#[inline(never)]
fn drain_all(thread: &Thread) {
    for place in places().filter(|place| place.holds(place.handle.get())) {
        place.visit(thread, place.handle.get(), &mut |queue| queue.drain_if_there(thread));
    }
}

impl Queue {
    pub fn capacity(&self) -> usize {
        self.completions.count as usize
    }

    pub fn submit(&mut self, thread: &Thread, request: &Submitted) {
        if !self.pending.push(request) {
            self.mark_unseen(thread);
        }
    }

    /// The kernel has refused the newest request with this `tag`. It is recorded if it has an `error` of its own.
    pub fn withdraw(&mut self, thread: &Thread, tag: u64, error: Option<i64>) {
        if let Some((request, error)) = self.pending.take_newest(tag).zip(error) {
            finish(thread, &request, error, clock::ticks());
        }
    }

    /// Tells the report that some of the queue's requests are not counted.
    #[inline(never)]
    pub fn mark_unseen(&mut self, thread: &Thread) {
        if self.way != 0 {
            record::mark(thread, Op::Unseen, NO_FILE, (0, core::mem::take(&mut self.way)));
        }
    }

    pub fn register(&mut self, thread: &Thread, index: usize, fd: i32) {
        if let Some(place) = self.registered.get_mut(index) {
            *place = (File::find(thread, fd), fd.max(-1).wrapping_add(1) as u32);
            self.registered_count = self.registered_count.max(index + 1);
        }
    }

    pub fn unregister_all(&mut self) {
        self.registered.iter_mut().take(core::mem::take(&mut self.registered_count)).for_each(|place| place.1 = 0);
    }

    /// The file that is registered at `index`, and the descriptor that it had then.
    pub fn registered(&self, index: usize) -> Option<(File, i32)> {
        self.registered.get(index).and_then(|&(file, fd)| Some((file, fd.checked_sub(1)? as i32)))
    }

    fn drain_if_there(&mut self, thread: &Thread) {
        if !self.pending.is_empty() && self.completions.are_mapped() {
            self.drain(thread);
        }
    }

    #[inline(never)]
    fn drain(&mut self, thread: &Thread) {
        let mut now = 0;
        while let Some(completion) = self.completions.next() {
            let Ok((tag, result)) = completion else {
                count_lost(self.pending.abandon());
                continue;
            };
            let Some((request, is_sure)) = self.pending.take(thread, tag, result) else { continue };
            if !is_sure {
                self.mark_unseen(thread);
            }
            if now == 0 {
                now = clock::ticks();
            }
            finish(thread, &request, result, now);
        }
    }
}

#[inline(never)]
fn finish(
    thread: &Thread,
    &Submitted { op, key, offset, size, fd, start, is_vital, .. }: &Submitted,
    result: i64,
    now: u64,
) {
    if key != NO_FILE {
        let terms = Terms { stream_number: thread.stream_number.get(), is_vital };
        let (aux, duration) = (fd as u64, now.saturating_sub(start));
        record::event(thread, terms, &Event { op, file: key, offset, size, result, aux, start, duration });
    }
}
