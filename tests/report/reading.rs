//! What the default report puts first, and figures that must agree wherever they are shown.

use ckptrace_shared::event::Op;
use serde_json::json;

use super::{assert_seconds, cluster_job, one_node};
use crate::support::synthetic::{self, Actor, HEADER_BYTES, MIB};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        the_headline_gives_the_shares_of_the_run,
        numbered_files_are_one_row,
        a_row_gives_the_length_of_its_files,
        a_ranks_gzip_counts_for_it,
        gzips_writes_are_marked_as_overlapping,
        an_even_median_is_the_mean_of_the_middle_two,
    ]
}

fn the_headline_gives_the_shares_of_the_run() {
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0), node.rank(1)];
    for rank in &mut ranks {
        let output = rank.create("/job/out");
        rank.sequence(Op::Write, output, &[MIB; 499]);
    }
    synthetic::checkpoint(&mut ranks, 1, 5.0, false);
    for mut process in ranks.into_iter().chain([node.start("/bin/hydra_pmi_proxy", 1.0)]) {
        process.at(10.0);
        process.exit();
    }
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    let expected = ["2 ranks ran on 1 host for 10.0 s.", "Checkpoints took 10.0% of that time, other I/O 5.0%."];
    assert_eq!(text.lines().skip(1).take(2).map(str::trim).collect::<Vec<_>>(), expected, "{text}");
}

fn numbered_files_are_one_row() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    for number in 1..=1000 {
        let output = rank.create(format!("/job/step-{number:04}.dat"));
        rank.sequence(Op::Write, output, &[1024 * number]);
    }
    for idle in ["/job/never-used", "/dev/shm/sem.OMPIO_a", "/sw/etc/openmpi-mca-params.conf"] {
        rank.create(idle);
    }
    rank.exit();
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    let rows: Vec<_> = text.lines().filter(|line| line.contains("  /")).collect();
    assert!(matches!(rows[..], [row] if row.ends_with("/job/step-*.dat (1,000 files of 1 KiB to 1000 KiB)")), "{text}");
    assert!(sandbox.ckptrace(&["report", "trace", "--system"]).stdout.contains("/job/never-used"));
}

fn a_row_gives_the_length_of_its_files() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    for (name, again) in [("rewritten", Op::Write), ("read-back", Op::Read)] {
        for number in 1..=5 {
            let file = rank.create(format!("/job/{name}.{number}"));
            [Op::Write, again].into_iter().for_each(|op| rank.sequence(op, file, &[MIB; 4]));
        }
    }
    rank.exit();
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert_eq!(text.matches(".* (5 files of 4 MiB)").count(), 2, "{text}");
    assert_eq!(sandbox.report("trace")["groups"][0]["largest"], 8 * MIB, "the bytes moved on one");
}

fn a_ranks_gzip_counts_for_it() {
    let report = cluster_job(0.0, true).json(&["report", "trace", "--rank", "1"]);
    let image = super::file(&report, "/job/ckpt_app_a-101-1.dmtcp");
    assert_eq!((&image["ranks"], &image["bytes_written"]), (&json!([1]), &json!(2 * MIB / 2)));
    assert_eq!(report["checkpoints"][1]["logical_bytes"], 2 * MIB + HEADER_BYTES);
    assert_eq!(report["totals"]["bytes_written"], MIB + 100);
}

fn gzips_writes_are_marked_as_overlapping() {
    let text = cluster_job(0.0, true).ckptrace(&["report", "trace", "--images"]).stdout;
    assert!(text.contains("The writes are gzip's, and overlap the wait for it."), "{text}");
}

fn an_even_median_is_the_mean_of_the_middle_two() {
    let (sandbox, node) = one_node();
    let mut ranks: Vec<_> = (0..4).map(|rank| node.rank(rank)).collect();
    // Each pause lasts 1.001 s, so the job computes for 10, 20, 40 and 80 s.
    for (generation, start_s) in (1..).zip([0.0, 11.001, 32.002, 73.003, 154.004]) {
        synthetic::checkpoint(&mut ranks, generation, start_s, false);
    }
    ranks.into_iter().for_each(Actor::exit);
    assert_seconds(&sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1h"])["current"]["interval_s"], 30.0);
    // An open, two header writes and 1 to 4 writes of memory, of a millisecond each.
    assert_seconds(&sandbox.report("trace")["checkpoints"][0]["slowest"]["median_s"], 0.0055);
}
