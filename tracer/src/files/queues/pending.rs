//! The requests of one queue that have not ended, by the tags that their completions will carry.
//!
//! A program need not make its tags differ. Among requests with one tag, a result goes to the oldest that it fits.

use ckptrace_shared::event::{Direction, NO_FILE, NO_OFFSET, Op};

use crate::files::File;
use crate::os::file;
use crate::recorder::Thread;
use crate::recorder::call::Subject;

const PLACES: usize = 1 << 15;
const BUCKETS: usize = 1 << 9;

#[derive(Clone, Copy)]
pub struct Submitted {
    pub(super) tag: u64,
    /// `NO_FILE` for a request that gets no event.
    pub(super) key: u64,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) start: u64,
    pub(super) fd: i32,
    pub(super) op: Op,
    pub(super) is_vital: bool,
    /// The place after it in its bucket, or in the list of free places; 0 at the end.
    next: u16,
}

impl Submitted {
    /// A request that gets no event. Its completion must still not be taken for another's.
    pub fn other(tag: u64, start: u64) -> Self {
        Self { tag, key: NO_FILE, offset: NO_OFFSET, size: 0, start, fd: -1, op: Op::Unseen, is_vital: false, next: 0 }
    }

    /// This request, as an `op` on `file` that asks for `size` bytes at `offset`.
    #[inline(never)]
    pub fn on(self, (file, fd): (File, i32), op: Op, offset: u64, size: u64) -> Self {
        let key = if file.admits_event() { file.key } else { NO_FILE };
        Self { key, offset: file.place_of_later(op, offset), size, fd, op, is_vital: file.is_vital(), ..self }
    }

    fn counts_as(&self, other: &Self) -> bool {
        self.key == other.key && (self.op == other.op || self.key == NO_FILE)
    }

    /// What it should return, as far as its file tells now. A registered file may have no descriptor to ask by.
    fn expected(&self, thread: &Thread) -> Option<i64> {
        let Some(direction) = self.op.direction() else { return Some(0) };
        if File::find(thread, self.fd).key != self.key {
            return None;
        }
        let refused = if direction == Direction::Read { libc::O_WRONLY } else { libc::O_RDONLY };
        if self.key == NO_FILE || file::status_flags(self.fd) & libc::O_ACCMODE == refused {
            return Some(-i64::from(libc::EBADF));
        }
        let length = (direction == Direction::Read && self.offset != NO_OFFSET).then(|| file::length_and_time(self.fd));
        Some(length.flatten().map_or(self.size, |(length, _)| self.size.min(length.saturating_sub(self.offset))) as i64)
    }
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    oldest: u16,
    newest: u16,
    /// Its requests differ in their files, operations or sizes.
    is_mixed: bool,
}

/// Zeros are an empty one. Place 0 stands for none.
pub struct Pending {
    count: u32,
    /// The highest place that was ever used, and the first of those that are free again.
    highest: u16,
    free: u16,
    buckets: [Bucket; BUCKETS],
    places: [Submitted; PLACES],
}

fn bucket_of(tag: u64) -> usize {
    (tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % BUCKETS
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn at(&self, place: u16) -> &Submitted {
        &self.places[usize::from(place) % PLACES]
    }

    fn link(&mut self, place: u16, next: u16) {
        self.places[usize::from(place) % PLACES].next = next;
    }

    /// Says whether there was room.
    pub fn push(&mut self, request: &Submitted) -> bool {
        let place = if self.free == 0 { self.highest + 1 } else { self.free };
        if usize::from(place) >= PLACES {
            return false;
        }
        (self.free, self.highest) = (if self.free == 0 { 0 } else { self.at(place).next }, self.highest.max(place));
        self.places[usize::from(place)] = *request;
        let Bucket { oldest, newest, is_mixed } = self.buckets[bucket_of(request.tag)];
        let differs = !self.at(newest).counts_as(request) || self.at(newest).size != request.size;
        self.link(newest, place);
        self.buckets[bucket_of(request.tag)] = match oldest {
            0 => Bucket { oldest: place, newest: place, is_mixed: false },
            _ => Bucket { oldest, newest: place, is_mixed: is_mixed || differs },
        };
        self.count += 1;
        true
    }

    /// The oldest request with `tag` that `is_meant`, as the place before it and its own.
    #[inline(never)]
    fn find(&self, tag: u64, is_meant: &mut dyn FnMut(u16, &Submitted) -> bool) -> Option<(u16, u16)> {
        let (mut before, mut place) = (0, self.buckets[bucket_of(tag)].oldest);
        while place != 0 && !(self.at(place).tag == tag && is_meant(place, self.at(place))) {
            (before, place) = (place, self.at(place).next);
        }
        (place != 0).then_some((before, place))
    }

    #[inline(never)]
    fn remove(&mut self, (before, place): (u16, u16)) -> Submitted {
        let request = *self.at(place);
        let bucket = &mut self.buckets[bucket_of(request.tag)];
        bucket.oldest = if before == 0 { request.next } else { bucket.oldest };
        bucket.newest = if request.next == 0 { before } else { bucket.newest };
        self.link(before, request.next);
        self.link(place, self.free);
        (self.free, self.count) = (place, self.count - 1);
        request
    }

    /// The request that has ended with `result`, and whether it is sure that no other file's did instead.
    pub fn take(&mut self, thread: &Thread, tag: u64, result: i64) -> Option<(Submitted, bool)> {
        let oldest = self.find(tag, &mut |_, _| true)?;
        let (found, is_sure) = match self.buckets[bucket_of(tag)].is_mixed {
            true => self.choose(thread, tag, result),
            false => (None, true),
        };
        Some((self.remove(found.unwrap_or(oldest)), is_sure))
    }

    #[cold]
    fn choose(&self, thread: &Thread, tag: u64, result: i64) -> (Option<(u16, u16)>, bool) {
        let may_return = |request: &Submitted| result <= request.size as i64 || request.op == Op::Unseen;
        let Some(first) = self.find(tag, &mut |_, request| may_return(request)) else { return (None, false) };
        let has_rival = self.find(tag, &mut |_, it| may_return(it) && !it.counts_as(self.at(first.1))).is_some();
        let mut expected = None;
        let fitting = self.find(tag, &mut |_, request| {
            expected = if has_rival { request.expected(thread) } else { Some(request.size as i64) };
            may_return(request) && expected.is_none_or(|expected| expected == result)
        });
        (fitting.or(Some(first)), !has_rival || fitting.is_some() && expected.is_some())
    }

    pub fn take_newest(&mut self, tag: u64) -> Option<Submitted> {
        let mut newest = 0;
        self.find(tag, &mut |place, _| {
            newest = place;
            false
        });
        self.find(tag, &mut |place, _| place == newest).map(|found| self.remove(found))
    }

    /// Forgets every request, and says how many would have got an event.
    #[inline(never)]
    pub fn abandon(&mut self) -> u64 {
        let mut events = 0;
        for bucket in 0..if self.is_empty() { 0 } else { BUCKETS } {
            while let oldest @ 1.. = self.buckets[bucket].oldest {
                events += u64::from(self.remove((0, oldest)).key != NO_FILE);
            }
        }
        events
    }
}
