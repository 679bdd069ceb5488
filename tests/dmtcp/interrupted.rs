//! Jobs that are killed at a bad moment.

use libtest_mimic::Trial;

use super::scene::{Scene, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{list, number, real};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![a_checkpoint_killed_midway_is_incomplete, a_checkpoint_outlives_its_ring]
}

fn a_checkpoint_killed_midway_is_incomplete(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        traced dmtcp_launch ./stepper 48
        step 1
        checkpoint 1
        measure first
        is_under_way() { [[ -n $(find . -name 'ckpt_*.temp' -size +64k) ]]; }
        dmtcp_command --checkpoint
        await is_under_way
        kill -KILL $(pgrep -P $job)
        wait $job || true
        stat -c %s ckpt_*.temp >unfinished.txt
        report whole",
    );
    let report = scene.report("whole");
    let [first, second] = exactly(&report["checkpoints"]);
    scene.assert_written(first, "first");
    assert_eq!((&second["generation"], &second["complete"]), (&2.into(), &false.into()));
    assert_eq!(second["in_progress"], false);
    assert_eq!(second["stored_bytes"].to_string(), scene.sandbox.read("unfinished.txt").trim());
    assert!(number(&second["logical_bytes"]) < number(&first["logical_bytes"]));
}

/// As when a node fails, or the batch system wipes its shared memory.
fn a_checkpoint_outlives_its_ring(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        r#"coordinator
        in_background bash -c 'eval "$(ckptrace env -o trace)"; exec dmtcp_launch ./stepper 1'
        step 1
        checkpoint 1
        measure images
        step 2
        kill -KILL $job
        wait $job || true
        rm $(rings)
        report killed

        traced dmtcp_restart ckpt_*.dmtcp
        step 3
        finish
        report restarted"#,
    );
    let report = scene.report("killed");
    let [checkpoint] = exactly(&report["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_eq!(report["incomplete_processes"], 1);
    let lost = list(&report["processes"]).iter().find(|process| process["state"] == "incomplete").unwrap();
    assert!(real(&lost["whole_until_s"]) >= real(&checkpoint["pause_start_s"]) + real(&checkpoint["pause_s"]) - 1e-3);

    scene.assert_restored(&exactly::<1>(&scene.report("restarted")["restarts"])[0], "images");
}
