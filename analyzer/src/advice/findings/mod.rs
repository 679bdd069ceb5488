//! The rules that make findings. Each gives at most one, about its worst case.

mod checkpoints;
mod files;
mod restarts;
#[cfg(test)]
mod tests;

use super::{Finding, FindingKind};
use crate::model::{BlindSpotKind, Checkpoint, Report};
use crate::text;

const RULES: [fn(&Report) -> Option<Finding>; 13] = [
    lost_events,
    restarts::mixed,
    restarts::images_gone,
    restarts::node_local_files,
    checkpoints::mostly_waiting,
    checkpoints::incomplete,
    checkpoints::straggler,
    checkpoints::gzip_time,
    checkpoints::too_frequent,
    checkpoints::growing_images,
    checkpoints::never_synced,
    files::small_requests,
    files::random_requests,
];

/// Most time at stake first; those whose stake is unknown come last.
pub fn findings(report: &Report) -> Vec<Finding> {
    let mut found: Vec<Finding> = RULES.iter().filter_map(|rule| rule(report)).collect();
    let stake = |finding: &Finding| finding.seconds_at_stake.unwrap_or(f64::NEG_INFINITY);
    found.sort_by(|a, b| stake(b).total_cmp(&stake(a)));
    found
}

/// The trace, as a command names it.
fn trace_words(report: &Report) -> String {
    report.sources.iter().map(|source| text::shell_word(source)).collect::<Vec<_>>().join(" ")
}

fn verify_command(checkpoint: &Checkpoint) -> String {
    format!("ckptrace verify {}", text::shell_word(checkpoint.folder().unwrap_or(".")))
}

fn lost_events(report: &Report) -> Option<Finding> {
    let dropped = format!("The tracer dropped {}.", text::counted(report.lost_events, "event"));
    let cut_short = format!("The trace of {} stops early.", text::counted(report.incomplete_processes, "process"));
    let (evidence, advice, command) = match (report.lost_events, report.incomplete_processes) {
        (0, 0) => return None,
        (0, _) => (
            cut_short,
            "Their last events may still be in shared memory. Collect them on each node before the job ends.",
            format!("ckptrace collect {}", trace_words(report)),
        ),
        (_, incomplete) => {
            let evidence = if incomplete == 0 { dropped } else { format!("{dropped} {cut_short}") };
            if report.blind_spots.iter().any(|spot| spot.kind == BlindSpotKind::SizeLimit) {
                (evidence, "A process reached the size limit. Raise it.", "export CKPTRACE_MAX_SIZE=8G".into())
            } else {
                let advice = "Check on a node of the job that it can trace, and that /dev/shm and the trace have room.";
                (evidence, advice, "ckptrace doctor".into())
            }
        }
    };
    Some(Finding {
        kind: FindingKind::LostEvents,
        title: "Events are missing, so totals may be too low".into(),
        evidence,
        advice: advice.into(),
        command,
        seconds_at_stake: None,
    })
}
