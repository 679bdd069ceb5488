//! Shards that a release wrote still open. `tests/fixtures/shards-N` is never rewritten.

use serde_json::Value;

use crate::support::{Sandbox, in_repository, list, real};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![the_first_shards_give_the_report_of_their_trace, the_second_shards_give_both_kinds_of_checkpoint]
}

/// They were made of `format-1`, under the name `trace`, by `summarize --shard 0/2` and `1/2`.
fn the_first_shards_give_the_report_of_their_trace() {
    let sandbox = Sandbox::new();
    for (link, fixture) in [("trace", "tests/fixtures/format-1"), ("shards", "tests/fixtures/shards-1")] {
        std::os::unix::fs::symlink(in_repository(fixture), sandbox.path(link)).unwrap();
    }
    assert_eq!(sandbox.report("shards")["events"], 23_756);
    let [mut of_shards, mut of_trace] = ["shards", "trace"].map(|input| sandbox.report(input));
    forget_later_figures(&mut of_trace);
    // They lack the times of an image's open, close and rename, which therefore count with the phase around them.
    let (coarse, exact) = (take_phases(&mut of_shards), take_phases(&mut of_trace));
    assert!(coarse.len() == exact.len() && !exact.is_empty());
    assert!(coarse.iter().zip(exact).all(|(coarse, exact)| (coarse - exact).abs() < 1e-4));
    assert!(of_shards == of_trace);
    let text = |input| {
        let text = sandbox.ckptrace(&["report", input, "--all"]).stdout;
        text.lines()
            .filter(|line| ![", write ", ", resume ", "    resume "].iter().any(|it| line.contains(it)))
            .collect::<String>()
    };
    assert_eq!(text("shards"), text("trace"));
}

/// They were made of `format-1`, under the name `trace`, by `summarize --checkpoint-files '{data,killed,steps}'`.
fn the_second_shards_give_both_kinds_of_checkpoint() {
    let sandbox = Sandbox::new();
    for (link, fixture) in [("trace", "tests/fixtures/format-1"), ("shards", "tests/fixtures/shards-2")] {
        std::os::unix::fs::symlink(in_repository(fixture), sandbox.path(link)).unwrap();
    }
    let [of_shards, of_trace] =
        ["shards", "trace"].map(|input| sandbox.json(&["report", input, "--checkpoint-files", "{data,killed,steps}"]));
    for source in ["dmtcp", "application"] {
        assert!(list(&of_shards["checkpoints"]).iter().any(|checkpoint| checkpoint["source"] == source));
    }
    assert!(of_shards == of_trace);
}

fn take_phases(report: &mut Value) -> Vec<f64> {
    let checkpoints = report["checkpoints"].as_array_mut().unwrap().iter_mut();
    let phases = checkpoints.flat_map(|checkpoint| checkpoint["phases"].as_array_mut().unwrap());
    phases.map(|phase| real(&phase["seconds"].take())).collect()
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
