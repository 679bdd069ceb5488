//! What the user started, and how long it ran.

use std::sync::Arc;

use ckptrace_shared::metadata::{MAX_TEXT_BYTES, Origin};
use ckptrace_shared::programs::ProgramKind;

use super::job::{Job, Member};
use super::paths;
use crate::{dmtcp, mana};

/// A coordinator may outlive many runs.
fn workers(job: &Job) -> impl Iterator<Item = &Member> {
    job.processes().map(|(_, member)| member).filter(|member| member.kind != ProgramKind::Coordinator)
}

pub fn command(job: &Job) -> Vec<String> {
    workers(job).next().map(|first| first.identity.command.clone()).unwrap_or_default()
}

/// The words of the command that put the job under DMTCP or MANA. Empty unless the trace has all of them.
pub fn launch(job: &Job) -> Arc<[String]> {
    let runs = |member: &Member, program: &str, places: usize| {
        member.identity.command.iter().take(places).any(|word| paths::base(word) == program)
    };
    // Under MANA each rank runs a launcher of its own, so the line is that of mpirun.
    let of_mana = workers(job).find(|it| it.kind == ProgramKind::Launcher && runs(it, mana::LAUNCH, usize::MAX));
    let of_dmtcp =
        || workers(job).take_while(|it| it.identity.origin != Origin::Restart).find(|it| runs(it, dmtcp::LAUNCH, 1));
    let words = of_mana
        .or_else(|| of_dmtcp().filter(|member| member.identity.claimed_rank.is_none()))
        .map(|it| &it.identity.command);
    let is_whole = |words: &&Vec<String>| words.iter().map(|word| word.len() + 1).sum::<usize>() < MAX_TEXT_BYTES - 1;
    words.filter(is_whole).map_or_else(Arc::default, |words| words[..].into())
}

/// The time in which some process lived, which leaves out the waits between runs.
pub fn running_s(job: &Job) -> Option<f64> {
    let lives = workers(job).filter_map(|it| job.moment(it, it.identity.start).zip(job.moment(it, it.fate.end)));
    let mut lives: Vec<_> = lives.collect();
    lives.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut reached = lives.first()?.0;
    let new_part = |(start, end): (f64, f64)| {
        let from = reached.max(start);
        reached = from.max(end);
        reached - from
    };
    Some(lives.into_iter().map(new_part).sum())
}
