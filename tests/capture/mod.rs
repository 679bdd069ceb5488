//! The commands that start and gather a trace, on jobs that need no DMTCP.

mod bad_input;
mod demo;
mod doctor;
mod env;
mod install;
mod last_line;
mod leftovers;
mod privacy;
mod run;
mod survival;

use serde_json::Value;

use crate::support::{Sandbox, number};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [
        run::tests,
        env::tests,
        survival::tests,
        leftovers::tests,
        last_line::tests,
        bad_input::tests,
        privacy::tests,
        demo::tests,
        doctor::tests,
        install::tests,
    ];
    suites.into_iter().flat_map(|suite| suite()).collect()
}

/// Makes 100 writes of 1,000 bytes to `copy`.
const DD: &str = "dd if=/dev/zero of=copy bs=1000 count=100 status=none";

#[track_caller]
fn assert_dd_traced(sandbox: &Sandbox, report: &Value) {
    let copy = sandbox.file(report, "copy");
    assert_eq!((number(&copy["writes"]), number(&copy["bytes_written"])), (100, sandbox.size("copy")));
    assert_eq!((number(&report["lost_events"]), number(&report["incomplete_processes"])), (0, 0));
}
