//! What a trace is known to lack, as entries that stand among its events.

use crate::model::{Process, Remainder, Report, State};
use crate::text;

pub struct Loss {
    /// `lost`, `incomplete`, `unexplained_write`, `unexplained_read` or `warning`.
    pub op: &'static str,
    pub process: Option<Process>,
    /// Of events, processes, bytes or warnings.
    pub count: u64,
    /// The moment after which events may be missing.
    pub since_ns: Option<i64>,
    pub words: String,
}

/// The counts add up to the report's `lost_events` and `incomplete_processes`.
pub fn of(report: &Report) -> Vec<Loss> {
    let loss = |op, process, count, words| Loss { op, process, count, since_ns: None, words };
    let mut losses = Vec::new();
    let mut unreadable = report.incomplete_processes;
    for process in report.processes.iter() {
        let who = || format!("pid {} on {}", process.pid, process.host);
        if process.lost_events > 0 {
            let words = format!("{} lost {}", who(), text::counted(process.lost_events, "event"));
            losses.push(loss("lost", Some(process.clone()), process.lost_events, words));
        }
        if process.state == State::Incomplete {
            let words = format!("the trace of {} stops early", who());
            let since_ns = process.whole_until_s.map(nanoseconds);
            losses.push(Loss { since_ns, ..loss("incomplete", Some(process), 1, words) });
            unreadable -= 1;
        }
    }
    if unreadable > 0 {
        let words = format!("nothing could be read of {}", text::counted(unreadable, "process"));
        losses.push(loss("incomplete", None, unreadable, words));
    }
    for Remainder { programs, bytes_read, bytes_written } in report.coverage.iter().flat_map(|it| &it.remainders) {
        for (op, &bytes, verb) in
            [("unexplained_write", bytes_written, "written"), ("unexplained_read", bytes_read, "read")]
        {
            let words =
                || format!("the kernel also counted {} {verb} by {}", text::bytes(bytes), programs.join(" or "));
            losses.extend((bytes > 0).then(|| loss(op, None, bytes, words())));
        }
    }
    losses.extend(report.warnings.iter().map(|warning| loss("warning", None, 1, warning.clone())));
    losses
}

pub fn nanoseconds(seconds: f64) -> i64 {
    (seconds * 1e9).round() as i64
}
