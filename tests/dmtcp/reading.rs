//! The report of a real job, as its user reads it.

use libtest_mimic::Trial;
use serde_json::json;

use super::scene::{Scene, exactly};
use crate::support::tools::Dmtcp;
use crate::support::{list, needs, number};

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![a_whole_history_fits_60_lines if needs::mpich(), dmtcps_seeks_leave_a_log_sequential]
}

fn a_whole_history_fits_60_lines(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(
        r#"coordinator
        traced dmtcp_launch --gzip mpiexec -n 4 ./stepper 8
        for number in 1 2 3; do step $number; checkpoint 6; done
        crash; measure images
        traced dmtcp_restart ckpt_*.dmtcp
        await running 6; finish
        ckptrace report trace >report.txt
        ckptrace report trace --rank 1 --from 0s --format json >rank.json
        ckptrace interval --trace trace --mtbf 24h | tail -n 1 >advised

        rm done-* step-*
        in_background bash advised
        await running 6; step 1; finish"#,
    );
    let text = scene.sandbox.read("report.txt");
    assert!(text.lines().count() <= 60 && text.contains("\nFindings\n"), "{text}");
    assert!(text.starts_with("dmtcp_launch --gzip mpiexec -n 4 ./stepper 8\n  4 ranks ran on 1 host"), "{text}");
    assert!(!text.contains("YOUR_COMMAND") && !text.contains("/proc"), "{text}");

    let of_rank = scene.report("rank");
    let checkpoints = exactly::<3>(&of_rank["checkpoints"]);
    let [image] = exactly(&checkpoints[2]["images"]);
    assert_eq!(image["stored_bytes"], scene.sizes("images")[image["path"].as_str().unwrap()].stored);
    let file = list(&of_rank["files"]).iter().find(|file| file["path"] == image["path"]).unwrap();
    let stored: u64 = checkpoints.iter().map(|checkpoint| number(&checkpoint["stored_bytes"])).sum();
    assert_eq!((&file["ranks"], number(&file["bytes_written"])), (&json!([1]), stored));
}

fn dmtcps_seeks_leave_a_log_sequential(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        r#"coordinator
        traced dmtcp_launch --no-gzip --ckpt-open-files bash -c 'exec 3>log
            for n in 1 2 3 4; do until [[ -e step-$n ]]; do :; done; echo line >&3; : >done-$n; done'
        for number in 1 2 3; do step $number; checkpoint 1; done
        step 4; wait "$job"; report whole"#,
    );
    let report = scene.report("whole");
    let log = scene.sandbox.file(&report, "log");
    assert!(number(&log["seeks"]) >= 3, "{log}");
    assert_eq!((&log["pattern"], &log["write_pattern"]["sequential"]), (&json!("sequential"), &json!(1.0)), "{log}");
}
