//! What the user started, and how long it ran.

use ckptrace_shared::programs::ProgramKind;

use super::job::{Job, Member};

/// A coordinator may outlive many runs.
fn workers(job: &Job) -> impl Iterator<Item = &Member> {
    job.processes().map(|(_, member)| member).filter(|member| member.kind != ProgramKind::Coordinator)
}

pub fn command(job: &Job) -> Vec<String> {
    let of_job = job.supervision.as_ref().map(|supervision| supervision.words());
    of_job.or_else(|| workers(job).next().map(|first| first.identity.command.clone())).unwrap_or_default()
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
