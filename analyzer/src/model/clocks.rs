//! How far the hosts' clocks are apart. All processes leave a checkpoint's barriers at nearly the same moment.

use std::collections::BTreeMap;

use super::Role;
use super::generations::Share;
use super::job::{self, Job};
use crate::read::Time;

/// A smaller offset could be the barrier's own spread, and is left alone.
const CORRECT_FROM: Time = 100_000_000;

/// What to take off the times of a host with this `offset`.
pub fn shift(offset: Option<Time>) -> Time {
    offset.filter(|offset| offset.saturating_abs() > CORRECT_FROM).unwrap_or(0)
}

/// For each host, how far its clock is ahead of the launcher's.
pub fn offsets(job: &Job, checkpoints: &[Vec<Share>]) -> Vec<Option<Time>> {
    let barriers: Vec<_> = checkpoints.iter().filter_map(|shares| barrier_on_each_host(job, shares)).collect();
    let mut offsets = vec![None; job.hosts.len()];
    let launchers = job.members.iter().filter(|member| member.role == Role::Launcher).map(|member| member.host);
    // A restart can move the job to hosts that no checkpoint joins to the first ones. Those get their own reference.
    for reference in launchers.chain(0..job.hosts.len()) {
        let is_joined = || job.hosts.len() == 1 || barriers.iter().any(|barrier| barrier.contains_key(&reference));
        if offsets[reference].is_none() && is_joined() {
            offsets[reference] = Some(0);
            while spread(&barriers, &mut offsets) {}
        }
    }
    offsets
}

fn barrier_on_each_host(job: &Job, shares: &[Share]) -> Option<BTreeMap<usize, Time>> {
    let on_each_host = |time: &dyn Fn(&Share) -> Option<Time>| {
        let mut times: BTreeMap<usize, Vec<Time>> = BTreeMap::new();
        for share in shares {
            times.entry(job.members[share.owner].host).or_default().extend(time(share));
        }
        times.into_iter().map(|(host, times)| Some((host, median(times)?))).collect::<Option<BTreeMap<_, _>>>()
    };
    let times = on_each_host(&|share| share.barrier(job));
    times.or_else(|| on_each_host(&|share| share.episode(job)?.precheckpoint)).filter(|times| times.len() > 1)
}

/// Gives an offset to each host that shares a barrier with one that has its own. Says whether there was any.
fn spread(barriers: &[BTreeMap<usize, Time>], offsets: &mut [Option<Time>]) -> bool {
    let mut estimates: BTreeMap<usize, Vec<Time>> = BTreeMap::new();
    for barrier in barriers {
        let moment = barrier.iter().find_map(|(&host, time)| Some(time.saturating_sub(offsets[host]?)));
        for (&host, time) in barrier.iter().filter(|&(&host, _)| offsets[host].is_none()) {
            if let Some(moment) = moment {
                estimates.entry(host).or_default().push(time.saturating_sub(moment));
            }
        }
    }
    let found_any = !estimates.is_empty();
    estimates.into_iter().for_each(|(host, estimates)| offsets[host] = median(estimates));
    found_any
}

/// Counted from the first, since a float cannot hold the nanoseconds of a date.
fn median(times: Vec<Time>) -> Option<Time> {
    let first = *times.first()?;
    let middle = job::median(&mut Vec::from_iter(times.iter().map(|time| time.saturating_sub(first) as f64)))?;
    Some(first.saturating_add(middle as Time))
}
