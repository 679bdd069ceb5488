//! `summarize`, and reports that are merged from its shards.

use super::cluster_job;
use crate::support::tools::Mpi;
use crate::support::{Sandbox, needs, number, trial_if};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let mut tests = trials![
        shards_give_the_report_of_one_process,
        a_missing_shard_is_named,
        a_duplicated_shard_is_named_and_counts_once,
        shards_that_do_not_fit_are_refused,
        each_node_can_summarize_its_own_directory,
        thousands_of_ranks_need_few_descriptors,
    ];
    for (name, mpi, has_mpi) in needs::each_mpi() {
        let name = format!("report::shards::the_launcher_numbers_the_shards::{name}");
        tests.push(trial_if(has_mpi, name, move || the_launcher_numbers_the_shards(mpi.unwrap())));
    }
    tests
}

fn in_three_shards() -> Sandbox {
    let sandbox = cluster_job(90.0, true);
    sandbox.shell("for shard in 0 1 2; do ckptrace summarize trace -o shards --shard $shard/3; done");
    sandbox
}

fn shards_give_the_report_of_one_process() {
    let sandbox = in_three_shards();
    for options in [&["--format", "json"][..], &["--all"], &["--rank", "2", "--path", "*.dmtcp"]] {
        let report = |input| sandbox.ckptrace(&[&["report", input], options].concat()).stdout;
        assert_eq!(report("shards"), report("trace"));
    }
}

fn the_launcher_numbers_the_shards(mpi: &Mpi) {
    let sandbox = cluster_job(90.0, true);
    sandbox.job(&[&mpi.bin], "mpiexec -n 3 ckptrace summarize trace -o shards; test -f shards/shard-2-of-3.summary");
    assert_eq!(sandbox.report("shards"), sandbox.report("trace"));
}

fn a_missing_shard_is_named() {
    let sandbox = in_three_shards();
    sandbox.shell("rm shards/shard-1-of-3.summary");
    for format in ["text", "json"] {
        let outcome = sandbox.ckptrace(&["report", "shards", "--format", format]);
        assert!(
            [&outcome.stdout, &outcome.stderr].iter().all(|out| out.contains("shard 1 of 3 is missing")),
            "{outcome:?}"
        );
    }
}

fn a_duplicated_shard_is_named_and_counts_once() {
    let sandbox = in_three_shards();
    sandbox.shell("cp shards/shard-2-of-3.summary shards/again.summary");
    let (merged, whole) = (sandbox.report("shards"), sandbox.report("trace"));
    assert!(merged["warnings"][0].as_str().unwrap().contains("shard 2 of 3 was given more than once"));
    assert_eq!((&merged["totals"], &merged["checkpoints"]), (&whole["totals"], &whole["checkpoints"]));
}

fn shards_that_do_not_fit_are_refused() {
    let sandbox = in_three_shards();
    sandbox.try_ckptrace(&["summarize", "trace", "-o", "shards", "--shard", "3/3"]).failed_with("a larger count");
    sandbox.try_ckptrace(&["summarize", "trace", "-o", "shards", "--shard", "0/1048577"]).failed_with("1048576");
    sandbox.try_ckptrace(&["report", "shards", "--from", "1s"]).failed_with("no events to filter");
    sandbox.ckptrace(&["summarize", "trace", "-o", "shards", "--shard", "1/3", "--gap", "5s"]);
    sandbox.try_ckptrace(&["report", "shards"]).failed_with("shard-1-of-3.summary was summarized with a gap of 5.00 s");
    sandbox.shell("truncate -s -5 shards/shard-0-of-3.summary");
    sandbox.try_ckptrace(&["report", "shards"]).failed_with("shard-0-of-3.summary: it is cut off or damaged");
}

fn each_node_can_summarize_its_own_directory() {
    let sandbox = cluster_job(90.0, false);
    sandbox.shell(
        "mkdir -p a/trace b/trace; cp trace/a-* a/trace; cp trace/b-* b/trace
         (cd a; ckptrace summarize trace -o ../shards --by-host --shard 0/2)
         (cd b; ckptrace summarize trace -o ../shards --by-host --shard 1/2)",
    );
    assert_eq!(sandbox.report("shards"), sandbox.report("trace"));
}

fn thousands_of_ranks_need_few_descriptors() {
    let (sandbox, node) = super::one_node();
    (0..2000).for_each(|rank| node.rank(rank).exit());
    let output = sandbox.shell("ulimit -n 32; ckptrace report trace --format json").stdout;
    let report: serde_json::Value = serde_json::from_str(&output).unwrap();
    assert_eq!((number(&report["hosts"][0]["processes"]), number(&report["incomplete_processes"])), (2000, 0));
}
