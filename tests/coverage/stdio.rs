//! stdio is a layer of its own, and the requests under it are the file's totals.

use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::{Sandbox, number};

pub fn tests() -> Vec<Trial> {
    trials![
        small_items_are_not_passed_off_as_requests: ["gcc", "strace"],
        what_died_in_the_buffer_was_not_written: ["gcc"],
        every_form_counts_its_bytes: ["gcc"],
        inlined_and_wide_forms_and_the_exit_reach_the_totals: ["gcc", "strace"],
    ]
}

fn small_items_are_not_passed_off_as_requests() {
    let sandbox = Sandbox::new();
    sandbox.compile("streams.c", &[]);
    let report = sandbox.trace_with_witness("./streams small_items");
    let file = sandbox.file(&report, "data");
    assert_eq!(
        [&file["stdio"]["writes"], &file["stdio"]["bytes_written"], &file["bytes_written"]],
        [10_000, 100_000, 100_000]
    );
    assert!(number(&file["writes"]) < 200);
}

fn what_died_in_the_buffer_was_not_written() {
    let case = Case::try_run("streams", "killed", &[]);
    case.assert_written_as_on_disk("data");
    assert!(case.sandbox.size("data") < 100_000);
    assert_eq!(case.file("data")["stdio"]["bytes_written"], 100_000);
}

fn every_form_counts_its_bytes() {
    // Without optimization, no call is inlined or replaced by another.
    let case = Case::try_run("streams", "every_form", &["-O0", "-fno-builtin"]);
    let stdio = &case.file("data")["stdio"];
    assert_eq!(["bytes_written", "bytes_read"].map(|key| number(&stdio[key])), *case.printed());
    assert_eq!([&stdio["writes"], &stdio["flushes"]], [5 * 500, 1]);
    case.assert_written_as_on_disk("data");
    case.assert_written_as_on_disk("direct");
    assert_eq!(case.sandbox.read("direct"), "12-0.5");
}

fn inlined_and_wide_forms_and_the_exit_reach_the_totals() {
    let sandbox = Sandbox::new();
    sandbox.compile("streams.c", &["-O2"]);
    let report = sandbox.trace_with_witness("./streams out_of_sight");
    for name in ["inlined", "wide", "redirected", "errors"] {
        assert_eq!(sandbox.file(&report, name)["bytes_written"], sandbox.size(name));
    }
}
