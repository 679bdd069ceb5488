//! A delay that is planted in one phase of a pause or a restart shows in that phase alone.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{Scene, exactly, phases};
use crate::support::tools::Dmtcp;
use crate::support::{list, number, real};

const DELAY_S: f64 = 3.0;

/// `slowly COMMAND...` runs it with `delays.c` under the tracer, and with a gzip that can be delayed too.
const SLOWLY: &str = r#"mkdir slow
    printf '#!/bin/sh\nfor order in delay-compress delay-read; do ! rm $order 2>/dev/null || sleep $DELAY; done\nexec %s "$@"' \
        "$(command -v gzip)" >slow/gzip
    chmod +x slow/gzip
    slowly() { PATH=$PWD/slow:$PATH traced sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/delays exec "$@"' - "$@"; }
    coordinator"#;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![in_a_plain_checkpoint, in_a_gzip_checkpoint, in_a_restart, in_another_process, in_any_rename]
}

fn scene_with_delays(dmtcp: &Dmtcp) -> Scene<'_> {
    let (scene, interface) = (Scene::single(dmtcp), if dmtcp.version.starts_with(['3', '4']) { 3 } else { 4 });
    let settings = [format!("-DVERSION=\"{interface}\""), format!("-DSECONDS={DELAY_S}")];
    scene.sandbox.compile("delays.c", &["-shared", "-fPIC", &settings[0], &settings[1]]);
    scene
}

/// `script` goes through `$phases`, and each gives one entry of the report's `list_name`. The first has no delay.
fn assert_delays_show(dmtcp: &Dmtcp, names: &[&str], script: &str, list_name: &str) {
    let (mut unproven, mut seen) = (names.to_vec(), Vec::new());
    // Other load on the machine is a delay too, so a phase has three tries.
    for _ in 0..3 {
        let scene = scene_with_delays(dmtcp);
        scene.play(&format!(
            "export DELAY={DELAY_S}\nphases='none {}'\n{SLOWLY}\n{script}\nreport whole",
            unproven.join(" ")
        ));
        seen = list(&scene.report("whole")[list_name]).iter().map(phases).collect();
        assert_eq!(seen.len(), 1 + unproven.len());
        let mut delayed = seen[1..].iter();
        unproven.retain(|name| !shows_alone(name, delayed.next().unwrap(), &seen[0]));
        if unproven.is_empty() {
            return;
        }
    }
    panic!("{unproven:?} in {seen:#?}");
}

fn shows_alone(planted: &str, delayed: &BTreeMap<String, f64>, usual: &BTreeMap<String, f64>) -> bool {
    let due = |name: &str| usual[name] + if name == planted { DELAY_S } else { 0.0 };
    delayed[planted] >= DELAY_S && delayed.iter().all(|(name, seconds)| (seconds - due(name)).abs() <= DELAY_S / 10.0)
}

fn checkpoints(option: &str) -> String {
    format!(
        "slowly dmtcp_launch {option} ./stepper 1
        step 1
        for phase in $phases; do
            touch delay-$phase
            checkpoint 1
            [[ $phase == none ]] || await test ! -e delay-$phase
        done
        finish"
    )
}

fn in_a_plain_checkpoint(dmtcp: &Dmtcp) {
    let names = ["suspend", "prepare", "scan", "write", "rename", "resume"];
    assert_delays_show(dmtcp, &names, &checkpoints("--no-gzip"), "checkpoints");
}

fn in_a_gzip_checkpoint(dmtcp: &Dmtcp) {
    assert_delays_show(dmtcp, &["scan", "compress", "sync"], &checkpoints("--gzip"), "checkpoints");
}

fn in_a_restart(dmtcp: &Dmtcp) {
    let script = "traced dmtcp_launch --gzip --with-plugin $PWD/delays ./stepper 1
        step 1
        checkpoint 1
        steps=1
        for phase in $phases; do
            crash
            touch delay-$phase
            slowly dmtcp_restart ckpt_*.dmtcp
            step $((++steps))
        done
        finish";
    assert_delays_show(dmtcp, &["launch", "read", "resume"], script, "restarts");
}

/// One of two processes takes the order to write slowly.
fn in_another_process(dmtcp: &Dmtcp) {
    let scene = scene_with_delays(dmtcp);
    scene.play(&format!(
        "{SLOWLY}
        slowly dmtcp_launch --no-gzip sh -c './stepper 1; true'
        step 1
        touch delay-write
        checkpoint 2
        finish
        report whole"
    ));
    let report = scene.report("whole");
    let [checkpoint] = exactly(&report["checkpoints"]);
    let followed = &checkpoint["images"][number(&checkpoint["phases_of"]) as usize];
    let (due, other) = if real(&followed["write_s"]) >= DELAY_S { ("write", "wait") } else { ("wait", "write") };
    let phases = phases(checkpoint);
    assert!(phases[due] >= DELAY_S * 0.9 && phases[other] < DELAY_S / 2.0, "{due} in {phases:?}");
    let is_waiting = |finding: &Value| finding["kind"] == "mostly_waiting";
    assert!(!list(&report["findings"]).iter().any(is_waiting), "faster storage would help here");
}

/// Whichever of the processes takes the order, all wait for it.
fn in_any_rename(dmtcp: &Dmtcp) {
    let scene = scene_with_delays(dmtcp);
    scene.play(&format!(
        "{SLOWLY}
        slowly dmtcp_launch --no-gzip sh -c 'sh -c \"./stepper 1; true\"; true'
        step 1
        for _ in 1 2 3; do touch delay-rename; checkpoint 3; done
        finish
        report whole"
    ));
    for checkpoint in exactly::<3>(&scene.report("whole")["checkpoints"]) {
        let phases = phases(checkpoint);
        assert!(phases["rename"] >= DELAY_S * 0.9 && phases["write"] + phases["resume"] < DELAY_S / 2.0, "{phases:?}");
    }
}
