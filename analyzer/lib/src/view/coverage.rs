//! Says how much of the job's I/O the trace explains.

use super::page::few;
use crate::model::{Coverage, Remainder, Report};
use crate::{paths, text};

const REMAINDERS_NAMED: usize = 3;

/// For a trace that leaves nothing unexplained of what the kernel counted. It is short, and shares a line.
pub fn assurance(report: &Report) -> Option<&'static str> {
    let coverage = report.coverage.as_ref().filter(|coverage| coverage.remainders.is_empty())?;
    let has_losses = report.lost_events + report.incomplete_processes + report.running_processes > 0;
    Some(match coverage.unchecked_processes > 0 || has_losses || !report.blind_spots.is_empty() {
        true => "The trace explains all I/O that could be checked.",
        false => "The trace explains 100% of the I/O.",
    })
}

/// For any other trace that has the kernel's counters.
pub fn shortfall(report: &Report) -> Option<String> {
    let coverage = report.coverage.as_ref().filter(|coverage| !coverage.remainders.is_empty())?;
    let bound = if coverage.unchecked_processes > 0 { "at most " } else { "" };
    let mut parts: Vec<_> = coverage.remainders.iter().take(REMAINDERS_NAMED).map(in_words).collect();
    let more = coverage.remainders.len().saturating_sub(REMAINDERS_NAMED) as u64;
    parts.extend((more > 0).then(|| text::counted(more, "other")));
    Some(format!(
        "The trace explains {bound}{} of the I/O. The kernel also counted {}.",
        share(coverage),
        parts.join("; ")
    ))
}

/// Rounded down, so that it never reads 100%.
fn share(coverage: &Coverage) -> String {
    let explained = coverage.explained_bytes_read as f64 + coverage.explained_bytes_written as f64;
    let all = explained + coverage.unexplained_bytes_read as f64 + coverage.unexplained_bytes_written as f64;
    text::percent((1000.0 * explained / all).floor().min(999.0) / 1000.0)
}

fn in_words(remainder: &Remainder) -> String {
    let amounts = [(remainder.bytes_written, "written"), (remainder.bytes_read, "read")];
    let amounts =
        amounts.iter().filter(|(bytes, _)| *bytes > 0).map(|(bytes, verb)| format!("{} {verb}", text::bytes(*bytes)));
    let programs: Vec<_> = remainder.programs.iter().map(|program| paths::base(program).into()).collect();
    let any = if programs.len() > 1 { "some of " } else { "" };
    format!("{} by {any}{}", amounts.collect::<Vec<_>>().join(" and "), few(&programs))
}
