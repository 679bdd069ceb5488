//! A restart that goes wrong is told apart from a good one, with the cause that `verify` finds.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::scene::{Scene, exactly};
use crate::support::tools::Dmtcp;

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![
        a_missing_file_is_named_until_a_restart_works,
        a_job_that_exits_at_once_is_no_good_row,
        a_job_that_outruns_dmtcps_event_was_restored,
    ]
}

/// The first row of the table of restarts.
fn first_row(report: &str) -> &str {
    report.split_once("\nRestarts").unwrap().1.lines().find(|line| line.trim_start().starts_with("1 ")).unwrap()
}

fn a_missing_file_is_named_until_a_restart_works(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        echo data >input
        traced dmtcp_launch bash -c 'exec ./stepper 1 50<input'
        step 1
        checkpoint 1
        crash
        mv input away
        ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp 2>told || echo $? >status
        report failed
        ckptrace report trace >failed.txt
        mv away input
        traced dmtcp_restart ckpt_*.dmtcp 2>told-again
        step 2
        finish
        report mended",
    );
    let (failed, mended) = (scene.report("failed"), scene.report("mended"));
    let [restart] = exactly(&failed["restarts"]);
    let cause = exactly::<1>(&restart["causes"])[0].as_str().unwrap();
    assert!(cause.contains("/input"), "{cause}");
    assert_eq!((&restart["status"], &restart["bandwidth"]), (&json!("failed"), &Value::Null));
    assert_eq!(scene.sandbox.read("status"), "99\n");
    assert!(scene.sandbox.read("told").contains(cause), "{}", scene.sandbox.read("told"));
    let text = scene.sandbox.read("failed.txt");
    assert!(first_row(&text).contains("failed") && text.contains("/input"), "{text}");

    let [first, second] = exactly(&mended["restarts"]);
    assert_eq!([&first["causes"], &second["causes"], &second["early_exit"]], [&json!([]), &json!([]), &Value::Null]);
    assert!(!scene.sandbox.read("told-again").contains("went wrong"), "{}", scene.sandbox.read("told-again"));
}

/// The job opens its input afresh, again and again, so DMTCP knows nothing of that file.
fn a_job_that_exits_at_once_is_no_good_row(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile_with(scene.sandbox.compiler_for("rereader.c"), "rereader.c", &[]);
    scene.play(
        "coordinator
        echo data >input
        traced dmtcp_launch ./rereader input
        await test -e waiting
        checkpoint 1
        touch go
        wait $job
        rm input
        ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp 2>told || true
        report whole
        ckptrace report trace >whole.txt",
    );
    let report = scene.report("whole");
    let [restart] = exactly(&report["restarts"]);
    assert_eq!(restart["early_exit"]["exit_status"], 1, "{restart:#}");
    let cause = exactly::<1>(&restart["causes"])[0].as_str().unwrap();
    assert!(cause.contains("/input") && scene.sandbox.read("told").contains(cause), "{cause}");
    let text = scene.sandbox.read("whole.txt");
    assert!(first_row(&text).contains("job failed with status 1") && text.contains("/input"), "{text}");
}

fn a_job_that_outruns_dmtcps_event_was_restored(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let interface = if dmtcp.version.starts_with('5') { 4 } else { 3 };
    scene.sandbox.compile("slow_plugin.c", &["-shared", "-fPIC", &format!(r#"-DINTERFACE="{interface}""#)]);
    scene.sandbox.compile_with(scene.sandbox.compiler_for("rereader.c"), "rereader.c", &[]);
    scene.play(
        "coordinator
        echo data >input
        traced dmtcp_launch --with-plugin $PWD/slow_plugin ./rereader input
        await test -e waiting
        checkpoint 1
        touch go
        wait $job
        ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp
        rm input
        ckptrace run -o trace -- dmtcp_restart ckpt_*.dmtcp || true
        report whole",
    );
    let report = scene.report("whole");
    let [finished, failed] = exactly(&report["restarts"]);
    for (restart, exit_status) in [(finished, Value::Null), (failed, json!(1))] {
        assert_eq!((&restart["status"], &restart["early_exit"]["exit_status"]), (&json!("restored"), &exit_status));
        assert!(restart["until_running_s"].is_number(), "{restart:#}");
    }
}
