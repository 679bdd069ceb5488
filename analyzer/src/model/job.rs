//! All the streams of a trace together: who descends from whom, and one clock for them all.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use ckptrace_shared::metadata::{Ending, Origin, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::{Request, Summary, Transfer};
use super::{Custody, ImageBurst, Part, Role, Sample, Stall, State, Supervision, folder_of, ranks};
use crate::read::Time;

pub struct Job {
    /// In the order of their starts, by their own clocks.
    pub members: Vec<Member>,
    /// Sorted.
    pub hosts: Vec<String>,
    /// The paths of the programs that ran.
    pub programs: FxHashSet<String>,
    /// The places of the streams of `ckptrace run` itself.
    runners: Vec<usize>,
    /// The start of the first stream, on the aligned clock.
    pub origin: Time,
    /// If `ckptrace job` ran it.
    pub supervision: Option<Arc<Supervision>>,
}

/// A stream, and what only the other streams can tell of it.
pub struct Member {
    summary: Summary,
    pub host: usize,
    pub kind: ProgramKind,
    pub predecessor: Option<usize>,
    /// The same for all the lives of a process that was checkpointed and restored.
    pub lineage: u64,
    pub rank: Option<u32>,
    pub role: Role,
    pub state: State,
    /// What to take off its times to align them.
    pub shift: Time,
}

impl Deref for Member {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

pub fn seconds(nanoseconds: impl Into<i128>) -> f64 {
    nanoseconds.into() as f64 / 1e9
}

impl Job {
    /// `summaries` are of distinct streams.
    pub fn new(mut summaries: Vec<Summary>) -> Self {
        summaries.sort_by_cached_key(|summary| (summary.identity.start, summary.identity.stream));
        let hosts: BTreeSet<_> = summaries.iter().map(|summary| &summary.identity.host).collect();
        let hosts: Vec<_> = hosts.into_iter().cloned().collect();
        let places: FxHashMap<_, _> = summaries.iter().map(|summary| summary.identity.stream).zip(0..).collect();
        let identities = summaries.iter().map(|summary| &summary.identity);
        let replaced: FxHashSet<_> =
            identities.filter(|id| id.origin == Origin::Exec).map(|id| id.predecessor).collect();
        let member = |summary: Summary| Member {
            host: hosts.partition_point(|host| *host < summary.identity.host),
            kind: summary.identity.kind(),
            predecessor: places.get(&summary.identity.predecessor).copied(),
            lineage: summary.identity.stream,
            rank: None,
            role: Role::Other,
            state: state(&summary, replaced.contains(&summary.identity.stream)),
            shift: 0,
            summary,
        };
        let members: Vec<_> = summaries.into_iter().map(member).collect();
        let programs = members.iter().flat_map(|member| member.exec.iter().chain([&member.identity.program]));
        let runners = (0..members.len()).filter(|&place| members[place].identity.source == Source::Runner).collect();
        let mut job =
            Self { programs: programs.cloned().collect(), runners, members, hosts, origin: 0, supervision: None };
        let first_lives = job.furthest_ancestors(|member, _| member.identity.origin == Origin::Restart);
        for (place, &first) in first_lives.iter().enumerate() {
            let first = &job.members[first].identity;
            let is_restored = first.origin == Origin::Restart && first.predecessor != 0;
            job.members[place].lineage = if is_restored { first.predecessor } else { first.stream };
        }
        ranks::settle(&mut job.members, &first_lives);
        job.align(&[]);
        job
    }

    /// For each member, the last one that is reached by stepping to the predecessor while `steps` allows it.
    pub fn furthest_ancestors(&self, steps: impl Fn(&Member, &Member) -> bool) -> Vec<usize> {
        let mut furthest: Vec<Option<usize>> = vec![None; self.members.len()];
        for first in 0..self.members.len() {
            let (mut chain, mut at) = (Vec::new(), first);
            // Each member stands for itself until the end is known, which also ends a damaged trace's cycle.
            while furthest[at].is_none() {
                furthest[at] = Some(at);
                chain.push(at);
                let member = &self.members[at];
                at = member.predecessor.filter(|&before| steps(member, &self.members[before])).unwrap_or(at);
            }
            let end = furthest[at];
            chain.into_iter().for_each(|place| furthest[place] = end);
        }
        furthest.into_iter().flatten().collect()
    }

    /// Takes each host's shift off its times.
    pub fn align(&mut self, shifts: &[Time]) {
        for member in &mut self.members {
            member.shift = shifts.get(member.host).copied().unwrap_or(0);
        }
        let timed = self.members.iter().filter(|member| member.identity.has_starts());
        self.origin = timed.map(|member| member.aligned(member.identity.start)).min().unwrap_or(0);
    }

    /// The streams that are processes, with their places.
    pub fn processes(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter(|(_, member)| member.identity.source != Source::Runner)
    }

    /// The streams of `ckptrace run` itself, in the order of their starts.
    pub fn runners(&self) -> impl DoubleEndedIterator<Item = &Member> {
        self.runners.iter().map(|&place| &self.members[place])
    }

    /// What `ckptrace job` did with the checkpoint of the image at `path`, and whether that passed its check.
    pub fn custody(&self, path: &str, start_s: Option<f64>) -> Option<(Custody, bool)> {
        self.supervision.as_ref()?.fate(folder_of(path), seconds(self.origin) + start_s?)
    }

    /// A `time` of `member`, in seconds from the start of the trace.
    pub fn moment(&self, member: &Member, time: Time) -> Option<f64> {
        member.identity.has_starts().then(|| seconds(member.aligned(time).saturating_sub(self.origin)))
    }

    /// `before` is the number of the image's bytes that precede `transfer`.
    pub fn burst(&self, member: &Member, name: Part, transfer: &Transfer, before: u64) -> ImageBurst {
        let fully_timed = member.identity.has_starts() && member.identity.has_durations();
        let stalls = transfer.pauses.iter().filter(|_| fully_timed).filter_map(|pause| {
            let start_s = self.moment(member, pause.start)?;
            Some(Stall { start_s, duration_s: seconds(pause.duration), offset: before + pause.offset })
        });
        ImageBurst {
            name,
            ops: transfer.tally.ops,
            bytes: transfer.tally.bytes,
            start_s: transfer.span.and_then(|(start, _)| self.moment(member, start)),
            end_s: transfer.end().and_then(|end| self.moment(member, end)),
            io_s: member.busy(transfer.tally.busy),
            sizes: transfer.tally.sizes(),
            stalls: stalls.collect(),
            stalled_s: fully_timed.then(|| seconds(transfer.paused)),
        }
    }

    pub fn samples(&self, member: &Member, requests: &[Request]) -> impl Iterator<Item = Sample> {
        requests.iter().filter_map(move |&Request { start, duration, offset, size, is_write }| {
            Some(Sample { time_s: self.moment(member, start)?, duration_s: seconds(duration), offset, size, is_write })
        })
    }
}

impl Member {
    pub fn aligned(&self, time: Time) -> Time {
        time.saturating_sub(self.shift)
    }

    pub fn has_ended_well(&self) -> bool {
        self.state == State::Replaced || self.state == State::Exited && self.fate.ending == Some(Ending::Exit(0))
    }

    /// Its times can be set beside a file's. Those of a log may lack the day or the time zone.
    pub fn has_dates(&self) -> bool {
        self.identity.has_starts() && self.identity.source != Source::Strace
    }

    /// Time that it spent inside calls, if they were timed.
    pub fn busy(&self, nanoseconds: u64) -> Option<f64> {
        self.identity.has_durations().then(|| seconds(nanoseconds))
    }

    /// Its exit status, and the signal that ended it.
    pub fn status(&self) -> (Option<u8>, Option<u8>) {
        match self.fate.ending {
            Some(Ending::Exit(status)) => (Some(status), None),
            Some(Ending::Signal(signal)) => (None, Some(signal)),
            _ => (None, None),
        }
    }
}

fn state(summary: &Summary, has_successor: bool) -> State {
    match summary.fate.ending {
        _ if summary.fate.damaged => State::Incomplete,
        Some(Ending::Exit(_)) => State::Exited,
        Some(Ending::Exec) => State::Replaced,
        Some(Ending::Recovered) if summary.exec.is_some() => State::Replaced,
        Some(Ending::Signal(_) | Ending::Recovered) => State::Killed,
        Some(Ending::Detached) => State::Detached,
        None if summary.exec.is_some() && has_successor => State::Replaced,
        None if summary.fate.running => State::Running,
        None => State::Incomplete,
    }
}

/// The sum of `values`, if all are known.
pub fn total(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values.into_iter().try_fold(0.0, |sum, value| Some(sum + value?))
}

pub fn earliest(moments: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    moments.into_iter().flatten().reduce(f64::min)
}

pub fn latest(moments: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    moments.into_iter().flatten().reduce(f64::max)
}

/// From `start` to `end`, to the nanosecond.
pub fn elapsed(start: Option<f64>, end: Option<f64>) -> Option<f64> {
    Some(((end? - start?) * 1e9).round().max(0.0) / 1e9)
}

/// Of an even number of values, the mean of the middle two. It leaves them sorted.
pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}

pub fn sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Appends `item`, and lends it back.
pub fn pushed<T>(list: &mut Vec<T>, item: T) -> &mut T {
    list.push(item);
    list.last_mut().expect("it was just added")
}
