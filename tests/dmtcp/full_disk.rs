//! In a job that has `CKPTRACE_JOB`, an image that cannot be written costs only that checkpoint.

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{Scene, exactly};
use crate::support::in_repository;
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        a_plain_image_is_left_empty,
        the_stand_ins_image_is_left_empty,
        gzips_image_is_left_empty,
        an_image_past_the_size_limit_is_left_empty,
        a_failed_sync_or_close_spoils_the_image,
        a_saved_file_is_left_empty,
        without_a_supervisor_the_job_dies_as_it_would_untraced,
    ]
}

const SMALL_DISK: &str =
    "mkdir disk; mount -t tmpfs -o size=4m tmpfs disk; export DMTCP_CHECKPOINT_DIR=$PWD/disk; coordinator";
const IS_EMPTY: &str = "cmp disk/*.dmtcp /dev/null";
const MORE_ROOM: &str = "mount -o remount,size=400m disk";

/// The first checkpoint leaves what `check` expects, and the second, after `cure`, restarts. Returns the first.
#[track_caller]
fn assert_survives(scene: &Scene, launch: &str, check: &str, cure: &str) -> Value {
    scene.play(&format!(
        "{SMALL_DISK}
        export CKPTRACE_JOB=$PWD
        {launch}
        step 1
        checkpoint 1
        {check}
        if ckptrace verify disk; then exit 1; fi
        step 2
        {cure}
        checkpoint 1
        measure 2 disk
        crash
        traced dmtcp_restart disk/ckpt_*.dmtcp
        step 3
        finish
        report whole"
    ));
    let report = scene.report("whole");
    scene.assert_steps(&report, 1, 3);
    let [failed, sound] = exactly(&report["checkpoints"]);
    scene.assert_written(sound, "2");
    assert_eq!(failed["complete"], false);
    failed.clone()
}

#[track_caller]
fn assert_problem(checkpoint: &Value, words: &str) {
    assert!(checkpoint["problems"].to_string().contains(words), "{}", checkpoint["problems"]);
}

#[track_caller]
fn assert_image_fails(dmtcp: &Dmtcp, launch: &str, problem: &str) {
    assert_problem(&assert_survives(&Scene::single(dmtcp), launch, IS_EMPTY, MORE_ROOM), problem);
}

fn a_plain_image_is_left_empty(dmtcp: &Dmtcp) {
    assert_image_fails(dmtcp, "traced dmtcp_launch --no-gzip ./stepper 16", "No space left");
}

fn the_stand_ins_image_is_left_empty(dmtcp: &Dmtcp) {
    assert_image_fails(dmtcp, "CKPTRACE_FAST=1 traced dmtcp_launch --gzip ./stepper 16", "gzip did not finish");
}

fn gzips_image_is_left_empty(dmtcp: &Dmtcp) {
    assert_image_fails(dmtcp, "traced dmtcp_launch --gzip ./stepper 16", "Broken pipe");
}

fn an_image_past_the_size_limit_is_left_empty(dmtcp: &Dmtcp) {
    let launch = format!("{MORE_ROOM}; traced prlimit --fsize=40000000: dmtcp_launch --no-gzip ./stepper 48");
    let cure = "prlimit --fsize=unlimited: --pid $(pgrep -n stepper)";
    assert_problem(&assert_survives(&Scene::single(dmtcp), &launch, IS_EMPTY, cure), "too large");
}

fn a_failed_sync_or_close_spoils_the_image(dmtcp: &Dmtcp) {
    // DMTCP 4 syncs while gzip still writes, so the rest of the image may follow a hole.
    let has_no_start = "cmp -s disk/*.dmtcp /dev/null || cmp -n 4096 disk/*.dmtcp /dev/zero";
    for (call, option, check) in [("fsync", "--gzip", has_no_start), ("close", "--no-gzip", IS_EMPTY)] {
        let scene = Scene::single(dmtcp);
        scene.sandbox.compile("late_failure.c", &["-shared", "-fPIC", "-o", "late.so"]);
        let launch = format!(
            "{MORE_ROOM}; touch fail-{call}
            traced sh -c 'LD_PRELOAD=$LD_PRELOAD:$PWD/late.so exec dmtcp_launch {option} ./stepper 1'"
        );
        assert_problem(&assert_survives(&scene, &launch, check, "rm fail-*"), "Quota");
    }
}

fn a_saved_file_is_left_empty(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("stepper.c", &[in_repository("tests/programs/stepper_habits.c").to_str().unwrap()]);
    // The image fits, so only the copy spoils the checkpoint.
    let launch = "mount -o remount,size=60m disk; truncate -s 80M held
        HABIT=hold traced dmtcp_launch --no-gzip --ckpt-open-files ./stepper 1 >/dev/null 2>&1";
    assert_problem(&assert_survives(&scene, launch, "cmp disk/*_files/held* /dev/null", MORE_ROOM), "No space left");
}

fn without_a_supervisor_the_job_dies_as_it_would_untraced(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{SMALL_DISK}
        traced dmtcp_launch --no-gzip ./stepper 16
        step 1
        await running 1
        dmtcp_command --checkpoint
        if wait $job; then exit 1; fi
        stat -c %s disk/*.temp >size"
    ));
    assert_ne!(scene.sandbox.read("size"), "0\n");
}
