//! Every byte is accounted for: by the kernel's counters, in HDF5's datasets, and in asynchronous and mapped I/O.

mod asynchronous;
mod checkpointed;
mod datasets;
mod kernel;
mod mappings;

use serde_json::Value;

use crate::support::{Sandbox, in_repository};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [kernel::tests, datasets::tests, asynchronous::tests, mappings::tests, checkpointed::tests];
    suites.into_iter().flat_map(|suite| suite()).collect()
}

/// Traces a line of the shell's into a new `trace`. Returns what it printed, and the report.
#[track_caller]
fn traced(sandbox: &Sandbox, line: &str) -> (String, Value) {
    let printed = sandbox.shell(&format!("rm -rf trace; ckptrace run -q -o trace -- {line}")).stdout;
    (printed, sandbox.report("trace"))
}

fn program(name: &str) -> String {
    in_repository("tests/programs").join(name).display().to_string()
}

#[track_caller]
fn assert_all_explained(report: &Value) {
    let coverage = &report["coverage"];
    assert_eq!([&coverage["unexplained_bytes_read"], &coverage["unexplained_bytes_written"]], [0, 0], "{coverage}");
}
