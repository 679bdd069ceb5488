//! A job under MANA gets the report that one under plain DMTCP gets.

use std::collections::BTreeMap;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::STEPS;
use crate::dmtcp::scene::{Scene, assert_nothing_lost, by_path, exactly};
use crate::support::tools::Mana;
use crate::support::{list, needs, number, real, trial_if, witness};

const OUTSIDE: &str = "ckptrace run -q -o trace -- mpiexec -n 2";
const INSIDE: &str = "mpiexec -n 2 ckptrace run -o trace --";

type Test = fn(&Scene);

pub fn tests() -> Vec<Trial> {
    let tests: [(&str, Test); _] = [
        ("two_restarts_are_exact::outside_mpiexec", |scene| two_restarts_are_exact(scene, OUTSIDE)),
        ("two_restarts_are_exact::inside_mpiexec", |scene| two_restarts_are_exact(scene, INSIDE)),
        ("the_pause_is_the_one_that_the_ranks_feel", the_pause_is_the_one_that_the_ranks_feel),
        ("mpi_io_is_counted_until_a_restart_and_then_named", mpi_io_is_counted_until_a_restart_and_then_named),
        ("the_advice_is_in_commands_that_work", the_advice_is_in_commands_that_work),
        ("a_restart_that_fails_or_is_unobserved_says_so", a_restart_that_fails_or_is_unobserved_says_so),
    ];
    let can_run = &needs::mana().and(needs::programs(&["strace"]));
    let trial = |(name, test): (&str, Test)| {
        trial_if(can_run, format!("mana::report::{name}"), move || test(&Scene::under(&Mana::find().unwrap())))
    };
    tests.into_iter().map(trial).collect()
}

fn play(scene: &Scene, script: &str) {
    scene.play(&format!("{STEPS}\n{script}"));
}

fn two_restarts_are_exact(scene: &Scene, traced: &str) {
    let strace = "strace -ff -qq -y -s0 -e trace=read -e signal=none -o witness.log";
    play(
        scene,
        &format!(
            "start {traced} mana_launch ./stepper 8
            advance 1
            checkpoint_and_crash
            measure_ranks first
            start {traced} mana_restart
            advance 2
            checkpoint_and_crash
            measure_ranks second
            ckptrace collect trace
            start {traced} mana_restart
            advance 3
            touch stop
            wait $job
            rm stop verified
            rings >rings.txt
            report whole
            mv step-3 step-later
            touch stop
            start mpiexec -n 2 {strace} mana_restart
            wait $job"
        ),
    );
    let report = scene.report("whole");
    assert_nothing_lost(&report);
    assert_eq!((scene.sandbox.read("rings.txt").as_str(), &report["blind_spots"]), ("", &json!([])));
    assert_none_killed_after(&report, real(&report["restarts"][1]["start_s"]));
    for rank in 0..2 {
        let file = scene.sandbox.file(&report, &format!("out-{rank}"));
        assert_eq!(
            (&file["ranks"], &file["writes"], &file["bytes_written"]),
            (&json!([rank]), &json!(3), &json!(3000))
        );
    }

    let (checkpoints, restarts) = (exactly::<2>(&report["checkpoints"]), exactly::<2>(&report["restarts"]));
    for ((checkpoint, restart), name) in checkpoints.iter().zip(restarts).zip(["first", "second"]) {
        scene.assert_written(checkpoint, name);
        assert_eq!((&checkpoint["source"], &checkpoint["checkpointer"]), (&json!("dmtcp"), &json!("mana")));
        let beside = list(&checkpoint["saved_files"])
            .iter()
            .map(|file| (file["path"].as_str().unwrap(), number(&file["bytes"])));
        assert_eq!(
            beside.filter(|&(path, bytes)| scene.sandbox.size(path) == bytes && path.ends_with("/header.mana")).count(),
            2
        );
        assert_eq!((&restart["status"], &restart["measured"]), (&json!("restored"), &json!(true)));
        assert_eq!(
            (&restart["generation"], &restart["bytes_written"]),
            (&checkpoint["generation"], &checkpoint["stored_bytes"])
        );
        assert!(real(&restart["observer_s"]) < real(&restart["duration_s"]));
        assert!(real(&restart["duration_s"]) < real(&restart["until_running_s"]));
        for (rank, image) in
            [checkpoint, restart].into_iter().flat_map(|whole| exactly::<2>(&whole["images"]).iter().enumerate())
        {
            assert_eq!((&image["role"], &image["rank"]), (&json!("rank"), &json!(rank)));
            assert!(image["path"].as_str().unwrap().contains(&format!("/ckpt_rank_{rank}/")));
            assert_eq!(image["program"].as_str(), scene.sandbox.path("stepper").to_str());
            assert_eq!(list(&image["bursts"]).len(), 2);
        }
    }
    let reads = by_path(&restarts[1], |image| (number(&image["reads"]), number(&image["bytes_read"])));
    assert_eq!(reads, image_reads_by_strace(scene));
}

/// In a crash, `mpiexec` may kill a rank before DMTCP has ended it.
fn assert_none_killed_after(report: &Value, start_s: f64) {
    let late: Vec<_> =
        list(&report["processes"]).iter().filter(|process| real(&process["start_s"]) >= start_s).collect();
    assert!(late.len() >= 2 && late.iter().all(|process| process["state"] != "killed"), "{late:?}");
}

fn image_reads_by_strace(scene: &Scene) -> BTreeMap<String, (u64, u64)> {
    let mut reads = BTreeMap::<String, (u64, u64)>::new();
    for ([path, _], bytes) in
        witness::logs(&scene.sandbox).values().flat_map(|log| log.lines().filter_map(witness::transfer))
    {
        if let Some(image) = path.filter(|path| path.ends_with(".dmtcp")) {
            let (calls, total) = reads.entry(image.into()).or_default();
            (*calls, *total) = (*calls + 1, *total + bytes);
        }
    }
    reads
}

/// MANA may let the ranks run between its tries to stop them, so the longest time that they stand still can be less.
fn the_pause_is_the_one_that_the_ranks_feel(scene: &Scene) {
    play(
        scene,
        &format!(
            "start {OUTSIDE} mana_launch ./stepper 64
            advance 1
            began=$EPOCHREALTIME
            checkpoint 2
            advance 2
            echo $began $EPOCHREALTIME >times
            touch stop
            wait $job
            report whole"
        ),
    );
    let report = scene.report("whole");
    assert_none_killed_after(&report, 0.0);
    let numbers =
        |name| scene.sandbox.read(name).split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<f64>>();
    let (felt_s, times) = (numbers("longest-gap-0")[0], numbers("times"));
    let pause_s = real(&exactly::<1>(&report["checkpoints"])[0]["pause_s"]);
    assert!((0.85 * felt_s..times[1] - times[0]).contains(&pause_s), "{pause_s} s; felt {felt_s} s within {times:?}");
}

/// Traced or not, MANA 1.4.0 cannot restart a job that has used MPI-IO before its checkpoint.
fn mpi_io_is_counted_until_a_restart_and_then_named(scene: &Scene) {
    play(
        scene,
        &format!(
            "start {OUTSIDE} mana_launch ./stepper 1
            advance 1
            checkpoint 2
            touch use-mpi-io
            advance 2
            pkill -KILL -x lower-half
            wait $job || true
            report launch
            rm done-2
            start ckptrace run -q -o other -- mpiexec -n 2 mana_restart
            advance 2
            touch stop
            wait $job"
        ),
    );
    let launch = scene.report("launch");
    assert_nothing_lost(&launch);
    let shared = scene.sandbox.file(&launch, "shared");
    assert_eq!([&shared["bytes_written"], &shared["mpi_io"]["bytes_written"]], [1000, 1000]);
    assert_eq!((&shared["ranks"], &launch["blind_spots"]), (&json!([0, 1]), &json!([])));

    let restart = scene.sandbox.report("other");
    let [spot] = exactly(&restart["blind_spots"]);
    assert_eq!((&spot["kind"], &spot["processes"]), (&json!("restored_mpi_io"), &json!(2)));
    assert_eq!(scene.sandbox.file(&restart, "out-1")["ranks"], json!([1]));
    assert_eq!(exactly::<1>(&restart["restarts"])[0]["images"][1]["rank"], 1);
}

fn the_advice_is_in_commands_that_work(scene: &Scene) {
    play(
        scene,
        &format!(
            "start {OUTSIDE} mana_launch ./stepper 1
            advance 1
            checkpoint_and_crash
            measure_ranks images
            mkdir elsewhere"
        ),
    );
    let sandbox = &scene.sandbox;
    let images = sandbox.json(&["image", "."]);
    let sizes = list(&images).iter().map(|image| number(&image["logical_bytes"]));
    assert!(sizes.eq(scene.sizes("images").values().map(|size| size.logical)));
    assert!(number(&images[0]["categories"]["program"]) > 0);
    assert!(!sandbox.ckptrace(&["image", "ckpt_rank_1"]).stdout.contains("dmtcp_launch"));
    assert!(!sandbox.ckptrace(&["report", "trace", "--format", "html"]).stdout.contains("dmtcp_launch -i"));

    let command = |answer: Value| {
        answer["command"].as_str().unwrap().replace("mpirun", "mpirun -n 2").replace("YOUR_PROGRAM", "./stepper 1")
    };
    let periodic = command(sandbox.json(&["interval", "--trace", "trace", "--mtbf", "10s"]));
    let elsewhere = command(sandbox.json(&["replay", "trace", "--target", "elsewhere"]));
    play(
        scene,
        &format!(
            "rm -r ckpt_rank_* done-*
            start {elsewhere}
            advance 1
            checkpoint_and_crash
            ls elsewhere/ckpt_rank_1/ckpt_*.dmtcp
            start {periodic}
            await compgen -G 'ckpt_rank_1/ckpt_*.dmtcp'"
        ),
    );
}

fn a_restart_that_fails_or_is_unobserved_says_so(scene: &Scene) {
    play(
        scene,
        &format!(
            r#"start {OUTSIDE} mana_launch ./stepper 1
            advance 1
            checkpoint_and_crash
            mv ckpt_rank_1 kept
            start {OUTSIDE} mana_restart
            wait $job || true
            dmtcp_command --quit || true
            mv kept ckpt_rank_1
            touch stop
            start sh -c 'eval "$(ckptrace env -o trace)"; mpiexec -n 2 mana_restart'
            wait $job
            report whole"#
        ),
    );
    let report = scene.report("whole");
    let [failed, unobserved] = exactly(&report["restarts"]);
    assert_eq!((&failed["status"], &unobserved["status"]), (&json!("failed"), &json!("restored")));
    assert_eq!((&unobserved["measured"], &report["blind_spots"]), (&json!(false), &json!([])));
    assert_eq!(unobserved["command"], "ckptrace run -o trace -- mpirun -n 2 mana_restart");
}
