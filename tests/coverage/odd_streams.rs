//! Streams that have seen an error, and streams that glibc maps.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::cases::Case;
use crate::support::losses::names_as_unseen;
use crate::support::{list, number};

pub fn tests() -> Vec<Trial> {
    trials![
        an_old_error_fails_no_flush: ["gcc"],
        an_old_error_fails_no_empty_write: ["gcc"],
        an_old_error_fails_no_read_at_the_end: ["gcc"],
        each_failed_flush_is_an_error: ["gcc"],
        a_mapped_stream_is_named: ["gcc"],
        a_stream_that_is_not_mapped_is_not_named: ["gcc"],
    ]
}

#[track_caller]
fn run(name: &str) -> Case {
    let case = Case::try_run("odd_streams", name, &["-O0", "-fno-builtin"]);
    assert!(case.outcome.status.success(), "{:?}", case.outcome);
    case
}

fn an_old_error_fails_no_flush() {
    let case = run("flushes_after_an_error");
    let stdio = &case.file("data")["stdio"];
    assert_eq!(stdio["flushes"], 100);
    assert!(number(&stdio["errors"]) <= 1, "{stdio}");
}

fn an_old_error_fails_no_empty_write() {
    let case = run("empty_writes_after_an_error");
    let stdio = &case.file("data")["stdio"];
    assert_eq!([&stdio["errors"], &stdio["writes"]], [2, 200]);
}

fn an_old_error_fails_no_read_at_the_end() {
    let case = run("reads_at_the_end_after_an_error");
    let stdio = &case.file("data")["stdio"];
    assert_eq!([&stdio["errors"], &stdio["bytes_read"]], [2, 10]);
}

fn each_failed_flush_is_an_error() {
    let case = run("flushes_that_fail");
    let device = list(&case.report["files"]).iter().find(|file| file["path"] == "/dev/full").unwrap();
    assert_eq!([&device["stdio"]["errors"], &device["stdio"]["flushes"]], [3, 0]);
}

fn a_mapped_stream_is_named() {
    for name in ["mapped", "mapped_by_descriptor"] {
        let case = run(name);
        let path = case.sandbox.path("data");
        assert!(names_as_unseen(&case.report, path.to_str().unwrap()), "{name}: {}", case.report["blind_spots"]);
        assert_eq!(case.file("data")["stdio"]["bytes_read"], 5000);
    }
}

fn a_stream_that_is_not_mapped_is_not_named() {
    let case = run("not_mapped");
    assert_eq!((case.count("data", "bytes_read"), &case.report["blind_spots"]), (5000, &json!([])));
}
