//! What one process did with one file.

use ckptrace_shared::event::{Direction, Layer, NO_OFFSET, Op, mapped};
use smallvec::SmallVec;

use super::both::{Both, READ, WRITE};
use super::datasets::{self, Amount, Datasets};
use super::pattern::AccessPattern;
use super::sequence::Sequence;
use super::settings::Settings;
use super::tally::{Sampler, Tally};
use crate::model::report::{ByLayer, UpperLayer};
use crate::read::{Call, Names, Time};

/// Past this many bursts and samples, or datasets, a usage is too slow to unpack for each open.
const LONG_LISTS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub calls: Calls,
    pub data: Option<Data>,
    pub layers: ByLayer<LayerUse>,
}

/// The calls of one layer that move no data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Calls {
    pub opens: u64,
    pub seeks: u64,
    pub stats: u64,
    pub syncs: u64,
    pub resizes: u64,
    pub maps: u64,
    /// The mappings that cannot change the file. Older shards do not tell.
    pub read_maps: u64,
    /// The mappings that have an estimate, and the sum of those.
    pub estimated_maps: u64,
    pub mapped_bytes: u64,
    /// Renames and deletions.
    pub name_changes: u64,
    pub errors: u64,
    pub sync_busy: u64,
    pub other_busy: u64,
}

/// POSIX reads and writes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub tallies: Both<Tally>,
    pub patterns: Both<AccessPattern>,
    /// The requests that were made inside the calls of an upper layer.
    pub within: ByLayer<Both<Tally>>,
    pub bursts: Spans,
    pub extent: Option<u64>,
    /// The least offset of a request that moved anything.
    pub lowest: u64,
    /// At the first request and at the last.
    pub ticks: (u64, u64),
    pub samples: Sampler,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: Time,
    pub end: Time,
    pub ops: u64,
    pub bytes: Both<u64>,
}

/// Most files have one burst.
pub type Spans = SmallVec<[Span; 1]>;

/// The calls of one upper layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerUse {
    pub tallies: Both<Tally>,
    pub collective: Both<u64>,
    pub nonblocking: u64,
    pub calls: Calls,
    pub datasets: Datasets,
}

impl Usage {
    /// A request counts toward the pattern only if it `is_judged`.
    pub fn add(&mut self, call: &Call, settings: &Settings, is_pipe: bool, is_judged: bool) {
        let op = call.event.op;
        match (UpperLayer::of(op.layer()), op.direction()) {
            (Some(layer), _) => self.layers.entry(layer).add(call),
            (None, Some(direction)) if call.event.result >= 0 => {
                self.data.get_or_insert_default().add(call, direction, settings, is_pipe, is_judged);
            }
            _ => {
                self.calls.add(call);
                if let Some(data) = self.data.as_mut().filter(|_| op == Op::Open) {
                    data.patterns.iter_mut().for_each(AccessPattern::reopen);
                }
            }
        }
    }

    /// Takes a call of HDF5's with the `requests` inside it, or a mark that tells a property.
    pub fn add_to_dataset(&mut self, call: &Call, names: &Names, requests: Both<Amount>) {
        datasets::add(&mut self.layers.entry(UpperLayer::Hdf5).datasets, call, names, requests);
    }

    pub fn writes(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.tallies[WRITE].ops > 0)
    }

    /// Whether it read or wrote, at any layer.
    pub fn moves_data(&self) -> bool {
        self.data.is_some() || self.layers.iter().any(|(_, layer)| layer.moves_data())
    }

    pub fn has_long_lists(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.bursts.len() + data.samples.kept.len() > LONG_LISTS)
            || self.layers.iter().any(|(_, layer)| layer.datasets.len() > LONG_LISTS)
    }

    /// Whether it did more than to close or duplicate a descriptor.
    pub fn is_notable(&self) -> bool {
        let counts = Calls { other_busy: 0, ..self.calls };
        counts != Calls::default() || self.data.is_some() || !self.layers.is_empty()
    }
}

impl Calls {
    fn add(&mut self, call: &Call) {
        let mut busy = &mut self.other_busy;
        match call.event.op {
            _ if call.event.result < 0 => self.errors += 1,
            Op::Open | Op::MpiOpen => self.opens += 1,
            Op::Seek => self.seeks += 1,
            Op::Stat => self.stats += 1,
            Op::Truncate | Op::Allocate => self.resizes += 1,
            Op::Map => (self.maps, self.read_maps) = (self.maps + 1, self.read_maps + u64::from(call.event.aux == 0)),
            Op::Mapped => {
                self.estimated_maps += u64::from(call.event.aux & mapped::LAST != 0);
                self.mapped_bytes = self.mapped_bytes.saturating_add(call.event.size);
            }
            Op::Rename | Op::Unlink => self.name_changes += 1,
            Op::Fsync | Op::Fdatasync | Op::SyncRange | Op::SyncAll | Op::StdioFlush | Op::MpiSync => {
                self.syncs += 1;
                busy = &mut self.sync_busy;
            }
            _ => {}
        }
        *busy = busy.saturating_add(call.event.duration);
    }

    pub fn merge(&mut self, other: &Self) {
        self.opens += other.opens;
        self.seeks += other.seeks;
        self.stats += other.stats;
        self.syncs += other.syncs;
        self.resizes += other.resizes;
        self.maps += other.maps;
        self.read_maps += other.read_maps;
        self.estimated_maps += other.estimated_maps;
        self.mapped_bytes = self.mapped_bytes.saturating_add(other.mapped_bytes);
        self.name_changes += other.name_changes;
        self.errors += other.errors;
        self.sync_busy = self.sync_busy.saturating_add(other.sync_busy);
        self.other_busy = self.other_busy.saturating_add(other.other_busy);
    }
}

impl Data {
    /// Adds the requests of `sequence` as [`Self::add`] would one by one. They are judged, and not sampled.
    pub fn add_sequence(&mut self, sequence: &Sequence, direction: Direction) {
        let (way, mut bytes) = (direction as usize, [0; 2]);
        bytes[way] = sequence.bytes();
        self.tallies[way].add_equal(sequence.count, sequence.size, sequence.busy);
        self.patterns[way].add_sequence(sequence);
        self.extent = self.extent.max(Some(sequence.next_offset));
        Span { start: sequence.start, end: sequence.end, ops: sequence.count, bytes }.join(&mut self.bursts, Time::MAX);
    }

    /// At least so many bytes were moved over places that the process had moved before, in that direction.
    pub fn repeated(&self) -> Both<u64> {
        let reach = self.extent.map_or(u64::MAX, |extent| extent.saturating_sub(self.lowest));
        let [read, written] = [READ, WRITE].map(|way| self.tallies[way].bytes);
        // What it has written anew is worth reading again.
        [read.saturating_sub(reach.max(written)), written.saturating_sub(reach)]
    }

    #[inline(always)]
    pub fn add(&mut self, call: &Call, direction: Direction, settings: &Settings, is_pipe: bool, is_judged: bool) {
        let (way, moved) = (direction as usize, call.event.moved());
        self.tallies[way].add(call);
        if is_pipe {
            return;
        }
        if call.context.within_io {
            self.within.entry(UpperLayer::MpiIo)[way].add(call);
        }
        let offset = Some(call.event.offset).filter(|&offset| offset != NO_OFFSET);
        if let Some(offset) = offset {
            if is_judged {
                self.patterns[way].add(offset, moved)
            } else {
                self.patterns[way].interrupt()
            }
            if moved > 0 {
                self.lowest = self.extent.map_or(offset, |_| self.lowest.min(offset));
                self.extent = self.extent.max(Some(offset.saturating_add(moved)));
            }
        }
        if self.bursts.is_empty() {
            self.ticks.0 = call.context.tick;
        }
        self.ticks.1 = call.context.tick;
        let bytes = if way == READ { [moved, 0] } else { [0, moved] };
        Span { start: call.start(), end: call.end(), ops: 1, bytes }.join(&mut self.bursts, settings.gap);
        self.samples.add(settings.sample_room, call, offset, direction == Direction::Write);
    }
}

impl Span {
    /// Adds this to the last of `bursts`, or after it if at least `gap` lies between them.
    #[inline(always)]
    pub fn join(self, bursts: &mut Spans, gap: Time) {
        match bursts.last_mut() {
            Some(last) if self.start.saturating_sub(last.end) < gap => {
                (last.start, last.end) = (last.start.min(self.start), last.end.max(self.end));
                last.ops += self.ops;
                last.bytes[READ] += self.bytes[READ];
                last.bytes[WRITE] += self.bytes[WRITE];
            }
            _ => bursts.push(self),
        }
    }
}

impl LayerUse {
    fn add(&mut self, call: &Call) {
        let event = &call.event;
        let Some(direction) = event.op.direction().filter(|_| event.result >= 0) else { return self.calls.add(call) };
        let tally = &mut self.tallies[direction as usize];
        if event.op.layer() == Layer::Stdio && event.aux > 0 {
            // A run of one-character calls.
            return tally.add_equal(event.moved().max(1), event.moved().min(1), 0);
        }
        tally.add(call);
        self.collective[direction as usize] +=
            u64::from(matches!(event.op, Op::MpiWriteAll | Op::MpiReadAll | Op::Hdf5WriteAll | Op::Hdf5ReadAll));
        self.nonblocking += u64::from(event.aux == 1);
    }

    pub fn merge(&mut self, other: &Self) {
        for way in [READ, WRITE] {
            self.tallies[way].merge(&other.tallies[way]);
            self.collective[way] += other.collective[way];
        }
        self.nonblocking += other.nonblocking;
        self.calls.merge(&other.calls);
        other.datasets.iter().for_each(|(name, theirs)| self.datasets.entry(name.clone()).or_default().merge(theirs));
    }

    pub fn moves_data(&self) -> bool {
        self.tallies.iter().any(|tally| tally.ops > 0)
    }
}
