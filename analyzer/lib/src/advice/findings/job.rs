//! What `ckptrace job` would save a job that stock DMTCP checkpoints.

use super::least_stake_s;
use crate::advice::costs::{GzipLoss, like_the_last};
use crate::advice::speed_ups::{self, Gain};
use crate::advice::{Finding, FindingKind, Lines};
use crate::model::{Report, RestartStatus};
use crate::{paths, text};

/// A smaller saving in each pause is not worth another way of running the job: in seconds, and as its share.
const LEAST_SAVING_S: f64 = 0.1;
const LEAST_SHARE: f64 = 0.2;
/// With these, `job` runs a job only under MANA: Slurm's launcher, and Open MPI's.
const FOREIGN_LAUNCHERS: [&str; 6] = ["srun", "orterun", "orted", "prterun", "prte", "prted"];

pub fn would_save(report: &Report) -> Option<Finding> {
    // `job` does not fork, so it would lengthen such a pause.
    let last = report.last_complete().filter(|last| !last.forked)?;
    let tool = last.checkpointer.tool()?;
    let is_foreign = last.images.iter().any(|image| FOREIGN_LAUNCHERS.contains(&paths::base(&image.program)));
    if report.has_speed_ups() || is_foreign && !tool.wraps_each_rank || !report.filters.is_empty() {
        return None;
    }
    let line = Lines::of(report).with_speed_ups()?;
    let pauses = like_the_last(report).filter_map(|it| it.pause_s.zip(Gain::of_pause(it)).filter(|_| !it.forked));
    let pauses: Vec<_> = pauses.collect();
    let mean = |part: &dyn Fn(f64, Gain) -> f64| {
        pauses.iter().map(|&(pause_s, gain)| part(pause_s, gain)).sum::<f64>() / pauses.len().max(1) as f64
    };
    let (pause_s, saved_s) = (mean(&|pause_s, _| pause_s), mean(&|pause_s, gain| gain.total_s().min(pause_s)));
    let restored = report.restarts.iter().filter(|restart| restart.status == RestartStatus::Restored);
    let restarts: Vec<_> = restored.filter_map(speed_ups::of_restart).collect();
    let restarts_s: f64 = restarts.iter().sum();
    let stake_s = saved_s * pauses.len() as f64 + restarts_s;
    if saved_s < LEAST_SAVING_S.max(LEAST_SHARE * pause_s) || stake_s < least_stake_s(report, 0.01) {
        return None;
    }

    let causes = [
        (mean(&|_, gain| gain.gzip_s), "by a quicker gzip"),
        (mean(&|_, gain| gain.waiting_s), "of DMTCP's idle waits"),
        (mean(&|_, gain| gain.storage_s), "of renaming and fsync"),
    ];
    let causes = causes.iter().filter(|(seconds, _)| *seconds >= saved_s / 20.0);
    let causes: Vec<_> = causes.map(|(seconds, cause)| format!("{} {cause}", text::seconds(*seconds))).collect();
    let restart = Some(restarts_s / restarts.len().max(1) as f64).filter(|&seconds| seconds >= LEAST_SAVING_S);
    let restart = restart.map(|seconds| format!(" It would take {} off a restart.", text::seconds(seconds)));
    let (title, advice) = match report.job {
        Some(_) => ("--stock lengthens the pauses", "Leave it out for the next job; one under way keeps it."),
        None => {
            ("`ckptrace job` would shorten the pauses", "It needs no coordinator, and the same line resumes the job.")
        }
    };
    let gzip = GzipLoss::of(report).map(|_| " With --no-gzip it saves the rest of gzip's time too, for larger images.");
    Some(Finding {
        kind: FindingKind::JobWouldSave,
        title: title.into(),
        evidence: format!(
            "The speed-ups of `ckptrace job` would take an estimated {} off a pause of {}: {}.{}",
            text::seconds(saved_s),
            text::seconds(pause_s),
            causes.join(", "),
            restart.unwrap_or_default(),
        ),
        advice: format!("{advice}{} {}:", gzip.unwrap_or_default(), line.purpose),
        command: line.command,
        // The shares are too rough for more digits.
        seconds_at_stake: Some((stake_s * 100.0).round() / 100.0),
    })
}
