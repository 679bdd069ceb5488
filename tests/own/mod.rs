//! A program's own checkpoints, found without being told where they are.

mod generated;
mod habits;
mod real;
mod recorded;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::list;

pub fn tests() -> Vec<Trial> {
    [generated::tests(), habits::tests(), real::tests(), recorded::tests()].into_iter().flatten().collect()
}

/// The value of `key` in each checkpoint of `report`.
fn each(report: &Value, key: &str) -> Value {
    list(&report["checkpoints"]).iter().map(|checkpoint| checkpoint[key].clone()).collect()
}

fn has_finding(report: &Value, kind: &str) -> bool {
    list(&report["findings"]).iter().any(|finding| finding["kind"] == kind)
}
