//! Restarts that the observer cannot take for granted. Whatever becomes of the observer, the job must live.

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{STEPS, Scene, assert_nothing_lost, exactly};
use crate::support::tools::{Dmtcp, all_installed};
use crate::support::{CKPTRACE, in_repository, list, number};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        an_ordinary_user_is_observed if all_installed(&["setpriv"]),
        images_made_without_ckptrace_are_measured,
        the_job_outlives_its_observer,
        forbidden_ptrace_is_explained,
        a_bare_preload_is_told_what_to_type,
        a_missing_image_fails_as_it_does_untraced,
        an_image_cut_in_its_header_fails_as_it_does_untraced,
        an_image_cut_in_its_memory_is_reported_as_failed,
    ]
}

/// Leaves the image of a killed stepper, measured as `images`.
const CHECKPOINTED: &str = "coordinator
    traced dmtcp_launch ./stepper 8
    step 1
    checkpoint 1
    measure images
    crash
";

const RESTARTED: &str = "traced dmtcp_restart ckpt_*.dmtcp
    step 2
    finish
    report whole
";

fn only_restart(scene: &Scene) -> Value {
    exactly::<1>(&scene.report("whole")["restarts"])[0].clone()
}

/// Checks for a restart that worked unobserved, and whose job was traced on. Returns it.
#[track_caller]
fn assert_unmeasured(scene: &Scene, reason: &str) -> Value {
    let restart = only_restart(scene);
    let [image] = exactly(&restart["images"]);
    assert_eq!((&restart["measured"], &image["measured"]), (&false.into(), &false.into()));
    assert_eq!((&restart["status"], &restart["duration_s"]), (&"restored".into(), &Value::Null));
    assert!(restart["reason"].as_str().unwrap().contains(reason), "{}", restart["reason"]);
    scene.assert_steps(&scene.report("whole"), 1, 2);
    restart
}

fn an_ordinary_user_is_observed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    // That user may not be let into the checkout.
    std::fs::copy(CKPTRACE, scene.sandbox.path("ckptrace")).unwrap();
    std::fs::copy(in_repository("scripts/job.sh"), scene.sandbox.path("job.sh")).unwrap();
    let check = "grep -q 'CapEff:.0*$' /proc/self/status";
    scene.sandbox.write("user.sh", format!(". ./job.sh\n{STEPS}\n{check}\n{CHECKPOINTED}{RESTARTED}"));
    // A user namespace has only root, who is an ordinary user once its capabilities are gone.
    scene.play(
        r#"become=(setpriv --reuid 65534 --regid 65534 --clear-groups)
        if "${become[@]}" test -x "$(command -v dmtcp_launch)"; then
            chown -R 65534:65534 ..
        else
            become=(setpriv --bounding-set -all --inh-caps -all)
        fi
        PATH=$PWD:$PATH "${become[@]}" bash -euo pipefail user.sh"#,
    );
    scene.assert_restored(&only_restart(&scene), "images");
    scene.assert_steps(&scene.report("whole"), 1, 2);
}

fn images_made_without_ckptrace_are_measured(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!("{}{RESTARTED}", CHECKPOINTED.replace("traced", "in_background")));
    let (report, restart) = (scene.report("whole"), only_restart(&scene));
    assert_nothing_lost(&report);
    scene.assert_restored(&restart, "images");
    assert!(list(&report["checkpoints"]).is_empty());
    assert_eq!((&restart["generation"], &restart["bytes_written"]), (&Value::Null, &Value::Null));
}

fn the_job_outlives_its_observer(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{CHECKPOINTED}
        slow_gzip
        traced dmtcp_restart ckpt_*.dmtcp
        await test -e held
        kill -KILL $(all_of TracerPid | grep -vx 0)
        touch release
        step 2
        finish
        report whole"
    ));
    assert_unmeasured(&scene, "ends before");
}

fn forbidden_ptrace_is_explained(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("without_ptrace.c", &[]);
    let restarted = RESTARTED.replace("traced", "in_background ./without_ptrace ckptrace run -o trace --");
    scene.play(&format!("{CHECKPOINTED}{restarted}"));
    assert_unmeasured(&scene, "ptrace is forbidden");
}

fn a_bare_preload_is_told_what_to_type(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let bare = r#"in_background bash -c 'eval "$(ckptrace env -o trace)"; exec "$@"' -"#;
    scene.play(&format!("{CHECKPOINTED}{}", RESTARTED.replace("traced", bare)));
    let restart = assert_unmeasured(&scene, "ckptrace run");
    assert_eq!(restart["command"], "ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp");
}

#[track_caller]
fn assert_fails_as_untraced(scene: &Scene, preparation: &str, image: &str) {
    scene.play(&format!(
        "{preparation}
        dmtcp_restart {image} || echo $? >untraced.txt
        ckptrace run -o trace -- dmtcp_restart {image} || echo $? >traced.txt
        report whole"
    ));
    let (restart, status) = (only_restart(scene), scene.sandbox.read("untraced.txt"));
    assert_eq!(scene.sandbox.read("traced.txt"), status);
    assert_eq!(restart["status"], "failed");
    let reported = restart["exit_status"].as_u64().unwrap_or_else(|| 128 + number(&restart["signal"]));
    assert_eq!(reported.to_string(), status.trim());
}

fn a_missing_image_fails_as_it_does_untraced(dmtcp: &Dmtcp) {
    assert_fails_as_untraced(&Scene::single(dmtcp), "coordinator", "ckpt_gone_1-40000-1.dmtcp");
}

fn an_image_cut_in_its_header_fails_as_it_does_untraced(dmtcp: &Dmtcp) {
    let cut = format!("{CHECKPOINTED} truncate -s 20 ckpt_*.dmtcp");
    assert_fails_as_untraced(&Scene::single(dmtcp), &cut, "ckpt_*.dmtcp");
}

/// By where the cut falls, `mtcp_restart` crashes or spins for ever.
fn an_image_cut_in_its_memory_is_reported_as_failed(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        "{}
        truncate -s 4M ckpt_*.dmtcp
        traced dmtcp_restart ckpt_*.dmtcp
        tells_of_it() {{ report early && grep -q 'cut short' early.json; }}
        await tells_of_it
        kill -TERM $job || true
        wait $job || echo $? >status.txt
        du -sb trace | cut -f 1 >trace-bytes.txt
        report whole",
        CHECKPOINTED.replace("dmtcp_launch", "dmtcp_launch --no-gzip")
    ));
    let restart = only_restart(&scene);
    assert_eq!(restart["status"], "failed");
    let reported = restart["exit_status"].as_u64().unwrap_or_else(|| 128 + number(&restart["signal"]));
    assert_eq!(reported.to_string(), scene.sandbox.read("status.txt").trim());
    assert!((4 << 20..=(4 << 20) + 4097).contains(&number(&restart["bytes_read"])));
    assert!(scene.sandbox.read("trace-bytes.txt").trim().parse::<u64>().unwrap() < 1 << 20);
}
