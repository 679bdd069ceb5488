//! DMTCP's other ways to checkpoint, and programs and plugins that cross the tracer's path.

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{Scene, assert_nothing_lost, exactly};
use crate::support::tools::{Dmtcp, with_each_dmtcp};
use crate::support::{in_repository, list, needs, number};

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = dmtcp_trials![
        unique_names_are_generations_that_replace_nothing,
        saved_open_files_are_counted,
        a_skipping_plugin_before_the_tracer_works,
        a_skipping_plugin_after_the_tracer_works,
        children_of_vfork_are_traced,
        children_of_posix_spawn_are_traced,
        two_cycles_with_the_old_rings_kept,
        two_cycles_with_the_old_rings_deleted,
    ];
    // Traced or not, 3.2.0 renames the image in a race with the child that is to create it.
    let forked =
        with_each_dmtcp("dmtcp::variants::a_forked_checkpoint_is_whole", needs::NONE, a_forked_checkpoint_is_whole);
    trials.extend(forked.into_iter().filter(|trial| !trial.name().contains("dmtcp_3.")));
    trials
}

fn with_habits(dmtcp: &Dmtcp) -> Scene<'_> {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("stepper.c", &[in_repository("tests/programs/stepper_habits.c").to_str().unwrap()]);
    scene
}

/// Checkpoints the stepper after each of two steps, restarts it for a third, and checks all that. Returns the report.
#[track_caller]
fn assert_life_is_traced(scene: &Scene, launch: &str) -> Value {
    scene.play(&format!(
        "coordinator
        {launch}
        for round in 1 2; do
            step $round
            checkpoint 1
            measure $round
            find . -path './ckpt_*_files/*' -type f -printf '%s\\n' | sort -nr >saved-$round.txt
        done
        crash
        traced dmtcp_restart ckpt_*.dmtcp
        step 3
        finish
        report whole"
    ));
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    scene.assert_steps(&report, 1, 3);
    let [first, second] = exactly(&report["checkpoints"]);
    scene.assert_written(first, "1");
    scene.assert_written(second, "2");
    let [restart] = exactly(&report["restarts"]);
    scene.assert_restored(restart, "2");
    assert_eq!(restart["generation"], 2);
    report
}

fn a_forked_checkpoint_is_whole(dmtcp: &Dmtcp) {
    for option in ["--gzip", "--no-gzip"] {
        let launch = format!("HABIT=forked traced dmtcp_launch {option} ./stepper 16");
        let report = assert_life_is_traced(&with_habits(dmtcp), &launch);
        let [plain, forked] = exactly(&report["checkpoints"]);
        assert_eq!((&plain["forked"], &forked["forked"]), (&false.into(), &true.into()));
        assert!(forked["pause_s"].is_f64());
    }
}

fn unique_names_are_generations_that_replace_nothing(dmtcp: &Dmtcp) {
    // From 5.0 on the plugin is built in.
    let plugin = dmtcp.bin.join("../lib/dmtcp/libdmtcp_unique-ckpt.so");
    let option = if plugin.exists() {
        format!("--with-plugin '{}'", plugin.display())
    } else {
        "--enable-unique-checkpoint-filenames".into()
    };
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "coordinator
        traced dmtcp_launch {option} ./stepper 1
        for round in 1 2; do
            step $round
            checkpoint 1
            measure $round ckpt_*_0000$round
        done
        crash
        traced dmtcp_restart ckpt_*_00001/*.dmtcp
        finish
        report whole"
    ));
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    for (checkpoint, name) in exactly::<2>(&report["checkpoints"]).iter().zip(["1", "2"]) {
        scene.assert_written(checkpoint, name);
        assert_eq!(checkpoint["peak_bytes"], checkpoint["total_bytes"]);
    }
    let [restart] = exactly(&report["restarts"]);
    scene.assert_restored(restart, "1");
    assert_eq!(restart["generation"], 1);
}

fn saved_open_files_are_counted(dmtcp: &Dmtcp) {
    let scene = with_habits(dmtcp);
    let report = assert_life_is_traced(&scene, "HABIT=hold traced dmtcp_launch --ckpt-open-files ./stepper 1");
    for (checkpoint, round) in list(&report["checkpoints"]).iter().zip(1..) {
        // The copy, and DMTCP's list of the copies.
        let saved = exactly::<2>(&checkpoint["saved_files"]).each_ref().map(|file| number(&file["bytes"]));
        assert_eq!(saved[0], round * 100_000);
        assert_eq!(scene.sandbox.read(&format!("saved-{round}.txt")), format!("{}\n{}\n", saved[0], saved[1]));
        let others = number(&checkpoint["stored_bytes"]) + number(&checkpoint["restart_script"]["bytes"]);
        assert_eq!(checkpoint["total_bytes"], others + saved[0] + saved[1]);
    }
    assert_eq!(scene.sandbox.file(&report, "held")["bytes_written"], scene.sandbox.size("held"));
}

#[track_caller]
fn assert_plugin_still_skips(dmtcp: &Dmtcp, launch: &str) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("skipping_plugin.c", &["-shared", "-fPIC"]);
    assert_life_is_traced(&scene, launch);
    assert!(scene.sizes("2").values().all(|size| size.logical < 64 << 20));
}

fn a_skipping_plugin_before_the_tracer_works(dmtcp: &Dmtcp) {
    assert_plugin_still_skips(dmtcp, "traced dmtcp_launch --with-plugin $PWD/skipping_plugin ./stepper 1");
}

fn a_skipping_plugin_after_the_tracer_works(dmtcp: &Dmtcp) {
    let launch = "traced sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/skipping_plugin exec dmtcp_launch ./stepper 1'";
    assert_plugin_still_skips(dmtcp, launch);
}

#[track_caller]
fn assert_children_are_traced(dmtcp: &Dmtcp, habit: &str) {
    let scene = with_habits(dmtcp);
    let report = assert_life_is_traced(&scene, &format!("HABIT={habit} traced dmtcp_launch ./stepper 1"));
    let name = format!("by-{habit}");
    assert_eq!((scene.sandbox.size(&name), number(&scene.sandbox.file(&report, &name)["bytes_written"])), (30, 30));
}

fn children_of_vfork_are_traced(dmtcp: &Dmtcp) {
    assert_children_are_traced(dmtcp, "vfork");
}

fn children_of_posix_spawn_are_traced(dmtcp: &Dmtcp) {
    assert_children_are_traced(dmtcp, "spawn");
}

/// With no `run` to collect it, each killed process leaves its ring for the restart to find, or for `tidy`.
fn two_cycles(dmtcp: &Dmtcp, tidy: &str, incomplete: u64) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        r#"bare() {{ in_background bash -c 'eval "$(ckptrace env -o trace)"; exec "$@"' - "$@"; }}
        coordinator
        bare dmtcp_launch ./stepper 1
        for round in 1 2; do
            step $round
            checkpoint 1
            measure $round
            kill -KILL $job
            wait $job || true
            await peers 0
            test -n "$(rings)"
            {tidy}
            bare dmtcp_restart ckpt_*.dmtcp
        done
        step 3
        finish
        report whole"#
    ));
    let report = scene.report("whole");
    assert_eq!((number(&report["incomplete_processes"]), number(&report["lost_events"])), (incomplete, 0));
    scene.assert_steps(&report, 1, 3);
    let (checkpoints, restarts) = (exactly::<2>(&report["checkpoints"]), exactly::<2>(&report["restarts"]));
    for (index, name) in ["1", "2"].into_iter().enumerate() {
        scene.assert_written(&checkpoints[index], name);
        assert_eq!(restarts[index]["generation"], index + 1);
    }
}

fn two_cycles_with_the_old_rings_kept(dmtcp: &Dmtcp) {
    two_cycles(dmtcp, "", 0);
}

fn two_cycles_with_the_old_rings_deleted(dmtcp: &Dmtcp) {
    two_cycles(dmtcp, "rm $(rings)", 2);
}
