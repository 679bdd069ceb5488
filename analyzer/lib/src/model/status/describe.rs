//! Works out the status of a job from its history.

use super::figures::{FailedCheckpoint, LastCheckpoint, Status, Supervised};
use super::progress::{self, on_clock};
use super::room;
use crate::lists::sorted;
use crate::model::job::{Job, Member};
use crate::model::report::{Checkpoint, Custody, Image, OnDisk, Restart, RestartStatus, State, latest, newest_whole};

pub fn describe(job: &Job, checkpoints: &[Checkpoint], restarts: &[Restart], now: f64) -> Status {
    let last_start = restarts.last().and_then(|restart| restart.start_s);
    let living = living(job, last_start);
    // While `ckptrace job` checks a checkpoint before a restart, the job has no process.
    let is_seen_running = living.iter().any(|member| member.state == State::Running)
        || job.supervision.as_ref().is_some_and(|supervision| supervision.is_running());
    let running = (is_seen_running || living.is_empty()).then_some(is_seen_running);
    let last_seen_at = on_clock(job, latest(job.processes().map(|(_, member)| job.moment(member, member.fate.end))));

    let last = checkpoints.iter().rfind(|checkpoint| checkpoint.complete);
    let whole = newest_whole(checkpoints);
    let may_hold = |last: &&Checkpoint| last.on_disk == OnDisk::Unknown && last.custody != Some(Custody::Pending);
    let base = whole.or(last.filter(may_hold));
    let resumed = |restart: &Restart| Some(restart.start_s? + restart.until_running_s.or(restart.duration_s)?);
    // The work before a restart is lost too, if the checkpoint that held it is.
    let holds = |restart: &&Restart| restart.generation <= base.map(|base| base.generation);
    let restored = restarts.iter().filter(|it| it.status == RestartStatus::Restored).filter(holds).map(resumed);
    // A save in the background holds the state of its start.
    let held =
        |last: &Checkpoint| pause_end(last).or(last.pause_start_s.filter(|_| last.background)).or(write_end(last));
    let saved = base.map_or(Some(0.0), held);
    let since = on_clock(job, latest(restored.chain([saved])));
    // After a last checkpoint the processes only leave.
    let is_all_saved = base.is_some_and(|base| {
        base.is_of_stop()
            && last_start < base.start_s
            && checkpoints.last().is_some_and(|it| it.generation == base.generation)
    });
    let until = if living.is_empty() { last_seen_at } else { Some(now) };

    let unfinished = checkpoints.last().filter(|checkpoint| !checkpoint.complete);
    let under_way = unfinished.filter(|it| it.in_progress || running.is_none() && it.pause_start_s >= last_start);
    Status {
        running,
        job: job.supervision.as_ref().map(|supervision| Supervised {
            exit_status: supervision.exit_status(),
            all_saved: is_all_saved,
            resume_command: supervision.resume_line().filter(|_| running == Some(false)),
        }),
        last_seen_at,
        last_checkpoint: last.map(|last| finished(job, last, now)),
        whole_checkpoint: whole.map(|whole| finished(job, whole, now)),
        work_at_risk_s: since
            .zip(until)
            .map(|(since, until)| if is_all_saved { 0.0 } else { (until - since).max(0.0) }),
        in_progress: progress::of(job, &living, checkpoints, under_way, now),
        failed_checkpoint: unfinished
            .filter(|_| under_way.is_none())
            .map(|it| FailedCheckpoint { generation: it.generation, problems: it.problems.clone() }),
        room: last.map(|last| room::for_next(last, under_way)).unwrap_or_default(),
        recognition: None,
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

fn finished(job: &Job, checkpoint: &Checkpoint, now: f64) -> LastCheckpoint {
    let finished_at = on_clock(job, latest([pause_end(checkpoint), write_end(checkpoint)]));
    let folders = sorted(checkpoint.images.iter().map(Image::present_folder));
    LastCheckpoint {
        generation: checkpoint.generation,
        source: checkpoint.source,
        finished_at,
        age_s: finished_at.map(|finished| (now - finished).max(0.0)),
        stored_bytes: checkpoint.stored_bytes,
        images: checkpoint.images.len() as u64,
        images_gone: checkpoint.images_gone.unwrap_or(0),
        folder: folders.first().filter(|_| folders.len() == 1).map(|&folder| folder.into()),
        on_disk: checkpoint.on_disk,
        custody: checkpoint.custody,
        faults: checkpoint.faults.clone(),
        faulty_files: checkpoint.faulty_files,
    }
}

fn pause_end(checkpoint: &Checkpoint) -> Option<f64> {
    Some(checkpoint.pause_start_s? + checkpoint.pause_s?)
}

fn write_end(checkpoint: &Checkpoint) -> Option<f64> {
    Some(checkpoint.start_s? + checkpoint.duration_s?)
}
