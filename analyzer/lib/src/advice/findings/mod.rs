//! The rules that make findings. Each gives at most one, about its worst case.

mod checkpoints;
mod datasets;
mod files;
mod job;
mod own_checkpoints;
mod ranks;
mod restarts;
#[cfg(test)]
mod tests;

use super::{Finding, FindingKind};
use crate::model::{BlindSpotKind, Checkpoint, Report};
use crate::text;

type Rule = fn(&Report) -> Option<Finding>;

/// They see the checkpoints of one source at a time.
const CHECKPOINT_RULES: [Rule; 11] = [
    restarts::mixed,
    restarts::images_gone,
    restarts::node_local_files,
    checkpoints::mostly_waiting,
    checkpoints::incomplete,
    checkpoints::straggler,
    checkpoints::gzip_time,
    job::would_save,
    checkpoints::too_frequent,
    checkpoints::growing_images,
    checkpoints::never_synced,
];
const OTHER_RULES: [Rule; 13] = [
    own_checkpoints::lookalikes,
    own_checkpoints::smaller_than_images,
    own_checkpoints::overwrites_only_copy,
    own_checkpoints::staged_copy,
    own_checkpoints::rewritten_in_a_save,
    datasets::excess_io,
    files::small_requests,
    files::random_requests,
    files::misaligned_requests,
    files::redundant_requests,
    files::no_collective_io,
    ranks::metadata_time,
    ranks::imbalance,
];

/// Most time at stake first; those whose stake is unknown come last.
pub fn findings(report: &Report) -> Vec<Finding> {
    let mut found = Vec::from_iter(lost_events(report));
    report.by_source().iter().for_each(|part| found.extend(CHECKPOINT_RULES.iter().filter_map(|rule| rule(part))));
    found.extend(OTHER_RULES.iter().filter_map(|rule| rule(report)));
    let stake = |finding: &Finding| finding.seconds_at_stake.unwrap_or(f64::NEG_INFINITY);
    found.sort_by(|a, b| stake(b).total_cmp(&stake(a)));
    found
}

fn verify_command(report: &Report, checkpoint: &Checkpoint) -> String {
    let folder = text::shell_word(checkpoint.home().unwrap_or("."));
    match checkpoint.source.traits().has_images() {
        true => format!("ckptrace verify {folder}"),
        false => format!("ckptrace verify {folder} --trace {}", report.trace_words()),
    }
}

/// Less time than this is not worth a finding: `share` of the run, or a second.
fn least_stake_s(report: &Report, share: f64) -> f64 {
    report.duration_s.map_or(0.0, |duration| duration * share).min(1.0)
}

fn lost_events(report: &Report) -> Option<Finding> {
    let dropped = format!("The tracer dropped {}.", text::counted(report.lost_events, "event"));
    let cut_short = format!("The trace of {} stops early.", text::counted(report.incomplete_processes, "process"));
    let (evidence, advice, command) = match (report.lost_events, report.incomplete_processes) {
        (0, 0) => return None,
        (0, _) => (
            cut_short,
            "Their last events may still be in shared memory. Collect them on each node before the job ends.",
            format!("ckptrace collect {}", report.source_words()),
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
