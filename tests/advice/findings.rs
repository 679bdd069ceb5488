//! Findings as `report` gives them, each from a trace where it fires and one where it stays silent.

use serde_json::Value;

use ckptrace_shared::event::Op;

use super::{finding, paused};
use crate::support::synthetic::{Actor, Node};
use crate::support::{Sandbox, list, needs};

/// Makes a trace with or without the fault.
type Scene = fn(node: &Node, faulty: bool) -> Vec<Actor>;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let scenes: [(&str, Scene); 9] = [
        ("straggler", straggler),
        ("gzip_time", gzip_time),
        ("never_synced", never_synced),
        ("growing_images", growing_images),
        ("incomplete_checkpoint", incomplete_checkpoint),
        ("too_frequent", too_frequent),
        ("small_requests", small_requests),
        ("random_requests", random_requests),
        ("lost_events", lost_events),
    ];
    let trials = scenes.map(|(kind, scene)| {
        crate::support::trial_if(needs::NONE, format!("advice::findings::{kind}"), move || {
            fires_only_on_the_fault(kind, scene)
        })
    });
    trials.into_iter().chain(trials![a_healthy_job_has_none]).collect()
}

fn fires_only_on_the_fault(kind: &str, scene: Scene) {
    let sandbox = Sandbox::new();
    for (trace, faulty) in [("faulty", true), ("healthy", false)] {
        scene(&Node::new(&sandbox.path(trace), "node"), faulty).into_iter().for_each(Actor::exit);
    }
    assert_eq!(finding(&sandbox.report("healthy"), kind), None);
    let report = sandbox.report("faulty");
    let found = finding(&report, kind).unwrap_or_else(|| panic!("{}", report["findings"]));
    let shown = sandbox.ckptrace(&["report", "faulty"]).stdout;
    for key in ["title", "command"] {
        assert!(shown.contains(found[key].as_str().unwrap()), "no {key} in\n{shown}");
    }
    let stakes: Vec<_> = list(&report["findings"]).iter().map(|found| found["seconds_at_stake"].as_f64()).collect();
    assert!(stakes.is_sorted_by(|a, b| a >= b), "{stakes:?}");
}

fn a_healthy_job_has_none() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "trace", &[1.0; 4], true);
    assert_eq!(sandbox.report("trace")["findings"], Value::Array(Vec::new()));
}

/// One rank with a checkpoint of each of these sizes, which pauses it for 2 s in every `period_s`.
fn periodic(node: &Node, mebibytes: &[u64], period_s: f64, gzip: bool) -> Vec<Actor> {
    let mut rank = node.rank(0);
    for (generation, &size) in (1..).zip(mebibytes) {
        let image = rank.write_image(generation, generation as f64 * period_s, size, gzip);
        rank.finish_image(&image, generation as f64 * period_s + 2.0);
    }
    vec![rank]
}

fn straggler(node: &Node, faulty: bool) -> Vec<Actor> {
    let rank = |number| {
        let mut rank = node.rank(number);
        let image = rank.write_image(1, 1.0, if faulty && number == 2 { 500 } else { 50 }, false);
        rank.finish_image(&image, 2.0);
        rank
    };
    (0..4).map(rank).collect()
}

fn gzip_time(node: &Node, faulty: bool) -> Vec<Actor> {
    periodic(node, &[1000], 100.0, faulty)
}

fn never_synced(node: &Node, faulty: bool) -> Vec<Actor> {
    periodic(node, &[8], 100.0, !faulty)
}

fn growing_images(node: &Node, faulty: bool) -> Vec<Actor> {
    periodic(node, if faulty { &[20, 40, 60, 80] } else { &[20, 80, 80, 80] }, 100.0, false)
}

fn incomplete_checkpoint(node: &Node, faulty: bool) -> Vec<Actor> {
    let mut ranks = periodic(node, &[8], 100.0, false);
    let image = ranks[0].write_image(2, 200.0, 8, false);
    if !faulty {
        ranks[0].finish_image(&image, 201.0);
    }
    ranks
}

fn too_frequent(node: &Node, faulty: bool) -> Vec<Actor> {
    periodic(node, &[8; 4], if faulty { 6.0 } else { 600.0 }, false)
}

fn writing(node: &Node, size: u64, offset: impl Fn(u64) -> u64) -> Vec<Actor> {
    let mut rank = node.rank(0);
    let file = rank.create("/job/results.dat");
    (0..2000).for_each(|request| rank.request(Op::Write, file, offset(request) * size, size));
    vec![rank]
}

fn small_requests(node: &Node, faulty: bool) -> Vec<Actor> {
    writing(node, if faulty { 8 } else { 8192 }, |request| request)
}

fn random_requests(node: &Node, faulty: bool) -> Vec<Actor> {
    writing(node, 4096, |request| if faulty { request * request % 2003 } else { request * 3 })
}

fn lost_events(node: &Node, faulty: bool) -> Vec<Actor> {
    let mut ranks = writing(node, 8192, |request| request);
    ranks[0].writer.lose(faulty.into());
    ranks
}
