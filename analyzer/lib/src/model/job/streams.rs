//! All the streams of a trace together: who descends from whom, and one clock for them all.

use std::collections::BTreeSet;
use std::sync::Arc;

use ckptrace_shared::metadata::{Ending, Origin, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::member::{Member, state};
use super::ranks;
use crate::model::report::{ImageBurst, Part, Role, Sample, Stall, Supervision, seconds};
use crate::model::summary::{FileUse, NameTable, Request, Summary, Transfer};
use crate::read::Time;

pub struct Job {
    /// The streams, in the order of their starts by their own clocks.
    pub members: Vec<Member>,
    /// The keys and paths of the members' uses.
    pub names: NameTable,
    /// The hosts' names, sorted.
    pub hosts: Vec<String>,
    /// The paths of the programs that ran.
    pub programs: FxHashSet<String>,
    /// The places of the streams of `ckptrace run` itself.
    runners: Vec<usize>,
    /// The start of the first stream, on the aligned clock.
    pub origin: Time,
    /// For each host, how far its clock is ahead of the launcher's, if that is known.
    pub offsets: Vec<Option<Time>>,
    /// If `ckptrace job` ran it.
    pub supervision: Option<Arc<Supervision>>,
}

impl Job {
    /// `summaries` are of distinct streams.
    pub fn new(mut summaries: Vec<Box<Summary>>, names: NameTable, supervision: Option<Supervision>) -> Self {
        summaries.sort_by_cached_key(|summary| (summary.identity.start, summary.identity.stream));
        let hosts: BTreeSet<_> = summaries.iter().map(|summary| &summary.identity.host).collect();
        let hosts: Vec<_> = hosts.into_iter().map(|host| host.to_string()).collect();
        let places: FxHashMap<_, _> = summaries.iter().map(|summary| summary.identity.stream).zip(0..).collect();
        let identities = summaries.iter().map(|summary| &summary.identity);
        let replaced: FxHashSet<_> =
            identities.filter(|id| id.origin == Origin::Exec).map(|id| id.predecessor).collect();
        let member = |summary: Box<Summary>| Member {
            host: hosts.partition_point(|host| **host < *summary.identity.host),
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
        let programs =
            members.iter().flat_map(|member| member.exec.as_deref().into_iter().chain([&*member.identity.program]));
        let programs: FxHashSet<_> = programs.collect();
        // One whose command went well is only there for the kernel's counters.
        let is_telling = |it: &Member| it.fate.ending != Some(Ending::Exit(0)) || !it.fate.remarks.is_empty();
        let is_runner =
            |&place: &usize| members[place].identity.source == Source::Runner && is_telling(&members[place]);
        let runners = (0..members.len()).filter(is_runner).collect();
        let (programs, supervision) = (programs.into_iter().map(String::from).collect(), supervision.map(Arc::new));
        let mut job = Self { names, programs, runners, members, hosts, origin: 0, offsets: Vec::new(), supervision };
        let first_streams = job.furthest_ancestors(|member, _| member.identity.origin == Origin::Restart);
        for (place, &first) in first_streams.iter().enumerate() {
            let first = &job.members[first].identity;
            let is_restored = first.origin == Origin::Restart && first.predecessor != 0;
            job.members[place].lineage = if is_restored { first.predecessor } else { first.stream };
        }
        ranks::settle(&mut job.members, &first_streams);
        job.align(vec![None; job.hosts.len()]);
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

    /// Puts all times on one clock, given the offset of each host's.
    pub fn align(&mut self, offsets: Vec<Option<Time>>) {
        for member in &mut self.members {
            member.shift = clock_shift(offsets[member.host]);
        }
        self.offsets = offsets;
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

    /// Those of [`Self::runners`] that had started by `time`, on their own clocks.
    pub fn runners_before(&self, time: Time) -> impl DoubleEndedIterator<Item = &Member> {
        let started = self.runners.partition_point(|&place| self.members[place].identity.start <= time);
        self.runners[..started].iter().map(|&place| &self.members[place])
    }

    /// The uses that the summary of `member` keeps in memory.
    pub fn uses<'a>(&'a self, member: &'a Member) -> impl Iterator<Item = FileUse<'a>> {
        member.uses.iter(&self.names).map(|listed| listed.file)
    }

    /// The events that the tracer dropped.
    pub fn lost_events(&self) -> u64 {
        self.processes().fold(0, |sum, (_, member)| member.fate.lost.saturating_add(sum))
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

/// A smaller offset could be the barrier's own spread, and is left alone.
const CORRECT_FROM: Time = 100_000_000;

/// What to take off the times of a host with this `offset`.
pub fn clock_shift(offset: Option<Time>) -> Time {
    offset.filter(|offset| offset.saturating_abs() > CORRECT_FROM).unwrap_or(0)
}
