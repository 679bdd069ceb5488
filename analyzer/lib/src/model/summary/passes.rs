//! What one stream did with the files that may be the application's own checkpoints.
//!
//! A pass is one go over a file: from its open to its close, or one round of writes to a file that stays open.

use ckptrace_shared::event::{Direction, NO_OFFSET};

use super::tally::{Sampler, Transfer};
use crate::read::{Call, SharedPath, Time};

/// The scheduler alone can put this much between two calls.
pub const JITTER: Time = 20_000_000;
/// What a file format writes when the file is made, long before any data. Its header lies within this.
pub(super) const PREAMBLE_BYTES: u64 = 4096;

#[derive(Clone, Debug, Default)]
pub struct Passes {
    pub writes: Vec<Pass>,
    pub reads: Vec<Pass>,
    pub renames: Vec<Rename>,
    /// The start of the last write to a file that does not match, such as a log.
    pub last_other_write: Time,
    pub last_stderr_write: Time,
    pub cuts: Vec<Cut>,
    /// In the order of time.
    pub sequels: Vec<Sequel>,
    /// The renames that failed because they would cross file systems. A copy usually follows.
    pub crossings: Vec<Rename>,
    /// The start and the end of the latest syncs of any file, and of the latest forks.
    pub syncs: Vec<(Time, Time)>,
    pub forks: Vec<(Time, Time)>,
}

impl Passes {
    pub fn is_empty(&self) -> bool {
        let Self {
            writes,
            reads,
            renames,
            last_other_write,
            last_stderr_write,
            cuts,
            sequels,
            crossings,
            syncs,
            forks,
        } = self;
        [writes.len(), reads.len(), renames.len(), cuts.len(), sequels.len()] == [0; 5]
            && [crossings.len(), syncs.len(), forks.len()] == [0; 3]
            && [*last_other_write, *last_stderr_write] == [0; 2]
    }
}

/// A call that set the length of a matching file, or removed it. No write need follow.
#[derive(Clone, Debug)]
pub struct Cut {
    pub time: Time,
    /// A cut may wait for the file's pages to be written, and dates the file only then.
    pub end: Time,
    pub path: SharedPath,
    /// `None` for a removal.
    pub length: Option<u64>,
}

/// The first write to anything else, after a write to a matching file or its close.
#[derive(Clone, Debug)]
pub struct Sequel {
    pub time: Time,
    /// The start of the last write to a matching file.
    pub follows: Time,
    /// The key of its path.
    pub file: u64,
    pub bytes: u64,
    pub is_stderr: bool,
    /// The process came through an MPI call in between, so it is still in step with the others.
    pub has_met: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Pass {
    pub path: SharedPath,
    /// Passes between one open and its close share this number.
    pub opening: u64,
    /// The start of the open, for its first pass, and the end of the close, for its last.
    pub opened: Option<Time>,
    pub closed: Option<Time>,
    /// The file was emptied for it.
    pub is_fresh: bool,
    pub transfer: Transfer,
    /// The time that its requests, the program's own calls around them, and its syncs cover.
    pub span: (Time, Time),
    /// The start of the first write that follows the preamble.
    pub bulk_start: Option<Time>,
    /// The offsets that it reached.
    pub range: Option<(u64, u64)>,
    /// No write followed the last sync.
    pub is_synced: bool,
    pub sync_busy: u64,
    /// Nanoseconds in opens, closes and the like.
    pub other_busy: u64,
    /// The errno of a write, sync or close that failed.
    pub error: Option<u64>,
    pub samples: Sampler,
    /// The MPI tick of its first request.
    pub tick: u64,
    /// How far the earlier passes of its opening had reached.
    pub base: u64,
    /// It wrote the file's header after other data, as a format does when it is flushed.
    pub has_header: bool,
    /// The bytes that were read from the file while it was written.
    pub read_back: u64,
    /// The length of its mappings. What moves through those is not seen.
    pub mapped: u64,
    /// An estimate of how much of them was used, once they have ended.
    pub touched: Option<u64>,
    /// At its open and at its close, if its writer was not the main thread, or was a child.
    pub looks: [Option<Look>; 2],
}

/// How far the thread or the process had come that may have left the writing to another.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub time: Time,
    /// The nanoseconds that it had run.
    pub cpu: u64,
    /// It is the parent, and not the main thread.
    pub is_parent: bool,
    /// It slept by the clock.
    pub is_asleep: bool,
}

#[derive(Clone, Debug)]
pub struct Rename {
    pub time: Time,
    /// A rename over a file frees that, which takes time. 0 in older shards.
    pub end: Time,
    pub from: SharedPath,
    pub to: SharedPath,
}

impl Pass {
    pub(super) fn is_empty(&self) -> bool {
        self.transfer.tally.ops == 0 && self.mapped == 0
    }

    /// The bytes that it moved, or may have through a mapping.
    pub fn bytes(&self) -> u64 {
        self.transfer.tally.bytes.max(self.mapped)
    }

    /// How much longer it made a file of this `length`, if that is nearly all that it did.
    pub fn growth_past(&self, length: u64) -> Option<u64> {
        let (low, growth) = (self.range?.0, self.range?.1.checked_sub(length)?);
        let is_at_an_end = low < PREAMBLE_BYTES || low.saturating_add(self.bytes()) >= length;
        (!self.is_fresh && length > 0 && is_at_an_end && growth >= self.bytes() / 4 * 3).then_some(growth)
    }

    pub(super) fn map(&mut self, call: &Call) {
        let (offset, length) = (call.event.offset, call.event.size);
        if self.is_empty() {
            (self.span, self.tick) = ((call.start(), call.end()), call.context.tick);
        }
        self.reach(Some((offset, offset.saturating_add(length))));
        let reach = self.range.map_or(0, |(low, high)| high - low);
        (self.span.1, self.mapped) = (self.span.1.max(call.end()), self.mapped.saturating_add(length).min(reach));
    }

    /// `start` is when the program asked for `call`.
    pub(super) fn add(&mut self, call: &Call, start: Time, sample_room: usize) {
        let offset = Some(call.event.offset).filter(|&offset| offset != NO_OFFSET);
        if self.is_empty() {
            (self.span, self.tick) = ((start, start), call.context.tick);
        } else if self.bytes() <= PREAMBLE_BYTES
            && start.saturating_sub(self.span.1) > self.span.1.saturating_sub(self.span.0)
        {
            self.bulk_start = Some(start);
        }
        (self.span.1, self.is_synced) = (self.span.1.max(call.end()), false);
        let reached = self.range.map_or(0, |range| range.1).max(self.base);
        self.has_header |= reached > PREAMBLE_BYTES && offset.is_some_and(|offset| offset < PREAMBLE_BYTES);
        self.reach(offset.map(|offset| (offset, offset.saturating_add(call.event.moved()))));
        self.samples.add(sample_room, call, offset, call.event.op.direction() == Some(Direction::Write));
        self.transfer.add(call);
    }

    fn reach(&mut self, range: Option<(u64, u64)>) {
        self.range = [self.range, range].into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// Takes a call of stdio or MPI-IO, if the last request was made inside it.
    pub(super) fn surround(&mut self, call: &Call) {
        if !self.is_empty() && call.start() <= self.span.1 {
            self.span = (self.span.0.min(call.start()), self.span.1.max(call.end()));
        }
    }

    pub fn append(&mut self, later: &Self) {
        self.transfer.append(&later.transfer);
        self.reach(later.range);
        (self.span.1, self.closed, self.is_synced) = (self.span.1.max(later.span.1), later.closed, later.is_synced);
        self.sync_busy = self.sync_busy.saturating_add(later.sync_busy);
        self.other_busy = self.other_busy.saturating_add(later.other_busy);
        self.error = self.error.or(later.error);
        self.has_header |= later.has_header;
        self.read_back = self.read_back.saturating_add(later.read_back);
        self.mapped = self.mapped.max(later.mapped);
        self.touched = [self.touched, later.touched].into_iter().flatten().reduce(u64::saturating_add);
    }
}
