//! `report` and `summarize`, on synthetic traces.

mod checkpoints;
mod churn;
mod damage;
mod files;
mod folders;
mod following;
mod reading;
mod restarts;
mod shards;
mod shared_files;
mod stored_shards;
mod text;

use serde_json::Value;

use crate::support::synthetic::{self, Actor, Node};
use crate::support::{Sandbox, list, real};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [
        checkpoints::tests,
        churn::tests,
        damage::tests,
        files::tests,
        following::tests,
        folders::tests,
        reading::tests,
        restarts::tests,
        shards::tests,
        shared_files::tests,
        stored_shards::tests,
        text::tests,
    ];
    suites.into_iter().flat_map(|tests| tests()).collect()
}

/// A sandbox, and the node `a` that writes into its `trace`.
fn one_node() -> (Sandbox, Node) {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    (sandbox, node)
}

/// Two ranks on each of the nodes `a` and `b`, with their proxies and launcher. Each writes 100 bytes at 2 s, and
/// they are checkpointed at 10 s and at 20 s.
fn cluster_job(b_ahead_s: f64, gzip: bool) -> Sandbox {
    let (sandbox, a) = one_node();
    let b = Node::new(&sandbox.path("trace"), "b").with_clock_ahead(b_ahead_s);
    let mut processes = vec![a.rank(0), a.rank(1), b.rank(2), b.rank(3)];
    for (rank, offset) in processes.iter_mut().zip((0..).step_by(100)) {
        let file = rank.at(2.0).create("/job/shared.dat");
        rank.request(ckptrace_shared::event::Op::Pwrite, file, offset, 100);
    }
    processes.extend([
        a.start("/bin/mpiexec", 0.0),
        a.start("/bin/hydra_pmi_proxy", 0.0),
        b.start("/bin/hydra_pmi_proxy", 0.0),
    ]);
    synthetic::checkpoint(&mut processes, 1, 10.0, gzip);
    synthetic::checkpoint(&mut processes, 2, 20.0, gzip);
    processes.into_iter().for_each(Actor::exit);
    sandbox
}

/// The value of `key` in each element of the list `items`.
#[track_caller]
fn each(items: &Value, key: &str) -> Value {
    list(items).iter().map(|item| item[key].clone()).collect()
}

#[track_caller]
fn file<'a>(report: &'a Value, path: &str) -> &'a Value {
    let found = list(&report["files"]).iter().find(|file| file["path"] == path);
    found.unwrap_or_else(|| panic!("{path} is not among {}", each(&report["files"], "path")))
}

#[track_caller]
fn assert_seconds(value: &Value, expected: f64) {
    assert!((real(value) - expected).abs() < 1e-6, "{value} s, and not {expected} s");
}
