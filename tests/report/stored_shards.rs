//! Shards that a release wrote still open. `tests/fixtures/shards-N` is never rewritten.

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
    for options in [&["--format", "json"][..], &["--all"]] {
        let report = |input| sandbox.ckptrace(&[&["report", input], options].concat()).stdout;
        assert_eq!(report("shards"), report("trace"));
    }
}
