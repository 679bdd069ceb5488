//! What `status` and `report` say of checkpoints that something has happened to.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::dmtcp::scene::Scene;
use crate::support::tools::Dmtcp;
use crate::support::{Outcome, Sandbox, in_repository, list, real};

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = dmtcp_trials![
        a_cut_image_that_took_the_place_of_a_whole_one_fails,
        an_image_is_judged_as_it_is_now,
        a_saved_open_file_belongs_to_its_checkpoint,
    ];
    trials.extend(trials![
        a_save_that_dies_destroys_the_one_before: ["python3"],
        a_restarted_job_is_set_beside_the_run_before: ["python3"],
        a_writer_that_goes_on_alone_finishes_no_save_of_another: ["python3"],
        an_earlier_file_protects_the_job: ["python3"],
        a_file_that_changed_after_the_job_is_named: ["python3"],
        a_tree_that_was_moved_or_copied_is_not_called_damaged: ["python3"],
        another_file_of_the_same_name_and_size_is_not_taken_for_it: ["python3"],
        a_save_that_removed_its_file_protects_nothing,
        what_a_job_does_to_its_own_files_is_no_damage,
        no_file_of_a_checkpoint_is_opened: ["python3", "strace"],
    ]);
    trials
}

/// Traces `saver.py`, however it ends.
fn save(sandbox: &Sandbox, arguments: &str) {
    let saver = in_repository("tests/programs/saver.py");
    sandbox.try_shell(&format!(
        "mkdir -p job; cd job; ckptrace run -o trace --checkpoint-files '*.ckpt' -- python3 '{}' {arguments} || true",
        saver.display()
    ));
}

/// Where a job ran. A scene has a host name of its own, and only a node itself can judge the files in its `/tmp`.
pub trait Host {
    fn ask(&self, arguments: &str) -> Outcome;
}

impl Host for Sandbox {
    fn ask(&self, arguments: &str) -> Outcome {
        self.try_shell(&format!("ckptrace {arguments}"))
    }
}

impl Host for Scene<'_> {
    fn ask(&self, arguments: &str) -> Outcome {
        self.sandbox.try_job(&[], &format!("ckptrace {arguments}"))
    }
}

fn report(host: &impl Host, trace: &str) -> Value {
    serde_json::from_str(&host.ask(&format!("report {trace} --format json")).succeeded().stdout).unwrap()
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The status under `--max-age`, once the exit status, the text and the report are seen to agree with it.
#[track_caller]
pub fn judged(host: &impl Host, trace: &str) -> Value {
    let outcome = host.ask(&format!("status {trace} --max-age 1h --format json"));
    let status: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(outcome.status.code(), Some(if status["ok"] == true { 0 } else { 1 }), "{status:#}");
    let text = host.ask(&format!("status {trace} --max-age 1h")).stdout;
    assert!(unwrapped(&text).contains(status["reason"].as_str().unwrap_or("OK: ")), "{text}");
    let report = report(host, trace);
    let whole = list(&report["checkpoints"]).iter().rfind(|checkpoint| checkpoint["on_disk"] == "whole");
    assert_eq!(whole.map_or(&Value::Null, |whole| &whole["generation"]), &status["whole_checkpoint"]["generation"]);
    status
}

#[track_caller]
fn assert_fails(host: &impl Host, trace: &str, on_disk: &str, words: &str) {
    let status = judged(host, trace);
    assert_eq!((&status["ok"], &status["last_checkpoint"]["on_disk"]), (&json!(false), &json!(on_disk)), "{status:#}");
    assert!(status["reason"].as_str().unwrap().contains(words), "{status:#}");
    for format in ["text", "html"] {
        let shown = host.ask(&format!("report {trace} --format {format}")).succeeded().stdout;
        assert!(unwrapped(&shown).contains(words), "{format}: {shown}");
    }
    let table = host.ask(&format!("export {trace} --table checkpoints")).succeeded().stdout;
    assert!(table.contains(&format!(",{on_disk},")), "{table}");
}

pub fn each(host: &impl Host, trace: &str, key: &str) -> Value {
    list(&report(host, trace)["checkpoints"]).iter().map(|checkpoint| checkpoint[key].clone()).collect()
}

fn a_save_that_dies_destroys_the_one_before() {
    for (death, complete) in [
        ("SIGKILL 3", json!([true, true, true, false])),
        ("SIGINT 3", json!([true, true, true, false])),
        ("SIGKILL 0", json!([true, true, true])),
        ("SIGINT 0", json!([true, true, true])),
    ] {
        let sandbox = Sandbox::new();
        save(&sandbox, &format!("last.ckpt 3 {death}"));
        assert_eq!(each(&sandbox, "job/trace", "complete"), complete, "{death}");
        assert_fails(&sandbox, "job/trace", "replaced", "last.ckpt was overwritten by a later save");
        assert!(real(&judged(&sandbox, "job/trace")["work_at_risk_s"]) > 0.8);
    }
    // No earlier save gives the size; and a handler that exits with 0.
    for arguments in ["last.ckpt 0 SIGINT 3", "last.ckpt 1 SIGTERM 3", "last.ckpt 3 SIGTERM 3"] {
        let sandbox = Sandbox::new();
        save(&sandbox, arguments);
        assert_fails(&sandbox, "job/trace", "unknown", "last.ckpt may be unfinished");
    }
}

fn a_restarted_job_is_set_beside_the_run_before() {
    let sandbox = Sandbox::new();
    save(&sandbox, "last.ckpt 2");
    save(&sandbox, "last.ckpt 0 SIGINT 7");
    assert_eq!(each(&sandbox, "job/trace", "on_disk"), json!(["replaced", "replaced", "damaged"]));
}

/// The second rank does not wait for the first, which dies in its third save.
fn a_writer_that_goes_on_alone_finishes_no_save_of_another() {
    for death in ["SIGKILL", "SIGINT"] {
        let sandbox = Sandbox::new();
        let saver = format!("python3 '{}'", in_repository("tests/programs/saver.py").display());
        sandbox.write(
            "job",
            format!("PMI_RANK=1 {saver} b.{{}}.ckpt 4 & PMI_RANK=0 {saver} a.{{}}.ckpt 2 {death} 3; wait"),
        );
        sandbox.try_shell("ckptrace run -o trace --checkpoint-files '*.ckpt' -- sh job");
        let report = sandbox.report("trace");
        let has_it =
            |it: &&Value| list(&it["images"]).iter().any(|it| it["path"].as_str().unwrap().ends_with("a.3.ckpt"));
        assert_eq!(list(&report["checkpoints"]).iter().find(has_it).unwrap()["on_disk"], "damaged", "{death}");
    }
}

fn an_earlier_file_protects_the_job() {
    let sandbox = Sandbox::new();
    save(&sandbox, "{}.ckpt 3 SIGINT 3");
    assert_eq!(judged(&sandbox, "job/trace")["whole_checkpoint"]["generation"], 3);
    sandbox.shell("truncate -s -1 job/3.ckpt; rm job/1.ckpt");
    let status = judged(&sandbox, "job/trace");
    assert_eq!([&status["last_checkpoint"]["generation"], &status["whole_checkpoint"]["generation"]], [3, 2]);
    assert_eq!(each(&sandbox, "job/trace", "on_disk"), json!(["gone", "whole", "damaged", "damaged"]));
    let late = sandbox.try_ckptrace(&["status", "job/trace", "--max-age", "0.3s"]);
    assert!(!late.status.success() && late.stdout.contains("Checkpoint 2 is whole, but"), "{}", late.stdout);
}

fn a_file_that_changed_after_the_job_is_named() {
    let sandbox = Sandbox::new();
    save(&sandbox, "last.ckpt 2");
    sandbox.shell("cp -p job/last.ckpt kept; sleep 0.1");
    for (change, on_disk, words) in [
        ("truncate -s 1M $file", "damaged", "last.ckpt is cut: it has 1,048,576 bytes, and the save left 8,388,608"),
        ("rm $file", "gone", "last.ckpt is gone"),
        ("echo x | dd of=$file conv=notrunc", "unknown", "last.ckpt was changed or copied"),
        ("echo x >>$file", "unknown", "last.ckpt has grown"),
    ] {
        sandbox.shell(&format!("file=job/last.ckpt; {change}"));
        assert_fails(&sandbox, "job/trace", on_disk, words);
        sandbox.shell("cp -p kept job/last.ckpt");
        assert_eq!(judged(&sandbox, "job/trace")["ok"], true);
    }
}

fn a_tree_that_was_moved_or_copied_is_not_called_damaged() {
    let sandbox = Sandbox::new();
    save(&sandbox, "last.ckpt 2");
    for (change, folder) in
        [("mv job moved", "moved"), ("mkdir far; tar c moved | tar xC far; rm -r moved", "far/moved")]
    {
        sandbox.shell(change);
        let status = judged(&sandbox, &format!("{folder}/trace"));
        assert_eq!(status["whole_checkpoint"]["folder"], sandbox.path(folder).to_str().unwrap(), "{status:#}");
    }
    sandbox.shell("sleep 0.1; cp -r far/moved job");
    assert_fails(&sandbox, "job/trace", "unknown", "last.ckpt was changed or copied");
}

fn another_file_of_the_same_name_and_size_is_not_taken_for_it() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir -p job/new job/old; truncate -s 8M job/last.ckpt job/old/last.ckpt");
    save(&sandbox, "new/last.ckpt 2");
    sandbox.shell("rm -r job/new");
    assert_fails(&sandbox, "job/trace", "gone", "new/last.ckpt is gone");
    sandbox.shell("mv job/old job/new");
    assert_fails(&sandbox, "job/trace", "unknown", "older than the save");
}

fn a_save_that_removed_its_file_protects_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .shell("ckptrace run -o trace --checkpoint-files '*.ckpt' -- bash -c '{ echo {1..9999}; rm a.ckpt; } >a.ckpt'");
    assert_fails(&sandbox, "trace", "gone", "Checkpoint 1 is gone");
}

fn what_a_job_does_to_its_own_files_is_no_damage() {
    for (save, on_disk) in [
        ("seq 99999 >new; mv a.ckpt old; mv new a.ckpt", ["replaced", "whole", "whole"]),
        ("seq 99999 >a.ckpt; truncate -s 1000 a.ckpt", ["replaced", "replaced", "whole"]),
        ("seq 99999 >new; touch -d yesterday new; mv new a.ckpt", ["replaced", "replaced", "whole"]),
        ("seq 99999 >$'\\xff'$step.ckpt", ["whole", "whole", "whole"]),
        ("echo >lock.ckpt; rm lock.ckpt; echo {1..99999} >$step.ckpt", ["whole", "whole", "whole"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("job", format!("for step in 1 2 3; do sleep 0.5; {save}; done"));
        sandbox.shell("ckptrace run -o trace --checkpoint-files '*.ckpt' -- bash job");
        let found = each(&sandbox, "trace", "on_disk");
        let is_split = save.contains("lock");
        assert!(
            found == json!(on_disk) || is_split && list(&found).iter().all(|it| it != "damaged"),
            "{save}: {found}"
        );
        assert_eq!(judged(&sandbox, "trace")["ok"], true, "{save}");
    }
}

fn no_file_of_a_checkpoint_is_opened() {
    let sandbox = Sandbox::new();
    sandbox.write("job.py", "for n in range(300):\n with open(f'{n}.ckpt', 'w') as file: file.write('x' * 999)");
    sandbox.shell(
        "ckptrace run -o trace --checkpoint-files '*.ckpt' -- python3 job.py
        strace -f -e trace=%file -o calls ckptrace status trace --max-age 1h",
    );
    let calls = sandbox.read("calls");
    let on_files: Vec<_> = calls.lines().filter(|call| call.contains(".ckpt\"")).collect();
    let name = |call: &str| call.split('(').next().unwrap().contains("stat");
    assert!(!on_files.is_empty() && on_files.iter().all(|call| name(call)), "{on_files:#?}");
}

/// The second image lacks room for only its last pages, so DMTCP has given gzip all of it and sees no error.
fn a_cut_image_that_took_the_place_of_a_whole_one_fails(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "mkdir small
        mount -t tmpfs -o size=64m tmpfs small
        coordinator
        traced dmtcp_launch --gzip --ckptdir $PWD/small ./stepper 4
        step 1
        dmtcp_command --bcheckpoint
        step 2
        await ckptrace status trace --max-age 1h
        first=$(stat -c %i small/*.dmtcp)
        fallocate -l $(($(df -B1 --output=avail small | tail -n 1) - $(stat -c %s small/*.dmtcp) + 8192)) small/filler
        dmtcp_command --checkpoint
        is_renamed() { [[ $(stat -c %i small/*.dmtcp) != $first ]]; }
        await is_renamed
        step 3
        crash
        ckptrace verify small && exit 1
        ckptrace status trace --max-age 1h --format json >status.json && exit 1
        true",
    );
    let status = scene.report("status");
    assert_eq!(status["last_checkpoint"]["on_disk"], "replaced", "{status:#}");
    assert_eq!(status["failed_checkpoint"]["problems"], json!(["gzip did not finish 1 image"]));
}

fn an_image_is_judged_as_it_is_now(dmtcp: &Dmtcp) {
    for (option, repack) in [("--gzip", "zcat"), ("--gzip", "sh -c 'zcat | gzip -6'"), ("--no-gzip", "gzip -1")] {
        let scene = Scene::single(dmtcp);
        scene.play(&format!(
            "coordinator\ntraced dmtcp_launch {option} ./stepper 4\nstep 1\ncheckpoint 1\nstep 2\ncrash\ncp -p *.dmtcp kept"
        ));
        let sandbox = &scene.sandbox;
        assert_eq!(judged(&scene, "trace")["ok"], true);
        sandbox.shell("truncate -s -4096 ckpt_*.dmtcp");
        assert_fails(&scene, "trace", "damaged", ".dmtcp is cut");
        if sandbox.path("").starts_with("/tmp") && sandbox.shell("uname -n").stdout != "localhost\n" {
            assert_fails(sandbox, "trace", "unknown", "but localhost may have written another file");
        }
        sandbox.shell(&format!("{repack} <kept >ckpt_*.dmtcp"));
        assert_fails(&scene, "trace", "unknown", ".dmtcp may have been packed or unpacked");
    }
}

fn a_saved_open_file_belongs_to_its_checkpoint(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(
        "coordinator
        seq 9999 >held
        traced dmtcp_launch --ckpt-open-files bash -c 'exec ./stepper 1 7<>held'
        for round in 1 2; do step $round; checkpoint 1; done
        step 3
        crash",
    );
    assert_eq!(each(&scene, "trace", "on_disk"), json!(["replaced", "whole"]));
    scene.sandbox.shell("truncate -s -1 ckpt_*_files/held_*");
    assert_fails(&scene, "trace", "damaged", " is cut");
}
