//! Splits a restart into phases, along the process that was the last to run again.

use super::attempts::{self, Attempt};
use crate::model::checkpoints::phases::Split;
use crate::model::report::{Phase, PhaseName};

pub fn phases(group: &[Attempt]) -> Option<Vec<Phase>> {
    use PhaseName::*;
    let restored = group.iter().flat_map(|attempt| attempt.restored.iter().map(move |&member| (attempt, member)));
    let running =
        restored.filter_map(|(attempt, member)| Some((member.aligned(member.dmtcp.running?), attempt, member)));
    let (end, attempt, process) = running.max_by_key(|&(time, ..)| time)?;
    let mut split = Split::new(&PhaseName::OF_RESTART, group.iter().map(Attempt::start).min()?, end);

    let is_its = |member: &&_| std::ptr::eq(*member, process);
    let reading = attempt.readings.values().find(|reading| reading.restored.as_ref().is_some_and(is_its));
    let channels = || attempt.readings.values().flat_map(|reading| reading.file.iter().chain(&reading.pipe));
    // dmtcp_restart reads the header of every image before it starts any process.
    let headers = || channels().filter(|(member, _)| !attempts::is_loader(member) && attempts::is_restarter(member));
    let loader = reading.and_then(|reading| reading.loader);
    let memory = || channels().filter(|(member, _)| loader.is_some_and(|loader| std::ptr::eq(*member, loader)));
    let loading = memory().filter_map(|(_, channel)| Some(channel.transfer.span?.0)).min();

    let launched = loading.or_else(|| headers().filter_map(|(_, channel)| channel.transfer.end()).max());
    split.until(launched.map_or(attempt.start(), |time| process.aligned(time)), Launch);
    headers().for_each(|(_, channel)| split.shift(channel.transfer.tally.busy, Launch, Read));
    let released = process.aligned(process.identity.start);
    match loader.and_then(|loader| loader.dmtcp.restored) {
        Some(loaded) => {
            split.until(process.aligned(loaded), Remap);
            memory().for_each(|(_, channel)| split.shift(channel.transfer.tally.busy, Remap, Read));
            split.until(released, Wait);
        }
        None => split.until(released, Other),
    }
    Some(split.finish(Resume))
}
