//! Launches, checkpoints and restarts that add up to one history, however tracing is turned on.

use libtest_mimic::Trial;

use super::scene::{Scene, assert_nothing_lost, assert_roles, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{list, needs, number};

pub fn tests() -> Vec<Trial> {
    let parallel = &needs::mpich();
    dmtcp_trials![
        two_restarts_make_one_history if parallel,
        env_needs_no_helper_process if parallel,
        run_inside_mpiexec_is_not_checkpointed if parallel,
        three_checkpoints_are_three_generations,
        filters_and_limits_spare_checkpoints,
        a_coordinator_that_dmtcp_starts_is_traced,
    ]
}

fn two_restarts_make_one_history(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(
        "coordinator
        traced dmtcp_launch --no-gzip mpiexec -n 2 ./stepper 1
        step 1
        checkpoint 4
        measure first
        step 2
        crash

        rm done-2
        traced ./dmtcp_restart_script.sh
        step 2
        all_of TracerPid >tracers.txt
        all_of Seccomp >seccomp.txt
        grep Seccomp: /proc/self/status | cut -f 2 >own-seccomp.txt
        step 3
        checkpoint 4
        measure second
        crash

        traced dmtcp_restart ckpt_*.dmtcp
        step 4
        finish
        report whole
        rings >rings.txt",
    );
    let (report, read) = (scene.report("whole"), |name| scene.sandbox.read(name));
    assert_nothing_lost(&report);
    assert_eq!((read("tracers.txt").as_str(), read("rings.txt").as_str()), ("0\n", ""));
    assert_eq!(read("seccomp.txt"), read("own-seccomp.txt"));
    // Step 2 was made twice: once before the failure, and again after the restart.
    scene.assert_steps(&report, 2, 5);

    let (checkpoints, restarts) = (exactly::<2>(&report["checkpoints"]), exactly::<2>(&report["restarts"]));
    for (index, name) in ["first", "second"].into_iter().enumerate() {
        scene.assert_written(&checkpoints[index], name);
        scene.assert_restored(&restarts[index], name);
        for whole in [&checkpoints[index], &restarts[index]] {
            assert_eq!(whole["generation"], index + 1);
            assert_roles(whole, 2);
        }
    }
}

fn env_needs_no_helper_process(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(
        r#"coordinator
        in_background bash -c 'eval "$(ckptrace env -o trace)"; dmtcp_launch --no-gzip mpiexec -n 2 ./stepper 1'
        step 1
        all_of Name >programs.txt
        checkpoint 4
        measure images
        step 2
        finish
        report whole
        rings >rings.txt"#,
    );
    let report = scene.report("whole");
    assert!(!scene.sandbox.read("programs.txt").contains("ckptrace"));
    assert_eq!(scene.sandbox.read("rings.txt"), "");
    assert_nothing_lost(&report);
    scene.assert_steps(&report, 2, 2);
    let [checkpoint] = exactly(&report["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_roles(checkpoint, 2);
}

fn run_inside_mpiexec_is_not_checkpointed(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(
        "coordinator
        in_background dmtcp_launch --no-gzip mpiexec -n 2 ckptrace run -o trace -- ./stepper 1
        step 1
        checkpoint 4
        measure images
        finish
        report whole
        ls ckpt_*.dmtcp >names.txt
        sed -i /ckpt_stepper/!d images.sizes",
    );
    let report = scene.report("whole");
    assert!(!scene.sandbox.read("names.txt").contains("ckptrace"));
    assert_nothing_lost(&report);
    scene.assert_steps(&report, 2, 1);
    let [checkpoint] = exactly(&report["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_eq!(list(&checkpoint["images"]).iter().map(|image| number(&image["rank"])).collect::<Vec<_>>(), [0, 1]);
}

/// The reports are made while the job runs, and must take nothing from it.
fn three_checkpoints_are_three_generations(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        traced dmtcp_launch ./stepper 1
        for round in 1 2 3; do
            step $round
            checkpoint 1
            measure $round
            report $round
        done
        finish
        report whole",
    );
    for (name, rounds) in [("1", 1), ("2", 2), ("3", 3), ("whole", 3)] {
        let report = scene.report(name);
        assert_nothing_lost(&report);
        assert_eq!(number(&report["running_processes"]) > 0, name != "whole");
        assert_eq!(list(&report["checkpoints"]).len(), rounds);
        for (checkpoint, generation) in list(&report["checkpoints"]).iter().zip(1..) {
            assert_eq!(checkpoint["generation"], generation);
            scene.assert_written(checkpoint, &generation.to_string());
        }
    }
    assert!(scene.sizes("1").keys().eq(scene.sizes("3").keys()));
    scene.assert_steps(&scene.report("whole"), 1, 3);
}

fn filters_and_limits_spare_checkpoints(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        in_background ckptrace run -o trace --include /nothing --max-size 1K -- dmtcp_launch ./stepper 1
        step 1
        checkpoint 1
        checkpoint 1
        measure images
        crash
        in_background ckptrace run -o trace --include /nothing --max-size 1K -- dmtcp_restart ckpt_*.dmtcp
        finish
        report whole",
    );
    let report = scene.report("whole");
    scene.assert_written(&exactly::<2>(&report["checkpoints"])[1], "images");
    scene.assert_restored(&exactly::<1>(&report["restarts"])[0], "images");
    assert!(list(&report["files"]).iter().all(|file| !file["path"].as_str().unwrap().ends_with("/out-0")));
}

/// As in the shortest command that a user can type: no coordinator is started first.
fn a_coordinator_that_dmtcp_starts_is_traced(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "export DMTCP_TMPDIR=$PWD
        traced dmtcp_launch ./stepper 1
        step 1
        checkpoint 1
        measure images
        touch stop
        wait $job
        await no_rings
        report whole",
    );
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    let [checkpoint] = exactly(&report["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_eq!(checkpoint["restart_script"]["from_disk"], false);
    assert_eq!(checkpoint["restart_script"]["bytes"], scene.sandbox.size("dmtcp_restart_script.sh"));
}
