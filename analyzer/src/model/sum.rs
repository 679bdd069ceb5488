//! Adds up uses of one file, in room that does not grow with their number.

use std::collections::BTreeMap;

use super::job::Job;
use super::summary::{Both, Calls, FileUse, LayerUse, Span, Steps, Tally, Usage};
use super::{Pattern, PatternShares, Sample};
use crate::read::Time;

/// The most samples that one file keeps, of all its processes together.
pub const MAX_SAMPLES: usize = 4096;

#[derive(Default)]
pub struct Sum {
    /// Each member that used the file, by its place, with what it did. One may come more than once.
    pub users: Vec<(u32, Did)>,
    pub is_device: bool,
    pub calls: Calls,
    pub tallies: Both<Tally>,
    pub under_mpi: Option<Box<Both<Tally>>>,
    pub stdio: Option<Box<LayerUse>>,
    pub mpi_io: Option<Box<LayerUse>>,
    pub extent: Option<u64>,
    pub repeated: Both<u64>,
    pub ticks: Option<(u64, u64)>,
    pub patterns: Both<Patterns>,
    /// On the aligned clock, in no order.
    pub spans: Vec<Span>,
    pub samples: Vec<Sample>,
    /// Of the samples that `absorb` has seen, one in two to this power is kept.
    thinning: u32,
    samples_seen: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Did {
    pub move_data: bool,
    pub move_data_by_mpi: bool,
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

impl Sum {
    /// Adds `usage`, which is that of the use `file` of the member at `place`.
    pub fn add(&mut self, job: &Job, place: usize, file: &FileUse, usage: &Usage) {
        let member = &job.members[place];
        let move_data_by_mpi = usage.mpi_io.as_ref().is_some_and(|layer| layer.moves_data());
        add_distinct(&mut self.users, (place as u32, Did { move_data: usage.moves_data(), move_data_by_mpi }));
        self.is_device |= file.is_device;
        self.calls.merge(&usage.calls);
        self.merge_layers(&usage.stdio, &usage.mpi_io);
        let Some(data) = &usage.data else { return };
        let ticks = Some(data.ticks).filter(|&(_, last)| last > 0);
        self.merge_requests(&data.tallies, &data.under_mpi, data.extent, ticks);
        self.repeated.iter_mut().zip(data.repeated()).for_each(|(sum, bytes)| *sum += bytes);
        self.patterns.iter_mut().zip(&data.steps).for_each(|(patterns, steps)| patterns.add(steps));
        let aligned = |span: &Span| Span { start: member.aligned(span.start), end: member.aligned(span.end), ..*span };
        self.spans.extend(data.bursts.iter().map(aligned));
        self.samples.extend(job.samples(member, &data.samples.kept));
    }

    pub fn merge(&mut self, other: &Self) {
        other.users.iter().for_each(|&user| add_distinct(&mut self.users, user));
        self.is_device |= other.is_device;
        self.calls.merge(&other.calls);
        self.merge_layers(&other.stdio, &other.mpi_io);
        self.merge_requests(&other.tallies, &other.under_mpi, other.extent, other.ticks);
        self.repeated.iter_mut().zip(other.repeated).for_each(|(sum, bytes)| *sum += bytes);
        self.patterns.iter_mut().zip(&other.patterns).for_each(|(ours, theirs)| ours.merge(theirs));
        self.spans.extend(&other.spans);
        self.samples.extend(&other.samples);
    }

    /// As `merge`, for a sum that takes in any number of others: it joins bursts and thins samples as it goes.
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

    fn merge_layers(&mut self, stdio: &Option<Box<LayerUse>>, mpi_io: &Option<Box<LayerUse>>) {
        for (ours, theirs) in [(&mut self.stdio, stdio), (&mut self.mpi_io, mpi_io)] {
            if let Some(theirs) = theirs {
                ours.get_or_insert_default().merge(theirs);
            }
        }
    }

    fn merge_requests(
        &mut self,
        tallies: &Both<Tally>,
        under_mpi: &Option<Box<Both<Tally>>>,
        extent: Option<u64>,
        ticks: Option<(u64, u64)>,
    ) {
        merge_both(&mut self.tallies, tallies);
        if let Some(under_mpi) = under_mpi {
            merge_both(self.under_mpi.get_or_insert_default(), under_mpi);
        }
        self.extent = self.extent.max(extent);
        self.ticks = [self.ticks, ticks].into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// Of both directions together.
    pub fn pattern(&self) -> Option<Pattern> {
        let [read, write] = &self.patterns;
        agree(read.agreed, write.agreed).or(read.pattern()).or(write.pattern())
    }
}

impl Patterns {
    fn add(&mut self, steps: &Steps) {
        self.agreed = agree(self.agreed, steps.pattern());
        self.has_offsets |= steps.has_offsets();
        self.judged += steps.judged;
        self.sequential += steps.sequential;
        self.misaligned += steps.misaligned;
        if let Some((stride, jumps)) = steps.stride() {
            *self.strides.entry(stride).or_default() += jumps;
        }
    }

    fn merge(&mut self, other: &Self) {
        self.agreed = agree(self.agreed, other.agreed);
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

fn agree(a: Option<Pattern>, b: Option<Pattern>) -> Option<Pattern> {
    [a, b].into_iter().flatten().reduce(|a, b| if a == b { a } else { Pattern::Mixed })
}

pub fn merge_both(sum: &mut Both<Tally>, more: &Both<Tally>) {
    sum.iter_mut().zip(more).for_each(|(sum, tally)| sum.merge(tally));
}

/// The bursts of `spans`, which are in the order of their starts.
pub fn joined(spans: impl IntoIterator<Item = Span>, gap: Time) -> Vec<Span> {
    let mut bursts = Vec::new();
    spans.into_iter().for_each(|span| span.join(&mut bursts, gap));
    bursts
}

/// Adds to a list that stands for a set. It may hold an item twice, but never grows for that.
pub fn add_distinct<T: Ord>(list: &mut Vec<T>, item: T) {
    if list.last() == Some(&item) {
        return;
    }
    if list.len() == list.capacity() {
        list.sort_unstable();
        list.dedup();
        list.reserve_exact(list.len().max(1));
    }
    list.push(item);
}
