//! A 4-rank job is checkpointed, killed and restarted. It is NAS BT if `NPB_BIN` has it, and else the stepper.

use std::collections::BTreeMap;
use std::fs;

use libtest_mimic::Trial;
use serde_json::Value;

use super::scene::{Scene, assert_nothing_lost, assert_roles, by_path, exactly};
use crate::support::tools::{Dmtcp, nas_binary};
use crate::support::{list, needs, number, real};

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::mpich().and(needs::programs(&["strace"]));
    dmtcp_trials![plain_images if can_run, gzip_images if can_run]
}

fn plain_images(dmtcp: &Dmtcp) {
    is_measured_to_the_byte(dmtcp, false);
}

fn gzip_images(dmtcp: &Dmtcp) {
    is_measured_to_the_byte(dmtcp, true);
}

/// A benchmark that runs for some seconds here. Ranks that outnumber the cores spin, and are many times slower.
fn nas_bt() -> Option<std::path::PathBuf> {
    nas_binary(if std::thread::available_parallelism().unwrap().get() < 4 { "bt.W.x" } else { "bt.A.x" })
}

fn is_measured_to_the_byte(dmtcp: &Dmtcp, gzip: bool) {
    let scene = Scene::parallel(dmtcp);
    let (program, has_begun, verifies) = match nas_bt() {
        Some(bt) => {
            std::os::unix::fs::symlink(bt, scene.sandbox.path("bt.x")).unwrap();
            let verifies = r#"wait "$job"; grep -q 'Verification *= *SUCCESSFUL' restart.log"#;
            ("./bt.x", "await grep -q 'Time step' launch.log", verifies)
        }
        None => ("./stepper 1", "step 0", "finish"),
    };
    let option = if gzip { "--gzip" } else { "--no-gzip" };
    scene.play(&format!(
        "coordinator
        traced dmtcp_launch {option} mpiexec -n 4 {program} >launch.log
        {has_begun}
        checkpoint 6
        crash
        measure images

        # First, because a job that ends deletes a file of Hydra's that its images need.
        CKPTRACE_DIR=$PWD/aside CKPTRACE_SHM_DIR=$PWD \\
            in_background strace -ff -qq -y -s 0 -e trace=read,pread64 -o reads dmtcp_restart ckpt_*.dmtcp >/dev/null
        await running 6
        crash

        traced dmtcp_restart ckpt_*.dmtcp >restart.log
        {verifies}
        report whole
        ckptrace report trace >report.txt
        rings >rings.txt"
    ));

    let report = scene.report("whole");
    assert_nothing_lost(&report);
    assert_eq!(scene.sandbox.read("rings.txt"), "");
    assert_eq!(report["ranks"], serde_json::json!([0, 1, 2, 3]));

    let [checkpoint] = exactly(&report["checkpoints"]);
    scene.assert_written(checkpoint, "images");
    assert_roles(checkpoint, 4);
    assert_eq!((&checkpoint["generation"], &checkpoint["compressed"]), (&1.into(), &gzip.into()));
    assert!(scene.sizes("images").values().all(|size| (size.stored < size.logical) == gzip));
    assert_eq!(checkpoint["restart_script"]["bytes"], scene.sandbox.size("dmtcp_restart_script.sh"));
    assert_pause_covers_the_writes(checkpoint);

    let [restart] = exactly(&report["restarts"]);
    scene.assert_restored(restart, "images");
    assert_roles(restart, 4);
    assert_eq!((&restart["generation"], &restart["bytes_written"]), (&1.into(), &checkpoint["stored_bytes"]));
    let reads = by_path(restart, |image| (number(&image["reads"]), number(&image["bytes_read"])));
    assert_eq!(reads, image_reads_by_strace(&scene));

    let text = scene.sandbox.read("report.txt").to_lowercase();
    assert!(["checkpoint", "restart", "launcher", "proxy"].iter().all(|word| text.contains(word)), "{text}");
}

fn assert_pause_covers_the_writes(checkpoint: &Value) {
    for image in list(&checkpoint["images"]) {
        let writing = real(&image["bursts"][1]["end_s"]) - real(&image["start_s"]);
        assert!(0.0 < writing && writing < real(&image["pause_s"]), "{image:#}");
    }
}

/// The calls and bytes for each image, from lines such as `read(3</a/ckpt_b.dmtcp>, ""..., 4096) = 4096`.
fn image_reads_by_strace(scene: &Scene) -> BTreeMap<String, (u64, u64)> {
    let names =
        fs::read_dir(&scene.sandbox.dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let logs: String =
        names.filter(|name| name.starts_with("reads.")).map(|name| scene.sandbox.read(&name) + "\n").collect();
    let mut reads = BTreeMap::<String, (u64, u64)>::new();
    for (call, rest) in logs.lines().filter_map(|line| line.split_once(".dmtcp>")) {
        let (calls, bytes) = reads.entry(format!("{}.dmtcp", call.split_once('<').unwrap().1)).or_default();
        *calls += 1;
        *bytes += rest.rsplit_once("= ").unwrap().1.parse::<u64>().unwrap();
    }
    reads
}
