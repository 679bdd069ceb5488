//! `ckptrace interval`, `ckptrace compare` and the findings.

mod compare;
mod findings;
mod gates;
mod habits;
mod interval;
mod job;
mod lines;
mod names;
pub mod own_checkpoints;
mod questions;

use serde_json::Value;

use crate::support::synthetic::Node;
use crate::support::{Sandbox, list, real};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [
        interval::tests(),
        job::tests(),
        lines::tests(),
        compare::tests(),
        findings::tests(),
        questions::tests(),
        gates::tests(),
        habits::tests(),
        names::tests(),
        own_checkpoints::tests(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A trace of one rank that computes for 100 s before each of these pauses, and is then restarted in 0.5 s.
fn paused(sandbox: &Sandbox, trace: &str, pauses_s: &[f64], gzip: bool) {
    let (mut rank, mut now, mut last) = (Node::new(&sandbox.path(trace), "node").rank(0), 0.0, None);
    for (generation, pause_s) in (1..).zip(pauses_s) {
        let image = rank.write_image(generation, now + 100.0, 8, gzip);
        now += 100.0 + pause_s;
        // The rename takes the last millisecond.
        rank.finish_image(&image, now - 0.001);
        last = Some(image);
    }
    rank.exit();
    if let Some(image) = last.filter(|_| !gzip) {
        image.restart(now + 10.0, true).exit();
    }
}

fn finding<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    list(&report["findings"]).iter().find(|finding| finding["kind"] == kind)
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, within: f64) {
    assert!((real(value) - expected).abs() <= within, "{value} is not within {within} of {expected}");
}

/// Daly's share of useful work, written out apart from the product's.
fn efficiency(interval: f64, cost: f64, mtbf: f64, restart: f64) -> f64 {
    interval / (mtbf * (restart / mtbf).exp() * (((interval + cost) / mtbf).exp() - 1.0))
}

/// The best whole number of seconds, by trying them all.
fn best_interval(cost: f64, mtbf: f64) -> f64 {
    let of = |interval: &f64| efficiency(*interval, cost, mtbf, 0.0);
    (1..=mtbf as u32).map(f64::from).max_by(|a, b| of(a).total_cmp(&of(b))).unwrap()
}
