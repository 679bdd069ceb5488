//! Puts the shares of different processes together into checkpoints.

use std::collections::{BTreeMap, VecDeque};

use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::savers::Saver;
use super::shares::Share;
use crate::model::job::{Job, Member};
use crate::model::report::{Role, State};
use crate::read::Time;

#[derive(Default)]
pub struct Together<'a> {
    /// The earliest first. There is at least one.
    pub shares: Vec<Share<'a>>,
    /// How each process stands that wrote in the checkpoint before, and that was cut off or has yet to begin.
    pub absent: Vec<State>,
    /// Its processes wait for each other, so that each stands still until the last has saved.
    pub is_in_step: bool,
    /// Tells apart the jobs that ran at the same time, from 0.
    pub job: usize,
}

impl Together<'_> {
    pub fn start(&self) -> Time {
        self.shares[0].start
    }
}

/// The result is in the order of time.
pub fn join<'a>(job: &Job, mut savers: Vec<Saver<'a>>) -> Vec<Together<'a>> {
    let launches = job.furthest_ancestors(|member, _| member.kind != ProgramKind::Launcher);
    let launches: FxHashMap<_, _> = job.members.iter().map(|member| member.identity.stream).zip(launches).collect();
    let join_run = |run| jobs(run, &launches).into_iter().enumerate().flat_map(|(job, savers)| join_job(job, savers));
    savers.sort_by_key(|saver| saver.span);
    let (mut all, mut run, mut run_end) = (Vec::new(), Vec::new(), Time::MIN);
    for saver in savers {
        let (start, end) = saver.span;
        if start > run_end {
            all.extend(join_run(std::mem::take(&mut run)));
        }
        run_end = run_end.max(end);
        run.push(saver);
    }
    all.extend(join_run(run));
    all.sort_by_key(Together::start);
    all
}

/// A rank of a restarted run that has saved nothing yet is missed by the rank that it took the place of.
pub fn miss_newcomers(job: &Job, joined: &mut [Together]) {
    let part = |member: &Member| Some((member.identity.program.clone(), member.rank?));
    let shares = || joined.iter().flat_map(|together| &together.shares);
    let writers: FxHashSet<_> = shares().map(|share| share.member.identity.stream).collect();
    let is_idle =
        |it: &&Member| it.role == Role::Rank && !it.has_ended_well() && !writers.contains(&it.identity.stream);
    let (parts, mut before) =
        (|it: &Together| FxHashSet::from_iter(it.shares.iter().map(|it| part(it.member))), FxHashMap::default());
    for member in job.processes().map(|(_, member)| member).filter(is_idle) {
        let place = joined.partition_point(|together| together.start() < member.aligned(member.identity.start));
        if place == 0 || place == joined.len() {
            continue;
        }
        let (old, new) = before.entry(place).or_insert_with(|| (parts(&joined[place - 1]), parts(&joined[place])));
        let (first, own) = (joined[place].shares[0].member, part(member));
        let is_same_run = first.aligned(first.identity.start) <= member.aligned(member.fate.end);
        if is_same_run && own.is_some() && old.contains(&own) && new.insert(own) {
            joined[place].absent.push(member.state);
        }
    }
}

/// Divides `savers` that ran at one time into jobs. `launches` gives the launcher or the first process above each stream.
///
/// Each launch is a job, except that ranks may be launched one by one or node by node.
fn jobs<'a>(savers: Vec<Saver<'a>>, launches: &FxHashMap<u64, usize>) -> Vec<Vec<Saver<'a>>> {
    let mut by_launch: BTreeMap<usize, Vec<Saver>> = BTreeMap::new();
    for saver in savers {
        by_launch.entry(launches[&saver.saves[0][0].member.identity.stream]).or_default().push(saver);
    }
    let (mut ranked, mut others) = (Vec::<(FxHashSet<u32>, Vec<Saver>)>::new(), Vec::new());
    for savers in by_launch.into_values() {
        let ranks: FxHashSet<_> = savers.iter().filter_map(|it| it.saves[0][0].member.identity.claimed_rank).collect();
        match ranked.iter_mut().find(|(taken, _)| taken.is_disjoint(&ranks)) {
            _ if ranks.is_empty() => others.push(savers),
            Some((taken, all)) => {
                taken.extend(ranks);
                all.extend(savers);
            }
            None => ranked.push((ranks, savers)),
        }
    }
    ranked.into_iter().map(|(_, savers)| savers).chain(others).collect()
}

/// Ranks that make MPI calls from save to save keep in step, unless one is seen to begin the next save before another
/// has ended this one.
fn mark_in_step(joined: &mut [Together]) {
    let ticks = |it: &Together| it.shares.iter().map(|share| share.pieces[0].pass.tick).max();
    let meets = match &*joined {
        [only] => only.shares.iter().all(|share| share.member.last_tick > share.pieces[0].pass.tick + 1),
        // Older shards have a process's last tick, and none for its passes.
        [first, .., last] if ticks(last) == Some(0) => first.shares.iter().all(|share| share.member.last_tick > 0),
        _ => joined.windows(2).all(|pair| ticks(&pair[0]) < ticks(&pair[1])),
    };
    let drifts = joined.windows(2).any(|pair| pair[0].shares.iter().any(|share| share.end > pair[1].start()));
    joined.iter_mut().for_each(|together| together.is_in_step = meets && !drifts);
}

/// Those with as many saves as any join by their order. The others join what is nearest in time.
fn join_job(job: usize, mut savers: Vec<Saver>) -> Vec<Together> {
    savers.sort_by_key(|saver| std::cmp::Reverse(saver.saves.len()));
    let most = savers.first().map_or(0, |saver| saver.saves.len());
    let mut joined: Vec<Together> = (0..most).map(|_| Together { job, ..Together::default() }).collect();
    for saver in savers {
        let (mut left, mut place) = (VecDeque::from(saver.saves), 0);
        while let Some(save) = left.pop_front() {
            let distance = |other: &Together| {
                let (share, other) = (&save[0], &other.shares[0]);
                other.start.saturating_sub(share.end).max(share.start.saturating_sub(other.end)).max(0)
            };
            while place + 1 + left.len() < most && distance(&joined[place + 1]) < distance(&joined[place]) {
                place += 1;
            }
            joined[place].shares.extend(save);
            place += 1;
        }
        let from = place - usize::from(saver.lacks_a_child);
        joined.iter_mut().take(place + 1).skip(from).for_each(|missing| missing.absent.extend(saver.unfinished));
    }
    joined.iter_mut().for_each(|together| together.shares.sort_by_key(|share| share.start));
    mark_in_step(&mut joined);
    joined
}
