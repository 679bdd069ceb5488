//! Findings about the application's own files. How DMTCP writes an image is not the user's to change.

use super::trace_words;
use crate::advice::{Finding, FindingKind};
use crate::model::{File, FileClass, Outline, Pattern, PatternShares, Report, SMALL_BYTES};
use crate::text;

const MANY_REQUESTS: u64 = 1000;
/// From this size on, a request is efficient wherever it lands.
const BULK_BYTES: u64 = 1 << 20;

/// The reads, or the writes, of one file.
struct Traffic {
    path: String,
    processes: u64,
    noun: &'static str,
    ops: u64,
    bytes: u64,
    small: u64,
    seconds: Option<f64>,
    pattern: Option<PatternShares>,
}

impl Traffic {
    fn of(file: &File) -> [Self; 2] {
        let totals = file.totals;
        let direction = |noun, ops, bytes, small, seconds, pattern| Self {
            path: file.path.clone(),
            processes: file.processes,
            noun,
            ops,
            bytes,
            small,
            seconds,
            pattern,
        };
        [
            direction(
                "reads",
                totals.reads,
                totals.bytes_read,
                file.read_sizes.small,
                totals.read_s,
                file.read_pattern,
            ),
            direction(
                "writes",
                totals.writes,
                totals.bytes_written,
                file.write_sizes.small,
                totals.write_s,
                file.write_pattern,
            ),
        ]
    }

    /// The time that one process spent in `requests` of these.
    fn stake(&self, requests: u64) -> Option<f64> {
        Some(self.seconds? * requests as f64 / self.ops as f64 / self.processes.max(1) as f64)
    }
}

struct Worst {
    traffic: Traffic,
    stake: Option<f64>,
    evidence: String,
}

/// The traffic whose `faulty` requests, which are `described`, took longest, if they took long enough to matter.
fn worst(report: &Report, faulty: impl Fn(&Traffic) -> u64, described: &str) -> Option<Worst> {
    let matters_s = report.duration_s.map_or(0.0, |duration| duration / 100.0).min(1.0);
    let is_busy = |file: &Outline| file.class == FileClass::Data && !file.system && file.requests >= MANY_REQUESTS;
    let candidates = report.files.matching(is_busy).flat_map(|file| Traffic::of(&file)).filter_map(|traffic| {
        let requests = faulty(&traffic);
        let stake = traffic.stake(requests);
        let matters = stake.map_or(requests >= 10 * MANY_REQUESTS, |seconds| seconds >= matters_s);
        (requests >= MANY_REQUESTS && requests >= traffic.ops / 2 && matters).then_some((traffic, requests, stake))
    });
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by(|a, b| a.2.unwrap_or(0.0).total_cmp(&b.2.unwrap_or(0.0)).then(a.1.cmp(&b.1)));
    let (traffic, requests, stake) = candidates.pop()?;
    let mut evidence = format!(
        "{} of the {} {} of {} {described}; the mean size is {}.",
        text::count(requests),
        text::count(traffic.ops),
        traffic.noun,
        traffic.path,
        text::bytes(traffic.bytes / traffic.ops.max(1)),
    );
    let mut others: Vec<_> =
        candidates.iter().map(|other| &other.0.path).filter(|path| **path != traffic.path).collect();
    others.sort();
    others.dedup();
    if !others.is_empty() {
        evidence += &format!(" The same goes for {}.", text::counted(others.len() as u64, "other file"));
    }
    Some(Worst { traffic, stake, evidence })
}

impl Worst {
    fn finding(self, report: &Report, kind: FindingKind, adjective: &str, advice: &str) -> Finding {
        Finding {
            kind,
            title: format!("Many {adjective} {}", self.traffic.noun),
            evidence: self.evidence,
            advice: advice.into(),
            command: format!("ckptrace report {} --path {}", trace_words(report), text::shell_word(&self.traffic.path)),
            seconds_at_stake: self.stake,
        }
    }
}

pub fn small_requests(report: &Report) -> Option<Finding> {
    let worst = worst(report, |traffic| traffic.small, &format!("are under {SMALL_BYTES} B"))?;
    let advice = "Gather them in a buffer and flush less often. Each request costs a call, and more on shared storage.";
    Some(worst.finding(report, FindingKind::SmallRequests, "small", advice))
}

pub fn random_requests(report: &Report) -> Option<Finding> {
    let random = |traffic: &Traffic| match traffic.pattern {
        Some(shares) if shares.pattern == Pattern::Random && traffic.bytes / traffic.ops.max(1) < BULK_BYTES => {
            // The shares leave out each process's first request.
            (shares.random * traffic.ops.saturating_sub(traffic.processes) as f64).round() as u64
        }
        _ => 0,
    };
    let advice = "Sort them by offset or make them larger, or keep this file on the node's own storage.";
    Some(worst(report, random, "jump to another place")?.finding(report, FindingKind::RandomRequests, "random", advice))
}
