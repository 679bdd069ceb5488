//! Whether a restart whose images were read gave a job that ran, and from one state.

use std::path::Path;

use ckptrace_shared::metadata::{Ending, Source};

use super::attempts::Attempt;
use crate::model::checkpoints::dmtcp::describe::Checkpoints;
use crate::model::job::{Job, Member};
use crate::model::report::{EarlyExit, Role, State, seconds};
use crate::read::Time;
use crate::{image, text};

/// A job that fails this soon after its restart most likely fails because of it.
const AT_ONCE: Time = 10_000_000_000;

/// Whether its processes say that they come from different checkpoints.
pub fn is_mixed(group: &[Attempt]) -> bool {
    let mut labels = group.iter().flat_map(|attempt| &attempt.restored).filter_map(|it| it.dmtcp.restored_from);
    labels.next().is_some_and(|first| labels.any(|label| label != first))
}

/// Whether the processes of `first` waited for `later`, which restores another checkpoint of the same job.
pub fn shares_barrier(known: &Checkpoints, first: &Attempt, later: &Attempt) -> bool {
    let passed = first.restored.iter().map(|member| member.aligned(member.identity.start)).min();
    let mut origins = later.readings.values().filter_map(|reading| reading.origin);
    passed.is_some_and(|passed| later.start() < passed)
        && first.checkpoint.is_some_and(|place| origins.any(|(_, path)| known.image_in(path, place).is_some()))
}

/// How the job failed, if it did so at once.
pub fn early_exit(job: &Job, group: &[Attempt]) -> Option<EarlyExit> {
    let restored = || group.iter().flat_map(|attempt| &attempt.restored).copied();
    let loaders = || group.iter().flat_map(|attempt| &attempt.restarters).copied();
    // A job that is not traced itself is last seen when its memory is back.
    let running = restored().filter_map(|member| Some(member.aligned(member.dmtcp.running?))).max();
    let since = running.or_else(|| loaders().filter_map(|it| Some(it.aligned(it.dmtcp.restored?))).max())?;
    let lasted = |member: &Member| member.aligned(member.fate.end).saturating_sub(since).max(0);
    let has_checkpointed = restored().any(|member| !member.dmtcp.episodes.is_empty());
    // A helper may fail while the job goes on.
    let goes_on = |member: &Member| matches!(member.state, State::Running) || lasted(member) > AT_ONCE;
    if has_checkpointed || restored().any(goes_on) {
        return None;
    }
    let first = group[0].first;
    let runner = job.runners().rfind(|it| it.host == first.host && it.identity.start <= first.identity.start);
    let runner = runner.filter(|runner| runner.fate.end >= first.identity.start && lasted(runner) <= AT_ONCE);
    let leaders =
        restored().filter(|member| matches!(member.role, Role::Rank | Role::Launcher) || restored().nth(1).is_none());
    let failed = leaders.chain(runner).filter(|member| is_fault(member.fate.ending)).min_by_key(|it| lasted(it))?;
    let (exit_status, signal) = failed.status();
    Some(EarlyExit { exit_status, signal, after_s: seconds(lasted(failed)) })
}

/// Whether a process failed by itself, and was not stopped. A shell passes a stop on as 128 more than the signal.
fn is_fault(ending: Option<Ending>) -> bool {
    let stops = |signal: u8| [libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGTERM].contains(&signal.into());
    match ending {
        Some(Ending::Exit(status @ 1..)) => !status.checked_sub(128).is_some_and(stops),
        Some(Ending::Signal(signal)) => !stops(signal),
        _ => false,
    }
}

/// Why the job may never have run. DMTCP holds each loaded process until all of the job's are there, and only then
/// does a restored tracer begin its stream.
pub fn doubt(known: &Checkpoints, group: &[Attempt]) -> Option<String> {
    if group.iter().flat_map(|attempt| &attempt.restored).any(|member| member.identity.source == Source::Preload) {
        return None;
    }
    let readings = || group.iter().flat_map(|attempt| attempt.readings.values());
    let checkpoint = group.iter().find_map(|attempt| attempt.checkpoint).map(|place| &known.checkpoints[place]);
    let in_header = || image::identify(Path::new(readings().next()?.path))?.processes.map(u64::from);
    let is_observed = readings().any(|it| it.loader.is_some_and(|loader| loader.identity.source == Source::Observer));
    let given = readings().count() as u64;
    match checkpoint.map(|checkpoint| checkpoint.images.len() as u64).or_else(in_header) {
        Some(needed) if given < needed => {
            let needed = text::counted(needed, "image");
            Some(format!("it read {} of the checkpoint's {needed}, and DMTCP waits for the rest", text::count(given)))
        }
        Some(_) if checkpoint.is_none_or(|checkpoint| checkpoint.pause_start_s.is_none()) => None,
        _ => is_observed.then(|| "its images were read, but no process was seen to run again".into()),
    }
}
