//! Real checkpoints are damaged in many ways, and `verify` is set against what a restart then does.

use std::time::Instant;

use libtest_mimic::Trial;
use serde_json::Value;

use self::Due::*;
use super::checks;
use crate::dmtcp::scene::Scene;
use crate::support::tools::Dmtcp;

const DAMAGE: &str = include_str!("damage.sh");

pub fn tests() -> Vec<Trial> {
    dmtcp_trials![plain_images, gzip_images, the_set, the_script, open_and_mapped_files, saved_files]
}

/// What a restart does, and the check with the words that `verify` owes for it.
#[derive(Clone, Copy)]
enum Due {
    Restarts,
    RestartsWithNote(&'static str, &'static str),
    /// The job comes out right, and something of the user's is lost.
    RestartsAndHarms(&'static str, &'static str),
    /// It dies or hangs.
    Fails(&'static str, &'static str),
    /// DMTCP restarts the job, and its result is wrong.
    GoesWrong(&'static str, &'static str),
    /// DMTCP's processes race to one or the other.
    FailsOrGoesWrong(&'static str, &'static str),
    /// It goes wrong, for a cause that is listed as not checked.
    GoesWrongUnchecked(&'static str, &'static str),
}

const UNNOTICED: &str = "DMTCP would not notice";

fn plain_images(dmtcp: &Dmtcp) {
    let table = [
        (": >$(image 1)", Fails("image", "empty")),
        ("truncate -s 100 $(image 2)", Fails("image", "cut short")),
        ("truncate -s 8192 $(image 1)", Fails("image", "cut short")),
        ("truncate -s $IN_NOISE $(image 2)", Fails("image", "cut short")),
        ("truncate -s -4096 $(image 1)", Fails("image", "cut short")),
        (
            "size=$(stat -c %s $(image 1)); truncate -s $IN_NOISE $(image 1); truncate -s $size $(image 1)",
            Fails("image", "damaged"),
        ),
        ("overwrite $(image 1) 0", Fails("image", "signature")),
        ("overwrite $(image 2) 8208", Fails("image", "damaged")),
        ("repack $(image 1) sed 's/$/\\r/'", Fails("image", "")),
        ("repack $(image 1) tar -cf - $(image 1)", Fails("image", "signature")),
        ("lost=$(image 2); ln -sf nowhere $lost", Fails("image", "Cannot read it")),
        ("overwrite $(image 2) $IN_NOISE", GoesWrongUnchecked("on_disk", "changed or copied")),
        ("echo more >>$(image 1)", RestartsWithNote("on_disk", "has grown")),
        ("repack $(image 1) gzip -1", Restarts),
    ];
    assert_agreement(dmtcp, "--no-gzip", &table);
}

fn gzip_images(dmtcp: &Dmtcp) {
    let table = [
        ("truncate -s 10 $(image 1)", Fails("image", "cut short")),
        ("truncate -s $IN_NOISE $(image 2)", Fails("image", "cut short")),
        ("overwrite $(image 1) 2", Fails("image", "damaged")),
        ("overwrite $(image 2) $IN_NOISE", GoesWrong("image", "checksum")),
        ("repack $(image 1) gzip -1", Fails("image", "signature")),
        ("repack $(image 2) gzip -d", Restarts),
        ("head -c 512 /dev/zero >>$(image 1)", Restarts),
    ];
    assert_agreement(dmtcp, "--gzip", &table);
}

fn the_set(dmtcp: &Dmtcp) {
    let table = [
        ("rm $(image 1)", Fails("complete", "missing")),
        ("rm $(image 2)", Fails("complete", "missing")),
        ("mv $(image 2) $(image 2).temp", Fails("no_temp", ".temp")),
        ("cp $(image 1) $(image 2)", Fails("complete", "missing")),
        ("cp $(image 2 ../job.older) .", GoesWrong("one_generation", UNNOTICED)),
        ("cp $(image 2 ../other) $(image 2)", Fails("one_computation", "computation")),
        ("cp ../other/ckpt_*.dmtcp .", FailsOrGoesWrong("one_computation", "Move it away")),
        ("head -c 100000 $(image 1) >$(image 1).temp", RestartsWithNote("no_temp", "later checkpoint")),
        ("mv $(image 1) monday.dmtcp", Restarts),
        ("moved=$(image 2); mv $moved ../moved; ln -s ../moved $moved", Restarts),
        ("touch -d yesterday $(image 1)", Restarts),
    ];
    assert_agreement(dmtcp, "--no-gzip", &table);
}

/// The restart is by the command that `verify` prints.
fn the_script(dmtcp: &Dmtcp) {
    let note = |words| RestartsWithNote("restart_script", words);
    let table = [
        ("rm dmtcp_restart_script*", note("dmtcp_restart ")),
        ("truncate -s 500 dmtcp_restart_script_*", note("cut short")),
        ("chmod -x dmtcp_restart_script_*", note("not executable")),
        ("sed -i s,/job/,/gone/,g dmtcp_restart_script_*", note("names other files")),
        ("rm dmtcp_restart_script.sh", Restarts),
    ];
    assert_agreement(dmtcp, "--no-gzip", &table);
}

fn open_and_mapped_files(dmtcp: &Dmtcp) {
    let table = [
        ("rm input", Fails("open_file", "--ckpt-open-files")),
        ("rm journal", Fails("open_file", "gone")),
        ("rm -r tmp", Fails("open_file", "gone")),
        ("rm journal; mkdir journal", Fails("open_file", "folder")),
        ("truncate -s 1500 input", GoesWrong("open_file", UNNOTICED)),
        ("truncate -s 1500 journal", GoesWrong("open_file", UNNOTICED)),
        ("truncate -s 0 log", GoesWrong("open_file", UNNOTICED)),
        ("rm output", GoesWrong("open_file", UNNOTICED)),
        ("overwrite input 2500", GoesWrongUnchecked("open_file", "newer one")),
        ("truncate -s 2500 input", GoesWrongUnchecked("open_file", "yet to read")),
        ("truncate -s 3000 input", RestartsWithNote("open_file", "yet to read")),
        ("echo later >>input", RestartsWithNote("open_file", "newer one")),
        ("echo later >>log", RestartsAndHarms("open_file", "would be lost")),
        ("echo later >>journal", RestartsAndHarms("open_file", "would be lost")),
        ("truncate -s 100 table", Fails("mapped_file", "too short")),
        ("rm table", Restarts),
        ("overwrite table 100", Restarts),
    ];
    assert_agreement(dmtcp, "--no-gzip", &table);
}

fn saved_files(dmtcp: &Dmtcp) {
    let table = [
        ("touch output", Fails("saved_file", "for writing only")),
        ("touch log", Fails("saved_file", "for writing only")),
        ("overwrite journal 100", Fails("saved_file", "Move it away")),
        ("truncate -s 1500 input", Fails("saved_file", "Move it away")),
        ("rm -r ckpt_*_files", Fails("saved_file", "is gone")),
        ("rm journal; truncate -s 500 $(saved journal)", GoesWrong("saved_file", "500 bytes")),
        ("rm -r input journal tmp", Restarts),
    ];
    assert_agreement_after(dmtcp, "--no-gzip --ckpt-open-files", "rm output log", &table);
    let table = [("overwrite journal 100; truncate -s 1500 input", Restarts)];
    assert_agreement(dmtcp, "--no-gzip --ckpt-open-files --allow-file-overwrite", &table);
}

fn assert_agreement(dmtcp: &Dmtcp, options: &str, table: &[(&str, Due)]) {
    assert_agreement_after(dmtcp, options, ":", table);
}

/// `preparation` is what the undamaged checkpoint needs to restart.
fn assert_agreement_after(dmtcp: &Dmtcp, options: &str, preparation: &str, table: &[(&str, Due)]) {
    let scene = Scene::single(dmtcp);
    scene.sandbox.compile("dependent.c", &[]);
    scene.play(&format!(
        "{DAMAGE}
        checkpoint_twice other {options}
        checkpoint_twice job {options}
        mv job pristine
        cd pristine
        {preparation}"
    ));
    // A restart that takes several times as long as that of the undamaged set hangs.
    let began = Instant::now();
    assert_eq!(disagreement(&scene, ":", Restarts, 0), None);
    let patience_s = 3 + 2 * began.elapsed().as_secs();
    let wrong: Vec<_> =
        table.iter().filter_map(|&(damage, due)| disagreement(&scene, damage, due, patience_s)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

fn disagreement(scene: &Scene, damage: &str, due: Due, patience_s: u64) -> Option<String> {
    let in_job = |script: &str| scene.play(&format!("{DAMAGE}\nmkdir -p job\ncd job\n{script}"));
    scene.sandbox.shell("rm -rf job; cp -a pristine job");
    let said = in_job(&format!("{damage}\nckptrace verify . --format json >../verdict.json && echo sound || true"));
    let verdict = scene.report("verdict");
    assert_eq!(verdict["ok"], said.stdout.ends_with("sound\n"), "{damage}: the exit status");

    let patience_s = if matches!(due, Fails(..) | FailsOrGoesWrong(..)) { patience_s } else { 120 };
    scene.sandbox.write("command", verdict["command"].as_str().unwrap_or("dmtcp_restart *.dmtcp"));
    in_job(&format!(r#"try_restart {patience_s} "$(<../command)""#));
    let ending = ["verified", "wrong"].into_iter().find(|name| scene.sandbox.path(&format!("job/{name}")).exists());

    let says = |status, name, words| {
        checks(&verdict, status).any(|check| check["name"] == name && check["detail"].as_str().unwrap().contains(words))
    };
    let (due_ending, is_ok, is_explained) = match due {
        Restarts => (Some("verified"), true, true),
        RestartsWithNote(name, words) => (Some("verified"), true, says("not_checked", name, words)),
        RestartsAndHarms(name, words) => (Some("verified"), false, says("fail", name, words)),
        Fails(name, words) => (None, false, says("fail", name, words)),
        GoesWrong(name, words) => (Some("wrong"), false, says("fail", name, words)),
        FailsOrGoesWrong(name, words) => (ending.and(Some("wrong")), false, says("fail", name, words)),
        GoesWrongUnchecked(name, words) => (Some("wrong"), true, says("not_checked", name, words)),
    };
    let doubts = checks(&verdict, "not_checked").filter(|check| check["doubt"] == true);
    let failures: Value = checks(&verdict, "fail").chain(doubts).cloned().collect();
    let log = scene.sandbox.read("job/restart.log");
    (ending != due_ending || verdict["ok"] != is_ok || !is_explained)
        .then(|| format!("{damage}: the restart gave {ending:?}, and verify {failures:#}\n{log:.600}"))
}
