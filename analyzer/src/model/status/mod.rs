//! How a job stands now: what protects it, and what it would lose.

mod figures;
mod progress;
mod room;

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

pub use self::figures::*;
use super::job::{Job, Member, latest, seconds};
use super::summary::Growing;
use super::{
    Checkpoint, Options, Restart, RestartStatus, State, aligned_history, application, both_kinds, load, restarts,
};
use crate::checkpoint_files::CheckpointFiles;
use crate::read::Follower;
use crate::text;

/// Follows a trace. It only reads, and each refresh reads what is new.
pub struct Watch {
    name: String,
    follower: Follower,
    streams: FxHashMap<u64, Growing>,
    options: Options,
}

impl Watch {
    pub fn new(trace: &Path) -> Self {
        Self {
            name: text::path(trace),
            follower: Follower::new(trace),
            streams: FxHashMap::default(),
            options: Options::default(),
        }
    }

    /// Counts the application's own checkpoints too.
    pub fn with_checkpoint_files(self, checkpoint_files: CheckpointFiles) -> Self {
        Self { options: Options { checkpoint_files, ..self.options }, ..self }
    }

    pub fn refresh(&mut self) -> Result<Status> {
        let Self { name, follower, streams, options } = self;
        let new = |identity: &_| Growing::new(identity, &options.checkpoint_files);
        follower.poll(|identity, call, names| {
            streams.entry(identity.stream).or_insert_with(|| new(identity)).add(call, names);
        })?;
        let summaries = follower.streams().map(|(identity, fate)| {
            streams.entry(identity.stream).or_insert_with(|| new(identity)).so_far(identity.clone(), fate)
        });
        let mut job = Job::new(summaries.collect());
        let mut warnings = load::abridge(follower.shortfalls().into_iter().map(|shortfall| shortfall.text).collect());
        if job.members.is_empty() {
            bail!("{}", warnings.pop().unwrap_or_else(|| format!("{name} holds no trace: it has no .trace file")));
        }
        let lost = job.members.iter().fold(0, |sum, member| member.fate.lost.saturating_add(sum));
        warnings.extend((lost > 0).then(|| format!("the tracer dropped {}", text::counted(lost, "event"))));
        let (_, history) = aligned_history(&mut job);
        let restarts = restarts::find(&job, &history, name);
        let (checkpoints, restarts) =
            both_kinds::merge((history.checkpoints, restarts), application::find(&job, options));
        let unmatched = application::unmatched(&job, &options.checkpoint_files);
        warnings.extend(unmatched.iter().map(|glob| format!("no file has matched {} so far", text::shell_word(glob))));
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
        Ok(Status { warnings, ..describe(&job, &checkpoints, &restarts, now) })
    }
}

fn describe(job: &Job, checkpoints: &[Checkpoint], restarts: &[Restart], now: f64) -> Status {
    let last_start = restarts.last().and_then(|restart| restart.start_s);
    let living = living(job, last_start);
    let is_seen_running = living.iter().any(|member| member.state == State::Running);
    let running = (is_seen_running || living.is_empty()).then_some(is_seen_running);
    let last_seen_at = on_clock(job, latest(job.processes().map(|(_, member)| job.moment(member, member.fate.end))));

    let last = checkpoints.iter().rfind(|checkpoint| checkpoint.complete);
    let resumed = |restart: &Restart| Some(restart.start_s? + restart.until_running_s.or(restart.duration_s)?);
    let restored = restarts.iter().filter(|restart| restart.status == RestartStatus::Restored).map(resumed);
    let saved = last.map_or(Some(0.0), |last| pause_end(last).or(write_end(last)));
    let since = on_clock(job, latest(restored.chain([saved])));
    let until = if living.is_empty() { last_seen_at } else { Some(now) };

    let unfinished = checkpoints.last().filter(|checkpoint| !checkpoint.complete);
    let under_way = unfinished.filter(|it| it.in_progress || running.is_none() && it.pause_start_s >= last_start);
    Status {
        running,
        last_seen_at,
        last_checkpoint: last.map(|last| {
            let finished_at = on_clock(job, latest([pause_end(last), write_end(last)]));
            LastCheckpoint {
                generation: last.generation,
                source: last.source,
                finished_at,
                age_s: finished_at.map(|finished| (now - finished).max(0.0)),
                stored_bytes: last.stored_bytes,
                images: last.images.len() as u64,
                images_gone: last.images_gone.unwrap_or(0),
                folder: last.folder().map(String::from),
            }
        }),
        work_at_risk_s: since.zip(until).map(|(since, until)| (until - since).max(0.0)),
        in_progress: progress::of(job, &living, checkpoints, under_way, now),
        failed_checkpoint: unfinished
            .filter(|_| under_way.is_none())
            .map(|it| FailedCheckpoint { generation: it.generation, problems: it.problems.clone() }),
        room: last.map(|last| room::for_next(last, under_way)).unwrap_or_default(),
        warnings: Vec::new(),
    }
}

/// The processes that run, or may. Only its own node can tell, but one that was last heard of before a restart is dead.
fn living(job: &Job, last_restart_s: Option<f64>) -> Vec<&Member> {
    let here = nix::unistd::gethostname().unwrap_or_default();
    let may_run = |member: &&Member| match member.state {
        State::Incomplete if member.fate.ending.is_none() && here != *member.identity.host => {
            job.moment(member, member.fate.end) >= last_restart_s
        }
        state => state == State::Running,
    };
    job.processes().map(|(_, member)| member).filter(may_run).collect()
}

fn on_clock(job: &Job, moment: Option<f64>) -> Option<f64> {
    let is_dated = job.members.iter().any(|member| member.identity.has_starts());
    moment.filter(|_| is_dated).map(|moment| seconds(job.origin) + moment)
}

fn pause_end(checkpoint: &Checkpoint) -> Option<f64> {
    Some(checkpoint.pause_start_s? + checkpoint.pause_s?)
}

fn write_end(checkpoint: &Checkpoint) -> Option<f64> {
    Some(checkpoint.start_s? + checkpoint.duration_s?)
}
