//! Describes each pipe, over all processes.

use std::collections::BTreeMap;

use super::counters::{merge_both, totals};
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::report::Pipe;
use crate::model::summary::{Both, Tally};

pub fn list(job: &Job, options: &Options) -> Vec<Pipe> {
    let mut pipes: BTreeMap<(&str, &str), (Both<Tally>, bool)> = BTreeMap::new();
    for (_, member) in job.processes().filter(|(_, member)| options.keeps_rank(member.rank)) {
        for file in job.uses(member).filter(|file| file.is_pipe) {
            let name = file.path.filter(|name| options.keeps_path(name));
            if let Some((name, data)) = name.zip(file.usage().data) {
                let (tallies, timed) = pipes.entry((&member.identity.host, name)).or_insert((<_>::default(), true));
                merge_both(tallies, &data.tallies);
                *timed &= member.identity.has_durations();
            }
        }
    }
    let describe = |((host, name), (tallies, timed)): ((&str, &str), _)| Pipe {
        name: name.into(),
        host: host.into(),
        totals: totals(&tallies, timed),
    };
    pipes.into_iter().map(describe).collect()
}
