//! A job that checkpoints for weeks must not use up its quota of files.

use libtest_mimic::Trial;

use super::scene::{Scene, assert_nothing_lost, exactly};
use crate::support::in_repository;
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = dmtcp_trials![gzip_checkpoints_add_none];
    let forked: Vec<Trial> = dmtcp_trials![forked_checkpoints_add_none, forked_gzip_checkpoints_add_none];
    // Traced or not, 3.2.0 renames the image in a race with the child that is to create it.
    trials.extend(forked.into_iter().filter(|trial| !trial.name().contains("dmtcp_3.")));
    trials
}

fn gzip_checkpoints_add_none(dmtcp: &Dmtcp) {
    assert_none_added(dmtcp, "none", "--gzip");
}

fn forked_checkpoints_add_none(dmtcp: &Dmtcp) {
    assert_none_added(dmtcp, "forked", "--no-gzip");
}

fn forked_gzip_checkpoints_add_none(dmtcp: &Dmtcp) {
    assert_none_added(dmtcp, "forked", "--gzip");
}

/// The second checkpoint is the first that can be forked, so the count is taken from there on.
#[track_caller]
fn assert_none_added(dmtcp: &Dmtcp, habit: &str, option: &str) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("stepper.c", &[in_repository("tests/programs/stepper_habits.c").to_str().unwrap()]);
    scene.play(&format!(
        "coordinator
        HABIT={habit} traced dmtcp_launch {option} ./stepper 1
        for round in 1 2 3 4 5; do
            step $round
            checkpoint 1
            measure $round
            find trace -type f | wc -l >files-$round
        done
        finish
        report whole"
    ));
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    scene.assert_steps(&report, 1, 5);
    for (checkpoint, round) in exactly::<5>(&report["checkpoints"]).iter().zip(1..) {
        scene.assert_written(checkpoint, &round.to_string());
        assert_eq!(checkpoint["forked"], habit == "forked" && round > 1);
    }
    assert_eq!(scene.sandbox.read("files-5"), scene.sandbox.read("files-2"));
}
