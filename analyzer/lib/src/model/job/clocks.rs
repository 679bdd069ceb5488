//! How far the hosts' clocks are apart, from barriers that all hosts leave at nearly the same moment.

use std::collections::BTreeMap;

use super::streams::Job;
use crate::lists::median;
use crate::model::report::Role;
use crate::read::Time;

/// One moment, as the clock of each host showed it.
pub type Barrier = BTreeMap<usize, Time>;

/// For each host, how far its clock is ahead of the launcher's.
pub fn clock_offsets(job: &Job, barriers: &[Barrier]) -> Vec<Option<Time>> {
    let mut offsets = vec![None; job.hosts.len()];
    let launchers = job.members.iter().filter(|member| member.role == Role::Launcher).map(|member| member.host);
    // A restart can move the job to hosts that no checkpoint joins to the first ones. Those get their own reference.
    for reference in launchers.chain(0..job.hosts.len()) {
        let is_joined = || job.hosts.len() == 1 || barriers.iter().any(|barrier| barrier.contains_key(&reference));
        if offsets[reference].is_none() && is_joined() {
            offsets[reference] = Some(0);
            while spread(barriers, &mut offsets) {}
        }
    }
    offsets
}

/// Gives an offset to each host that shares a barrier with one that has its own. Says whether there was any.
fn spread(barriers: &[Barrier], offsets: &mut [Option<Time>]) -> bool {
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
    estimates.into_iter().for_each(|(host, estimates)| offsets[host] = median_time(estimates));
    found_any
}

/// The times are counted from the first, since a float cannot hold the nanoseconds of a date.
pub fn median_time(times: Vec<Time>) -> Option<Time> {
    let first = *times.first()?;
    let middle = median(&mut Vec::from_iter(times.iter().map(|time| time.saturating_sub(first) as f64)))?;
    Some(first.saturating_add(middle as Time))
}
