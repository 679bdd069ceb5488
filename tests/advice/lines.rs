//! The lines that advice prints, run on a real DMTCP and judged by their effect.

use serde_json::Value;

use super::{assert_near, finding};
use crate::dmtcp::scene::Scene;
use crate::support::tools::{Dmtcp, Mana, Mpi, with_each_dmtcp};
use crate::support::{Named, list, needs, trial_if};

/// `follow KEY ARGUMENT...` runs the line that ckptrace gives under that key, or for that kind of finding.
/// `interval_is N` asks the coordinator.
const STEPS: &str = r#"follow() {
        ckptrace "${@:2}" --format json >answer.json
        line=$(line_of "$1" <answer.json)
        echo "$line" >>lines
        in_background bash -c "$line"
    }
    line_of() {
        python3 -c 'import json, sys; answer = json.load(sys.stdin)
kinds = {finding["kind"]: finding["command"] for finding in answer.get("findings", [])}
print({**answer, **kinds}[sys.argv[1]])' "$1"
    }
    advised() { sed -n 's/.*"launch_interval_s": *\([0-9]*\).*/\1/p' answer.json; }
    interval_is() { [[ $(dmtcp_command --status) == *"CKPT_INTERVAL=$1" ]]; }
    new_coordinator() { dmtcp_command --quit >/dev/null; await eval '! dmtcp_command --status &>/dev/null'; coordinator; }"#;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let tests: [Named<Dmtcp>; _] = [
        ("a_launch_changes_in_one_thing", a_launch_changes_in_one_thing),
        ("the_job_under_way_gets_the_interval", the_job_under_way_gets_the_interval),
        ("advice_on_gzip_and_on_the_interval_agrees", advice_on_gzip_and_on_the_interval_agrees),
        ("the_job_goes_on_in_another_folder", the_job_goes_on_in_another_folder),
        ("the_line_that_measures_a_restart_keeps_the_interval", the_line_that_measures_a_restart_keeps_the_interval),
        ("a_script_gets_the_line_to_put_in_it", a_script_gets_the_line_to_put_in_it),
        ("the_winner_of_a_comparison_is_launched", the_winner_of_a_comparison_is_launched),
        ("open_local_files_get_no_option_that_harms", open_local_files_get_no_option_that_harms),
    ];
    let trials = |(name, test)| with_each_dmtcp(&format!("advice::lines::{name}"), needs::programs(&["python3"]), test);
    let has = |more| needs::programs(&["python3"]).and(more);
    let others = [
        with_each_dmtcp(
            "advice::lines::images_get_their_compressor",
            has(needs::programs(&["pigz"])),
            images_get_their_compressor,
        ),
        with_each_dmtcp("advice::lines::three_hosts_go_on", has(needs::hosts().and(needs::mpich())), three_hosts_go_on),
        vec![trial_if(has(needs::mana()), "advice::lines::manas_job_goes_on".into(), manas_job_goes_on)],
    ];
    tests.into_iter().map(trials).chain(others).flatten().collect()
}

fn mpich() -> Option<&'static Mpi> {
    Mpi::find(|mpi| mpi.is_mpich && mpi.version.starts_with("3.")).or_else(Mpi::mpich)
}

fn played<'a>(dmtcp: &'a Dmtcp, script: &str) -> Scene<'a> {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{STEPS}\ncoordinator\n{script}\nreport whole"));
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

fn the_line_that_measures_a_restart_keeps_the_interval(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"traced dmtcp_launch --no-gzip -i 3000 ./stepper 1
        step 1; checkpoint 1; crash; new_coordinator
        in_background dmtcp_restart ckpt_*.dmtcp
        step 2; interval_is '0 (checkpoint manually)'; crash; new_coordinator
        in_background bash -c "$(ckptrace report trace | grep -o 'ckptrace run .* dmtcp_restart .*')"
        step 3; interval_is 3000; finish"#,
    );
    let report = scene.report("whole");
    assert_eq!(Vec::from_iter(list(&report["restarts"]).iter().map(|it| &it["measured"])), [false, true]);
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

fn the_winner_of_a_comparison_is_launched(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"mkdir slow; printf '#!/bin/sh\nsleep 2\nexec %s "$@"' "$(command -v gzip)" >slow/gzip; chmod +x slow/gzip
        PATH=$PWD/slow:$PATH
        for way in gzip no-gzip; do
            in_background ckptrace run -o $way -- dmtcp_launch --$way -i 3000 ./stepper 1
            step 0; checkpoint 1; checkpoint 1; checkpoint 1; crash; rm ckpt_* done-0
        done
        follow command compare gzip no-gzip --mtbf 1y
        step 0; dmtcp_command --status >status; checkpoint 1; finish; mv no-gzip trace"#,
    );
    let compared = scene.report("answer");
    assert_eq!(compared["winner"], "no-gzip", "{compared}");
    let interval = scene.sandbox.read("status").rsplit('=').next().unwrap().trim().parse::<f64>().unwrap();
    assert_near(&compared["runs"][1]["best_interval_s"], interval, 1.0);
    assert_eq!(each(&scene.report("whole"), "compressed"), [false; 4]);
}

/// With its options for saving files, DMTCP would kill this job for its folder, or rename `tmp` for its nameless file.
fn open_local_files_get_no_option_that_harms(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"export TMPDIR=/dev/shm/tmp; mkdir $TMPDIR; echo mine >$TMPDIR/other; echo data >$TMPDIR/input
        echo 'import os
folder = os.environ["TMPDIR"]
for path, flags in [(folder, 0), (folder, os.O_TMPFILE | os.O_RDWR), (folder + "/input", 0)]:
    os.set_inheritable(os.open(path, flags), True)
os.execv("./stepper", ["stepper", "1"])' >holder.py
        traced dmtcp_launch --no-gzip python3 holder.py
        step 1; checkpoint 1; crash
        follow node_local_files report trace >told
        wait "$job" || true
        for question in report 'interval --mtbf 1y --trace' 'image . --trace' 'verify . --trace'; do
            ckptrace $question trace || true
        done >>told
        cat $TMPDIR/other >other"#,
    );
    let told = scene.sandbox.read("told");
    assert!(scene.sandbox.read("lines").starts_with("ckptrace verify ") && told.contains("dmtcp_launch"), "{told}");
    assert!(!told.contains("--allow-file-overwrite") && !told.contains("--ckpt-open-files"), "{told}");
    assert_eq!(scene.sandbox.read("other"), "mine\n");
}

/// A slow gzip makes both pieces of advice due on any machine.
fn images_get_their_compressor(dmtcp: &Dmtcp) {
    let scene = played(
        dmtcp,
        r#"mkdir slow; printf '#!/bin/sh\necho >>gzipped; sleep 2\nexec %s "$@"' "$(command -v gzip)" >slow/gzip
        chmod +x slow/gzip; PATH=$PWD/slow:$PATH; umask 022
        traced dmtcp_launch -i 3000 ./stepper 8
        step 0; checkpoint 1; crash
        ckptrace image . --trace trace --advice --format json >advice.json
        for kind in no_gzip pigz; do
            rm -f ckpt_* done-0 gzipped
            in_background bash -c "$(line_of $kind <advice.json)"
            step 0; interval_is 3000; checkpoint 1; crash
            test ! -e gzipped
        done
        stat -c %a as-gzip ckpt_*.dmtcp >modes
        traced dmtcp_restart ckpt_*.dmtcp; step 1; finish"#,
    );
    assert_eq!(each(&scene.report("whole"), "compressed"), [true, false, true]);
    assert_eq!(scene.sandbox.read("modes"), "700\n600\n");
}

fn three_hosts_go_on(dmtcp: &Dmtcp) {
    let scene = Scene::with_mpi(dmtcp, mpich().unwrap(), Some(3));
    let mpiexec = "mpiexec -launcher ssh -hosts node1,node2,node3 -n 3";
    scene.play(&format!(
        r#"{STEPS}; coordinator
        traced dmtcp_launch --no-gzip -i 3000 {mpiexec} ./stepper 1
        step 1; checkpoint 11; crash; {mpiexec} ckptrace collect trace; new_coordinator
        follow resume_command interval --trace trace --mtbf 1y
        step 2; interval_is "$(advised)"; finish; report whole"#
    ));
    assert_eq!(scene.report("whole")["restarts"][0]["status"], "restored");
}

fn manas_job_goes_on() {
    let mana = Mana::find().unwrap();
    let scene = Scene::under(&mana);
    scene.play(&format!(
        r#"{}
        {STEPS}
        start ckptrace run -q -o trace -- mpiexec -n 2 mana_launch -i 3000 ./stepper 1
        advance 1; checkpoint_and_crash
        ckptrace interval --trace trace --mtbf 1y --format json >answer.json
        start bash -c "$(line_of resume_command <answer.json)"
        advance 2; interval_is "$(advised)"; touch stop; wait $job; test -e verified; report whole"#,
        crate::mana::STEPS
    ));
    assert_eq!(scene.report("whole")["restarts"][0]["status"], "restored");
}
