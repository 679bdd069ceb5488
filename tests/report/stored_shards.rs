//! Shards that a release wrote still open. `tests/fixtures/shards-N` is never rewritten.

use serde_json::Value;

use crate::support::{Sandbox, in_repository};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![the_first_shards_give_the_report_of_their_trace]
}

/// They were made of `format-1`, under the name `trace`, by `summarize --shard 0/2` and `1/2`.
fn the_first_shards_give_the_report_of_their_trace() {
    let sandbox = Sandbox::new();
    for (link, fixture) in [("trace", "tests/fixtures/format-1"), ("shards", "tests/fixtures/shards-1")] {
        std::os::unix::fs::symlink(in_repository(fixture), sandbox.path(link)).unwrap();
    }
    assert_eq!(sandbox.report("shards")["events"], 23_756);
    let mut of_trace = sandbox.report("trace");
    forget_later_figures(&mut of_trace);
    assert!(sandbox.report("shards") == of_trace);
    let text = |input| sandbox.ckptrace(&["report", input, "--all"]).stdout;
    assert_eq!(text("shards"), text("trace"));
}

/// These shards cannot tell them, and must not call them zero.
fn forget_later_figures(report: &mut Value) {
    let of_files = ["misaligned_reads", "misaligned_writes", "reread_bytes", "rewritten_bytes"];
    for (list, keys) in [("files", &of_files[..]), ("processes", &["own_bytes", "own_data_s", "own_metadata_s"])] {
        for entry in report[list].as_array_mut().unwrap() {
            keys.iter().for_each(|&key| entry[key] = Value::Null);
        }
    }
}
