//! Images that are no longer as their checkpoint left them: renamed, moved, repacked, mixed, or gone.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::scene::{Scene, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{list, needs};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        a_moved_image_has_its_size_until_it_is_replaced,
        a_gzip_that_is_a_script_is_measured if needs::programs(&["pigz"]),
        a_restart_is_measured_whatever_became_of_its_files,
        a_restart_from_two_generations_is_credited_to_neither,
        a_restart_that_hangs_is_not_restored,
        images_that_are_gone_are_missed,
        open_files_on_a_nodes_own_storage_are_warned_of,
    ]
}

/// A shell and two steppers, checkpointed twice. `older/` has the first checkpoint.
const THREE_PROCESSES: &str = "coordinator
    traced dmtcp_launch sh -c './stepper 1 & ./stepper 1; wait'
    step 1
    checkpoint 3
    mkdir older
    cp ckpt_*.dmtcp older
    checkpoint 3
    crash
    steppers=(ckpt_stepper_*.dmtcp)";

fn finding<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    list(&report["findings"]).iter().find(|finding| finding["kind"] == kind)
}

fn a_restart_is_measured_whatever_became_of_its_files(dmtcp: &Dmtcp) {
    let changes = [
        "mv $image $new",
        "mv $image blob; ln -s ../blob $new",
        "mv $image ${new%/*}; new=${new%/*}/$image",
        "gzip <$image >$new; rm $image",
    ];
    let scene = Scene::single(dmtcp);
    let restarts = changes.iter().zip(2..).map(|(change, step)| {
        format!(
            r#"cp original $image
            mkdir {step}
            new={step}/monday.dmtcp
            {change}
            echo "$(realpath $new) $(stat -L -c %s $new) $(stat -c %s original)" >{step}.sizes
            traced dmtcp_restart $new
            step {step}
            crash
            "#
        )
    });
    scene.play(&format!(
        "coordinator
        traced dmtcp_launch --no-gzip ./stepper 1
        step 1
        checkpoint 1
        image=$(echo ckpt_*.dmtcp)
        cp $image original
        crash
        {}
        report whole",
        restarts.collect::<String>()
    ));
    let report = scene.report("whole");
    for (restart, step) in exactly::<4>(&report["restarts"]).iter().zip(2..) {
        scene.assert_restored(restart, &step.to_string());
        assert_eq!(restart["generation"], 1);
        assert_eq!(restart["images"][0]["written_as"], report["checkpoints"][0]["images"][0]["path"]);
    }
}

fn a_restart_from_two_generations_is_credited_to_neither(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{THREE_PROCESSES}
        cp older/${{steppers[1]}} .
        traced dmtcp_restart ckpt_*.dmtcp
        step 2
        await running 3
        crash
        report whole"
    ));
    let report = scene.report("whole");
    let [restart] = exactly(&report["restarts"]);
    assert_eq!((&restart["mixed"], &restart["generation"]), (&true.into(), &Value::Null));
    let generations = super::scene::by_path(restart, |image| image["generation"].clone());
    assert_eq!(generations.into_values().collect::<Value>(), json!([2, 2, 1]));
    assert!(finding(&report, "mixed_restart").is_some());
}

fn a_moved_image_has_its_size_until_it_is_replaced(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        traced dmtcp_launch ./stepper 1
        step 1
        checkpoint 1
        mkdir older
        mv ckpt_*.dmtcp older
        measure moved older
        checkpoint 1
        crash
        traced dmtcp_restart older/ckpt_*.dmtcp
        await running 1
        crash
        traced dmtcp_restart ckpt_*.dmtcp
        checkpoint 1
        finish
        report whole",
    );
    let report = scene.report("whole");
    let [moved, replaced] = exactly(&report["restarts"]);
    assert_eq!(moved["bytes_on_disk"], scene.sizes("moved").into_values().next().unwrap().stored);
    assert_eq!((&moved["generation"], &replaced["bytes_on_disk"]), (&json!(1), &Value::Null));
}

/// The filter would hide the images from a program that served no checkpoint.
fn a_gzip_that_is_a_script_is_measured(dmtcp: &Dmtcp) {
    for line in [r#"exec pigz "$@""#, r#"nice pigz "$@"; exit"#] {
        let scene = Scene::single(dmtcp);
        scene.sandbox.write("gzip", format!("#!/bin/sh\n{line}\n"));
        scene.play(
            "coordinator
            chmod +x gzip
            with_script() { PATH=$PWD:$PATH in_background ckptrace run -o trace --include /nowhere -- \"$@\"; }
            with_script dmtcp_launch ./stepper 1
            step 1
            checkpoint 1
            crash
            measure images
            with_script dmtcp_restart ckpt_*.dmtcp
            step 2
            finish
            report whole",
        );
        let report = scene.report("whole");
        scene.assert_written(&exactly::<1>(&report["checkpoints"])[0], "images");
        scene.assert_restored(&exactly::<1>(&report["restarts"])[0], "images");
    }
}

fn a_restart_that_hangs_is_not_restored(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{THREE_PROCESSES}
        mv ${{steppers[1]}} away
        traced dmtcp_restart ckpt_*.dmtcp
        have_loaded() {{ report whole && (($(grep -c '\"observer_stops\": *[0-9]' whole.json) == 2)); }}
        await have_loaded
        kill -KILL $(pgrep -P $job) $(pgrep -P $(pgrep -d, -P $job))
        wait $job || true
        report whole"
    ));
    let report = scene.report("whole");
    let [restart] = exactly(&report["restarts"]);
    assert!(restart["status"] == "unknown" || restart["status"] == "failed", "{restart:#}");
    assert_eq!(restart["until_running_s"], Value::Null);
    assert_eq!(scene.sandbox.json(&["interval", "--trace", "trace", "--mtbf", "1d"])["restart_s"], 0.0);
}

fn images_that_are_gone_are_missed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{THREE_PROCESSES}\nreport before\nrm ${{steppers[@]}}\nreport after"));
    let (before, after) = (scene.report("before"), scene.report("after"));
    assert_eq!([&before, &after].map(|report| &report["checkpoints"][1]["images_gone"]), [0, 2]);
    assert_eq!([&before, &after].map(|report| finding(report, "images_gone").is_some()), [false, true]);
    assert!(scene.sandbox.ckptrace(&["report", "trace"]).stdout.contains("Missing: 2 images of checkpoint 2"));
}

/// The job has a `/dev/shm` of its own. The file is wiped.
fn open_files_on_a_nodes_own_storage_are_warned_of(dmtcp: &Dmtcp) {
    let life = |launch: &str, restart: &str| {
        let scene = Scene::single(dmtcp);
        scene.play(&format!(
            "coordinator
            echo data >/dev/shm/input
            traced {launch} sh -c 'exec ./stepper 1 7</dev/shm/input' 2>/dev/shm/log
            step 1
            checkpoint 1
            crash
            report whole
            rm /dev/shm/input
            {restart}"
        ));
        finding(&scene.report("whole"), "node_local_files").cloned()
    };
    let warning =
        life("dmtcp_launch", "ckptrace verify . | grep 'Failed: /dev/shm/input' || [[ ${PIPESTATUS[1]} == 0 ]]");
    let warning = warning.unwrap();
    assert!(warning["evidence"].as_str().unwrap().contains("open /dev/shm/input on localhost."), "{warning}");
    assert!(warning["command"].as_str().unwrap().starts_with("ckptrace verify /"), "{warning}");
    let saving = "dmtcp_launch --ckpt-open-files";
    assert_eq!(life(saving, "ckptrace verify .; traced dmtcp_restart ckpt_*.dmtcp; step 2; finish"), None);
}
