//! `ckptrace status`, of running and of dead jobs.

mod children;
mod kills;
mod verdicts;

use std::time::SystemTime;

use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::dmtcp::scene::{Scene, exactly};
use crate::support::synthetic::{self, Actor, HEADER_BYTES, MIB, Node};
use crate::support::tools::Dmtcp;
use crate::support::{Sandbox, number, real};

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = dmtcp_trials![a_job_is_followed_to_its_end, a_disk_too_full_for_the_next_is_told];
    trials.extend(trials![
        a_dead_job_lost_the_work_since_its_checkpoint,
        the_slowest_rank_has_most_left_to_write,
        a_job_without_checkpoints_is_not_protected,
        bad_input_is_refused,
    ]);
    trials.into_iter().chain(verdicts::tests()).chain(children::tests()).chain(kills::tests()).collect()
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

fn a_job_is_followed_to_its_end(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        r#"status() { ckptrace status trace --format json "${@:2}" >$1.json; }
        coordinator
        slow_gzip
        touch release
        traced dmtcp_launch ./stepper 8
        step 1
        ckptrace status trace --follow --format json >followed.jsonl &
        follower=$!
        status early --max-age 1h && exit 1
        began=$EPOCHREALTIME
        checkpoint 1
        step 2
        echo "[$began, $EPOCHREALTIME]" >span.json
        measure images
        status safe --max-age '1 h'
        rm release held
        dmtcp_command --checkpoint
        await test -e held
        status busy
        await grep -q '"in_progress":{"generation":2' followed.jsonl
        touch release
        step 3
        crash
        wait $follower
        rm ckpt_*.dmtcp
        status robbed --max-age 1h && exit 1
        true"#,
    );
    let [early, safe, busy, robbed, span] = ["early", "safe", "busy", "robbed", "span"].map(|name| scene.report(name));
    assert_eq!(
        [&early["running"], &early["last_checkpoint"], &early["ok"]],
        [&json!(true), &json!(null), &json!(false)]
    );

    let (last, stored) = (&safe["last_checkpoint"], scene.sizes("images").into_values().next().unwrap().stored);
    assert_eq!((number(&last["generation"]), number(&last["stored_bytes"])), (1, stored));
    assert!((real(&span[0])..real(&span[1])).contains(&real(&last["finished_at"])), "{last} in {span}");
    assert!(real(&last["finished_at"]) + real(&last["age_s"]) >= real(&span[1]));
    assert_eq!((&safe["in_progress"], number(&exactly::<1>(&safe["room"])[0]["needed_bytes"])), (&Value::Null, stored));

    assert_eq!([&busy["last_checkpoint"]["generation"], &busy["in_progress"]["generation"]], [1, 2]);
    assert_eq!(busy["in_progress"]["stored_bytes"], MIB);
    assert!(number(&busy["in_progress"]["slowest"]["last_logical_bytes"]) > 8 * MIB);
    assert_eq!((&robbed["running"], &robbed["last_checkpoint"]["images_gone"]), (&json!(false), &json!(1)));

    let followed = scene.sandbox.read("followed.jsonl");
    let last: Value = serde_json::from_str(followed.lines().last().unwrap()).unwrap();
    assert_eq!((&last["running"], &last["last_checkpoint"]["generation"]), (&json!(false), &json!(2)));
    let report = scene.sandbox.report("trace");
    crate::dmtcp::scene::assert_nothing_lost(&report);
    scene.assert_steps(&report, 1, 3);
}

fn a_disk_too_full_for_the_next_is_told(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "mkdir small
        mount -t tmpfs -o size=24m tmpfs small
        coordinator
        traced dmtcp_launch --ckptdir $PWD/small ./stepper 12
        step 1
        dmtcp_command --checkpoint
        await compgen -G 'small/*.dmtcp'
        step 2
        await images_after stepper 1
        crash
        ckptrace status trace --format json >status.json
        ckptrace status trace >status.txt
        df -B1 --output=avail small | tail -n 1 >free.json",
    );
    let status = scene.report("status");
    let [room] = exactly(&status["room"]);
    assert_eq!((&room["fits"], &room["available_bytes"]), (&json!(false), &scene.report("free")));
    assert!(scene.sandbox.read("status.txt").contains("Room for the next: NO"));
}

fn a_dead_job_lost_the_work_since_its_checkpoint() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    let mut ranks = [node.rank(0), node.rank(1)];
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    synthetic::checkpoint(&mut ranks, 2, 20.0, false);
    ranks[0].write_image(3, 80.0, 1, false);
    for mut rank in ranks {
        rank.at(81.001);
        rank.end(Ending::Exit(1));
    }
    let before = now();
    let status = sandbox.json(&["status", "trace", "--follow"]);
    let (last, finished) = (&status["last_checkpoint"], node.clock(21.001) as f64 / 1e9);
    assert_eq!((number(&last["generation"]), number(&last["stored_bytes"])), (2, 3 * MIB + 2 * HEADER_BYTES));
    assert!((real(&last["finished_at"]) - finished).abs() < 1e-3);
    assert!((before - 1e-3..now() + 1e-3).contains(&(finished + real(&last["age_s"]))));
    assert!((real(&status["work_at_risk_s"]) - 60.0).abs() < 1e-3);
    assert_eq!((&status["running"], &status["failed_checkpoint"]["generation"]), (&json!(false), &json!(3)));

    let check = sandbox.try_shell("TZ=UTC0 ckptrace status trace --max-age 1h30m");
    assert_eq!(check.status.code(), Some(1));
    assert!(check.stdout.contains("2023-11-14 22:13:41") && check.stdout.contains("FAILED"), "{}", check.stdout);
}

/// On another node, so nothing tells whether its processes live.
fn the_slowest_rank_has_most_left_to_write() {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "elsewhere");
    let mut ranks = [node.rank(0), node.rank(1), node.rank(2)];
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    for (rank, mebibytes) in ranks.iter_mut().zip([0, 2, 1]) {
        rank.write_image(2, 20.0, mebibytes, false);
    }
    ranks.into_iter().for_each(Actor::vanish);
    let status = sandbox.json(&["status", "trace"]);
    let slowest = &status["in_progress"]["slowest"];
    assert_eq!((&status["running"], number(&slowest["rank"])), (&Value::Null, 2));
    assert_eq!(
        [&slowest["logical_bytes"], &slowest["last_logical_bytes"]],
        [MIB + HEADER_BYTES, 3 * MIB + HEADER_BYTES]
    );
    assert!(sandbox.ckptrace(&["status", "trace"]).stdout.contains("Slowest: rank 2 on elsewhere"));
}

fn a_job_without_checkpoints_is_not_protected() {
    let sandbox = Sandbox::new();
    sandbox.trace(&["true"]);
    assert!(sandbox.ckptrace(&["status", "trace"]).stdout.contains("Last complete checkpoint: none"));
    assert_eq!(sandbox.try_ckptrace(&["status", "trace", "--max-age", "90 min"]).status.code(), Some(1));
}

fn bad_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.try_ckptrace(&["status", "nowhere"]).failed_with("nowhere");
    sandbox.try_ckptrace(&["status", ".", "--follow"]).failed_with("holds no trace");
    sandbox.try_ckptrace(&["status", ".", "--max-age", "soon"]).failed_with("soon");
}
