//! Counters of requests that take the same room however many requests there are.

use smallvec::SmallVec;
use thin_vec::ThinVec;

use crate::model::report::{Bucket, LARGE_BYTES, SMALL_BYTES, Sizes};
use crate::read::{Call, Time};

/// A pause between two requests on an image is a stall from this many nanoseconds on.
const STALL_FROM: Time = 100_000_000;
const STALLS_KEPT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    pub ops: u64,
    pub bytes: u64,
    /// Nanoseconds inside the calls.
    pub busy: u64,
    pub(super) smallest: u64,
    pub(super) largest: u64,
    pub(super) buckets: SmallVec<[Bucket; 1]>,
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, call: &Call) {
        let (size, busy) = (call.event.moved(), call.event.duration);
        match &mut self.buckets[..] {
            // All requests so far had this size.
            [only] if (self.smallest, self.largest) == (size, size) => {
                (self.ops, self.bytes) = (self.ops + 1, self.bytes + size);
                (only.ops, only.bytes, self.busy) = (self.ops, self.bytes, self.busy.saturating_add(busy));
            }
            _ => self.add_equal(1, size, busy),
        }
    }

    /// Adds `ops` requests of `size` bytes each.
    #[inline(always)]
    pub fn add_equal(&mut self, ops: u64, size: u64, busy: u64) {
        self.fill(Bucket { from: bucket_of(size), ops, bytes: ops * size });
        self.count(ops, ops * size, busy, size, size);
    }

    pub fn merge(&mut self, other: &Self) {
        if other.ops > 0 {
            other.buckets.iter().for_each(|bucket| self.fill(*bucket));
            self.count(other.ops, other.bytes, other.busy, other.smallest, other.largest);
        }
    }

    #[inline(always)]
    fn count(&mut self, ops: u64, bytes: u64, busy: u64, smallest: u64, largest: u64) {
        self.smallest = if self.ops == 0 { smallest } else { self.smallest.min(smallest) };
        self.largest = self.largest.max(largest);
        self.ops += ops;
        self.bytes += bytes;
        self.busy = self.busy.saturating_add(busy);
    }

    #[inline(always)]
    fn fill(&mut self, more: Bucket) {
        match self.buckets.iter_mut().find(|bucket| bucket.from == more.from) {
            Some(bucket) => {
                bucket.ops += more.ops;
                bucket.bytes += more.bytes;
            }
            None => self.buckets.push(more),
        }
    }

    pub fn sizes(&self) -> Sizes {
        let mut histogram = self.buckets.to_vec();
        histogram.sort_unstable_by_key(|bucket| bucket.from);
        let under = |limit| histogram.iter().filter(|bucket| bucket.from < limit).map(|bucket| bucket.ops).sum::<u64>();
        Sizes {
            small: under(SMALL_BYTES),
            medium: under(LARGE_BYTES) - under(SMALL_BYTES),
            large: self.ops - under(LARGE_BYTES),
            smallest: (self.ops > 0).then_some(self.smallest),
            largest: (self.ops > 0).then_some(self.largest),
            histogram,
        }
    }
}

/// The least size in the bucket of a request of `size` bytes.
#[inline(always)]
pub fn bucket_of(size: u64) -> u64 {
    size.checked_ilog2().map_or(0, |power| 1 << power)
}

/// The requests that move one part of an image.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transfer {
    pub tally: Tally,
    /// From the first request's start to the last one's end.
    pub span: Option<(Time, Time)>,
    /// The longest pauses between two requests.
    pub pauses: ThinVec<Pause>,
    pub paused: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pause {
    pub start: Time,
    pub duration: Time,
    /// Bytes of this transfer that came before it.
    pub offset: u64,
}

impl Transfer {
    pub fn add(&mut self, call: &Call) {
        let (start, end) = self.span.unwrap_or((call.start(), call.start()));
        if call.start() - end >= STALL_FROM {
            self.pause(Pause { start: end, duration: call.start() - end, offset: self.tally.bytes });
        }
        self.span = Some((start, end.max(call.end())));
        self.tally.add(call);
    }

    pub fn end(&self) -> Option<Time> {
        self.span.map(|(_, end)| end)
    }

    /// Continues this transfer with a later one, which another process made.
    pub fn append(&mut self, later: &Self) {
        for pause in &later.pauses {
            self.keep(Pause { offset: self.tally.bytes + pause.offset, ..*pause });
        }
        self.paused = self.paused.saturating_add(later.paused);
        self.span = [self.span, later.span].into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.tally.merge(&later.tally);
    }

    fn pause(&mut self, pause: Pause) {
        self.paused += pause.duration;
        self.keep(pause);
    }

    fn keep(&mut self, pause: Pause) {
        self.pauses.push(pause);
        if self.pauses.len() > STALLS_KEPT {
            let shortest = (0..self.pauses.len()).min_by_key(|&index| self.pauses[index].duration);
            self.pauses.remove(shortest.expect("there are several"));
        }
    }
}

/// Keeps the largest request out of each so many, and doubles that number whenever it is full.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sampler {
    pub kept: ThinVec<Request>,
    pub(super) doublings: u32,
    pub(super) seen: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub start: Time,
    pub duration: u64,
    pub offset: Option<u64>,
    pub size: u64,
    pub is_write: bool,
}

impl Sampler {
    #[inline(always)]
    pub fn add(&mut self, room: usize, call: &Call, offset: Option<u64>, is_write: bool) {
        if room == 0 {
            return;
        }
        let (start, duration, size) = (call.start(), call.event.duration, call.event.moved());
        let request = Request { start, duration, offset, size, is_write };
        let larger = |a: Request, b: Request| if b.size > a.size { b } else { a };
        if self.seen >> self.doublings >= room as u64 {
            self.kept = self.kept.chunks(2).map(|pair| larger(pair[0], pair[pair.len() - 1])).collect();
            self.doublings += 1;
        }
        match self.kept.get_mut((self.seen >> self.doublings) as usize) {
            Some(kept) => *kept = larger(*kept, request),
            None => self.kept.push(request),
        }
        self.seen += 1;
    }
}
