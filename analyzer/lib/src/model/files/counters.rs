//! Adds up uses of one file, in room that does not grow with their number.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::lists::add_distinct;
use crate::model::job::Job;
use crate::model::report::{ByLayer, Pattern, PatternShares, Sample, Totals, UpperLayer, seconds};
use crate::model::summary::{AccessPattern, Both, Calls, FileUse, LayerUse, Span, Spans, Tally, Usage};
use crate::read::Time;

/// The most samples that one file keeps, of all its processes together.
pub const MAX_SAMPLES: usize = 4096;

#[derive(Default)]
pub struct Counters {
    /// The index of each member that used the file, and how it did. A member may come more than once.
    pub users: SmallVec<[(u32, DataUse); 2]>,
    pub is_device: bool,
    pub calls: Calls,
    pub tallies: Both<Tally>,
    pub within: ByLayer<Both<Tally>>,
    pub layers: ByLayer<LayerUse>,
    pub extent: Option<u64>,
    pub repeated: Both<u64>,
    pub ticks: Option<(u64, u64)>,
    pub patterns: Both<Patterns>,
    /// The bursts of each use, on the aligned clock and in no order.
    pub spans: Spans,
    pub samples: Vec<Sample>,
    /// Of the samples that `absorb` has seen, one in two to this power is kept.
    thinning: u32,
    samples_seen: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DataUse {
    /// The process read or wrote the file at any layer.
    pub moves_data: bool,
    /// For each of [`UpperLayer::ALL`], whether the process read or wrote the file there.
    pub in_layers: [bool; UpperLayer::ALL.len()],
}

/// The patterns of several uses, in one direction.
#[derive(Default)]
pub struct Patterns {
    agreed: Option<Pattern>,
    has_offsets: bool,
    judged: u64,
    sequential: u64,
    pub misaligned: u64,
    /// The jumps that each stride explains.
    strides: BTreeMap<i64, u64>,
}

impl Counters {
    /// Adds `usage`, which is that of the use `file` of the member at `place`.
    pub fn add(&mut self, job: &Job, place: usize, file: &FileUse, usage: &Usage) {
        let member = &job.members[place];
        let in_layers = UpperLayer::ALL.map(|layer| usage.layers.get(layer).is_some_and(LayerUse::moves_data));
        add_distinct(&mut self.users, (place as u32, DataUse { moves_data: usage.moves_data(), in_layers }));
        self.is_device |= file.is_device;
        self.calls.merge(&usage.calls);
        self.merge_layers(&usage.layers);
        let Some(data) = &usage.data else { return };
        let ticks = Some(data.ticks).filter(|&(_, last)| last > 0);
        self.merge_requests(&data.tallies, &data.within, data.extent, ticks);
        self.repeated.iter_mut().zip(data.repeated()).for_each(|(counters, bytes)| *counters += bytes);
        self.patterns.iter_mut().zip(&data.patterns).for_each(|(patterns, access)| patterns.add(access));
        let aligned = |span: &Span| Span { start: member.aligned(span.start), end: member.aligned(span.end), ..*span };
        self.spans.extend(data.bursts.iter().map(aligned));
        if !data.samples.kept.is_empty() {
            self.samples.extend(job.samples(member, &data.samples.kept));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.users.iter().for_each(|&user| add_distinct(&mut self.users, user));
        self.is_device |= other.is_device;
        self.calls.merge(&other.calls);
        self.merge_layers(&other.layers);
        self.merge_requests(&other.tallies, &other.within, other.extent, other.ticks);
        self.repeated.iter_mut().zip(other.repeated).for_each(|(counters, bytes)| *counters += bytes);
        self.patterns.iter_mut().zip(&other.patterns).for_each(|(ours, theirs)| ours.merge(theirs));
        self.spans.extend_from_slice(&other.spans);
        self.samples.extend(&other.samples);
    }

    /// As `merge`, for counters that take in any number of others: it joins bursts and thins samples as it goes.
    pub fn absorb(&mut self, mut other: Self, gap: Time) {
        other.samples.retain(|_| {
            self.samples_seen += 1;
            self.samples_seen.trailing_zeros() >= self.thinning
        });
        if self.spans.len() + other.spans.len() > self.spans.capacity() {
            self.spans.sort_by_key(|span| span.start);
            self.spans = joined(self.spans.drain(..), gap);
            self.spans.reserve(self.spans.len());
        }
        self.merge(&other);
        if self.samples.len() > MAX_SAMPLES {
            self.samples = self.samples.iter().step_by(2).copied().collect();
            self.thinning += 1;
        }
    }

    fn merge_layers(&mut self, layers: &ByLayer<LayerUse>) {
        layers.iter().for_each(|(layer, theirs)| self.layers.entry(layer).merge(theirs));
    }

    fn merge_requests(
        &mut self,
        tallies: &Both<Tally>,
        within: &ByLayer<Both<Tally>>,
        extent: Option<u64>,
        ticks: Option<(u64, u64)>,
    ) {
        merge_both(&mut self.tallies, tallies);
        within.iter().for_each(|(layer, theirs)| merge_both(self.within.entry(layer), theirs));
        self.extent = self.extent.max(extent);
        self.ticks = [self.ticks, ticks].into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// The pattern of reads and writes together.
    pub fn pattern(&self) -> Option<Pattern> {
        let [read, write] = &self.patterns;
        Pattern::of_both(read.agreed, write.agreed).or(read.pattern()).or(write.pattern())
    }
}

impl Patterns {
    fn add(&mut self, access: &AccessPattern) {
        self.agreed = Pattern::of_both(self.agreed, access.pattern());
        self.has_offsets |= access.has_offsets();
        self.judged += access.judged;
        self.sequential += access.sequential;
        self.misaligned += access.misaligned;
        if let Some((stride, jumps)) = access.stride() {
            *self.strides.entry(stride).or_default() += jumps;
        }
    }

    fn merge(&mut self, other: &Self) {
        self.agreed = Pattern::of_both(self.agreed, other.agreed);
        self.has_offsets |= other.has_offsets;
        self.judged += other.judged;
        self.sequential += other.sequential;
        self.misaligned += other.misaligned;
        other.strides.iter().for_each(|(&stride, jumps)| *self.strides.entry(stride).or_default() += jumps);
    }

    fn pattern(&self) -> Option<Pattern> {
        // A lone request is out of order with nothing.
        self.agreed.or(self.has_offsets.then_some(Pattern::Sequential))
    }

    pub fn shares(&self) -> Option<PatternShares> {
        let strided = self.strides.values().sum();
        let share = |requests: u64| requests as f64 / self.judged.max(1) as f64;
        Some(PatternShares {
            pattern: self.pattern()?,
            sequential: if self.judged == 0 { 1.0 } else { share(self.sequential) },
            strided: share(strided),
            random: share(self.judged.saturating_sub(self.sequential + strided)),
            stride: self.strides.iter().max_by_key(|&(_, jumps)| jumps).map(|(&stride, _)| stride),
        })
    }
}

pub fn merge_both(counters: &mut Both<Tally>, more: &Both<Tally>) {
    counters.iter_mut().zip(more).for_each(|(counters, tally)| counters.merge(tally));
}

/// The bursts of `spans`, which are in the order of their starts.
pub fn joined(spans: impl IntoIterator<Item = Span>, gap: Time) -> Spans {
    let mut bursts = Spans::new();
    spans.into_iter().for_each(|span| span.join(&mut bursts, gap));
    bursts
}

pub fn totals([read, write]: &Both<Tally>, timed: bool) -> Totals {
    Totals {
        reads: read.ops,
        writes: write.ops,
        bytes_read: read.bytes,
        bytes_written: write.bytes,
        read_s: timed.then(|| seconds(read.busy)),
        write_s: timed.then(|| seconds(write.busy)),
    }
}
