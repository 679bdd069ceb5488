//! The lines that advice prints, run on a real DMTCP and judged by their effect.

use serde_json::Value;

use super::finding;
use crate::dmtcp::scene::Scene;
use crate::support::list;
use crate::support::tools::{Dmtcp, all_installed, with_each_dmtcp};

/// `follow KEY ARGUMENT...` runs the line that ckptrace gives under that key. `interval_is N` asks the coordinator.
const STEPS: &str = r#"follow() {
        ckptrace "${@:2}" --format json >answer.json
        line=$(python3 -c 'import json, sys; print(json.load(open("answer.json"))[sys.argv[1]])' "$1")
        echo "$line" >>lines
        in_background bash -c "$line"
    }
    advised() { sed -n 's/.*"launch_interval_s": *\([0-9]*\).*/\1/p' answer.json; }
    interval_is() { [[ $(dmtcp_command --status) == *"CKPT_INTERVAL=$1" ]]; }
    new_coordinator() { dmtcp_command --quit >/dev/null; await eval '! dmtcp_command --status &>/dev/null'; coordinator; }
    coordinator"#;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let tests: [(&str, fn(&Dmtcp)); 5] = [
        ("a_launch_changes_in_one_thing", a_launch_changes_in_one_thing),
        ("the_job_under_way_gets_the_interval", the_job_under_way_gets_the_interval),
        ("advice_on_gzip_and_on_the_interval_agrees", advice_on_gzip_and_on_the_interval_agrees),
        ("the_job_goes_on_in_another_folder", the_job_goes_on_in_another_folder),
        ("a_script_gets_the_line_to_put_in_it", a_script_gets_the_line_to_put_in_it),
    ];
    let trials = |(name, test)| with_each_dmtcp(&format!("advice::lines::{name}"), all_installed(&["python3"]), test);
    tests.into_iter().flat_map(trials).collect()
}

fn played<'a>(dmtcp: &'a Dmtcp, script: &str) -> Scene<'a> {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{STEPS}\n{script}\nreport whole"));
    scene
}

fn each(report: &Value, key: &str) -> Vec<Value> {
    list(&report["checkpoints"]).iter().map(|checkpoint| checkpoint[key].clone()).collect()
}

fn a_launch_changes_in_one_thing(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"mkdir ck
        in_background ckptrace run -o trace --exclude '*.log' -- env DMTCP_GZIP=0 'MINE=a b' \
            dmtcp_launch -q -c ck -t "$DMTCP_TMPDIR" --host localhost --port 7779 -i 3000 \
            sh -c 'echo "$MINE|$1|$2" >>told; echo >my.log; exec ./stepper 1' - $'a\tb' $'it\'s\n'
        step 0; checkpoint 1; crash; rm done-0 ck/*
        follow command interval --trace trace --mtbf 1y
        step 0; interval_is "$(advised)"; checkpoint 1; finish; ls ck/ckpt_*.dmtcp"#,
    );
    assert_eq!(scene.sandbox.read("told"), "a b|a\tb|it's\n\n".repeat(2));
    let report = scene.report("whole");
    assert_eq!(each(&report, "compressed"), [false, false]);
    assert!(!report["files"].to_string().contains("my.log"));
    assert!(!scene.sandbox.read("lines").contains(['\t', '\r']));
}

fn the_job_under_way_gets_the_interval(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"traced dmtcp_launch --no-gzip --disable-alloc-plugin -i 3000 ./stepper 1
        step 1; checkpoint 1
        ckptrace interval --trace trace --mtbf 1y --format json >running.json
        crash; new_coordinator
        follow resume_command interval --trace trace --mtbf 10y
        step 2; interval_is "$(advised)"; checkpoint 1; finish"#,
    );
    let early = scene.report("running");
    assert!(early["resume_command"].is_null() && early["notes"].to_string().contains("is running"), "{early}");
    let report = scene.report("whole");
    assert_eq!((list(&report["restarts"]).len(), &report["restarts"][0]["status"]), (1, &"restored".into()));
    scene.assert_steps(&report, 1, 2);
}

fn advice_on_gzip_and_on_the_interval_agrees(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"mkdir slow; printf '#!/bin/sh\nsleep 1\nexec %s "$@"' "$(command -v gzip)" >slow/gzip; chmod +x slow/gzip
        PATH=$PWD/slow:$PATH
        traced dmtcp_launch -i 3000 ./stepper 1
        step 1; checkpoint 1; crash; new_coordinator
        follow resume_command interval --trace trace --mtbf 1y
        step 2; crash; advised >advised; report resumed
        rm -r ckpt_* step-* done-*
        follow no_gzip_command interval --trace trace --mtbf 1y
        step 0; checkpoint 1; finish"#,
    );
    let line = format!(
        "ckptrace run -o trace -- dmtcp_launch --no-gzip -i {} ./stepper 1",
        scene.sandbox.read("advised").trim()
    );
    assert_eq!(finding(&scene.report("resumed"), "gzip_time").unwrap()["command"], line);

    let report = scene.report("whole");
    assert_eq!((each(&report, "compressed"), finding(&report, "gzip_time")), (vec![true.into(), false.into()], None));
    let advice = scene.sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1y"]);
    assert!(advice["command"].as_str().unwrap().contains(" --no-gzip ") && advice["no_gzip_command"].is_null());
    assert_eq!(advice["cost_s"], report["checkpoints"][1]["pause_s"]);
}

fn the_job_goes_on_in_another_folder(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"mkdir 'new place'
        dmtcp_command --quit; await eval '! dmtcp_command --status &>/dev/null'; coordinator -i 3000
        traced dmtcp_launch --no-gzip ./stepper 1
        step 1; checkpoint 1; crash; new_coordinator
        ckptrace replay trace --target /dev/shm >memory
        follow resume_command replay trace --target 'new place'
        step 2; interval_is 3000; checkpoint 1; finish; ls 'new place'/ckpt_*.dmtcp"#,
    );
    scene.assert_steps(&scene.report("whole"), 1, 2);
    let shown = scene.sandbox.read("memory");
    assert!(shown.contains("keep no checkpoint there") && !shown.contains("--ckptdir"), "{shown}");
}

fn a_script_gets_the_line_to_put_in_it(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        "echo 'nice dmtcp_launch --no-gzip -i3000 ./stepper 1; true' >job.sh
        traced sh job.sh
        step 1; checkpoint 1; crash",
    );
    let shown = scene.sandbox.ckptrace(&["interval", "--trace", "trace", "--mtbf", "1y"]).stdout;
    assert!(shown.contains("in place of the launch in `sh job.sh`:\n  nice dmtcp_launch -i "), "{shown}");
}
