//! Folders of several checkpoints, MPI jobs, MANA's folders, and files that are no checkpoint at all.

use libtest_mimic::Trial;
use serde_json::Value;

use super::checks;
use crate::dmtcp::scene::{Scene, exactly};
use crate::support::tools::{Dmtcp, Mana};
use crate::support::{Sandbox, list, needs, trial_if};

/// `verdict NAME ARGUMENT...` saves the verdict, and `command_in NAME` gives its last line of text.
const VERDICT: &str = r#"
    verdict() {
        ckptrace verify "${@:2}" --format json >"$1.json" || true
        ckptrace verify "${@:2}" >"$1.txt" || true
    }
    command_in() { tail -n 1 "$1.txt" | sed 's/^ *\$ //'; }"#;

pub fn tests() -> Vec<Trial> {
    let mut trials: Vec<Trial> = dmtcp_trials![
        the_newest_sound_checkpoint_is_named_and_restarts,
        a_missing_rank_is_named if needs::mpich(),
    ];
    trials.extend(trials![what_is_no_checkpoint_fails_with_its_cause, names_stay_text]);
    let name = "verify::layouts::manas_ranks_are_named".into();
    trials.push(trial_if(needs::mana(), name, manas_ranks_are_named));
    trials
}

#[track_caller]
fn assert_fails(verdict: &Value, name: &str, path: &str, words: &str) {
    let has = |check: &Value, key: &str, part| check[key].as_str().unwrap().contains(part);
    let is_it = |check: &Value| check["name"] == name && has(check, "path", path) && has(check, "detail", words);
    assert!(verdict["ok"] == false && checks(verdict, "fail").any(is_it), "{verdict:#}");
}

fn the_newest_sound_checkpoint_is_named_and_restarts(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    scene.play(&format!(
        r#"{VERDICT}
        coordinator
        traced dmtcp_launch ./stepper 1
        for day in 1:wed 2:thu 3:fri; do
            step ${{day%:*}}
            checkpoint 1
            mkdir -p "kept here/${{day#*:}}"
            cp ckpt_*.dmtcp "kept here/${{day#*:}}"
        done
        crash
        touch 'kept here'/wed/*
        verdict sound 'kept here'
        truncate -s -100 'kept here'/fri/*
        verdict cut 'kept here' --trace trace
        rm done-* out-0
        traced bash -c "$(command_in cut)"
        step 3
        finish"#
    ));
    for (name, day, is_ok) in [("sound", "fri", [true; 3]), ("cut", "thu", [false, true, true])] {
        let verdict = scene.report(name);
        assert_eq!(verdict["newest_sound"].as_str(), scene.sandbox.path(&format!("kept here/{day}")).to_str());
        let checkpoints = exactly::<3>(&verdict["checkpoints"]).each_ref();
        assert_eq!(checkpoints.map(|checkpoint| checkpoint["generation"].as_u64().unwrap()), [3, 2, 1]);
        assert_eq!((checkpoints.map(|checkpoint| checkpoint["ok"] == true), &verdict["ok"]), (is_ok, &is_ok[0].into()));
    }
    // From Thursday's checkpoint, one step was left.
    assert_eq!(scene.sandbox.size("out-0"), 1000);
}

fn a_missing_rank_is_named(dmtcp: &Dmtcp) {
    let scene = Scene::parallel(dmtcp);
    scene.play(&format!(
        r#"{VERDICT}
        coordinator
        traced dmtcp_launch mpiexec -n 2 ./stepper 1
        step 1
        checkpoint 4
        crash
        measure images
        verdict whole . --trace trace
        ranks=(ckpt_stepper_*.dmtcp)
        mv ${{ranks[1]}} away
        verdict traced . --trace trace
        verdict untraced . --no-trace
        mv away ${{ranks[1]}}
        traced $(command_in whole)
        finish"#
    ));
    let (whole, sizes) = (scene.report("whole"), scene.sizes("images"));
    let [checkpoint] = exactly(&whole["checkpoints"]);
    assert_eq!(checkpoint["stored_bytes"], sizes.values().map(|size| size.stored).sum::<u64>());
    assert_eq!(checkpoint["doubts"], 0, "{whole:#}");
    let passed = |name| checks(&whole, "pass").filter(|check| check["name"] == name).count();
    assert_eq!(["image", "complete", "restart_script", "trace"].map(passed), [4, 1, 1, 1]);
    let missing = sizes.keys().last().unwrap();
    assert_fails(&scene.report("traced"), "complete", missing, "rank 1 is missing");
    assert_fails(&scene.report("untraced"), "complete", missing, "stepper is missing");
}

fn manas_ranks_are_named() {
    let mana = Mana::find().unwrap();
    let scene = Scene::under(&mana);
    scene.play(&format!(
        r#"{}{VERDICT}
        start mpiexec -n 2 mana_launch ./stepper 1
        advance 1
        checkpoint_and_crash
        mv ckpt_rank_1 ../away
        verdict missing .
        mv ../away ckpt_rank_1
        image=$(echo ckpt_rank_0/*.dmtcp)
        mv $image $image.temp
        verdict draft .
        mv $image.temp $image
        verdict whole .
        start bash -c "$(command_in whole)"
        advance 2
        touch stop
        wait $job
        test -e verified"#,
        crate::mana::STEPS
    ));
    assert_fails(&scene.report("missing"), "complete", "ckpt_rank_1", "rank 1 is missing");
    assert_fails(&scene.report("draft"), "no_temp", "ckpt_rank_0", "rank 0");
    let whole = scene.report("whole");
    assert_eq!(whole["newest_sound"].as_str(), scene.sandbox.dir.to_str());
    assert_eq!(whole["checkpoints"][0]["doubts"], 0, "{}", scene.sandbox.read("whole.txt"));
}

fn verdict_on(sandbox: &Sandbox, path: &str) -> Value {
    let outcome = sandbox.try_ckptrace(&["verify", path, "--format", "json"]);
    assert_eq!(outcome.status.code(), Some(1), "{outcome:?}");
    serde_json::from_str(&outcome.stdout).unwrap()
}

fn what_is_no_checkpoint_fails_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        "mkdir empty odd
        cd odd
        mkfifo ckpt_pipe.dmtcp
        ln -s /dev/zero ckpt_device.dmtcp
        ln -s ckpt_loop.dmtcp ckpt_loop.dmtcp
        ln -s . circle
        echo DMTCP_CHECKPOINT_IMAGE_v9.0 >ckpt_later.dmtcp
        echo DMTCP_CHECKPOINT_IMAGE_v4.0 >ckpt_hollow.dmtcp
        truncate -s 1T ckpt_hollow.dmtcp
        echo 'exit 0' >script.sh",
    );
    assert_fails(&verdict_on(&sandbox, "empty"), "complete", "empty", "No finished image");
    let odd = verdict_on(&sandbox, "odd");
    for (name, cause) in [
        ("pipe", "not a regular file"),
        ("device", "not a regular file"),
        ("loop", "symbolic links"),
        ("later", "Try a later ckptrace"),
        ("hollow", "damaged"),
    ] {
        assert_fails(&odd, "image", name, cause);
    }
    assert_eq!((&odd["newest_sound"], list(&odd["checkpoints"]).len()), (&Value::Null, 1));
    sandbox.try_ckptrace(&["verify", "nowhere"]).failed_with("cannot read nowhere");
    sandbox.try_ckptrace(&["verify", "odd/script.sh"]).failed_with("not a whole restart script");
}

fn names_stay_text() {
    let (sandbox, folder) = (Sandbox::new(), "a\x1b[2J\nb");
    std::fs::create_dir(sandbox.path(folder)).unwrap();
    sandbox.write(&format!("{folder}/ckpt_\x07.dmtcp"), "DMTCP_CHECKPOINT_IMAGE_\x1b[0m\n");
    let shown = sandbox.try_ckptrace(&["verify", folder]).stdout;
    assert!(shown.contains("Not sound") && !shown.contains(['\x1b', '\x07']) && !shown.contains("\nb"), "{shown:?}");
    assert_fails(&verdict_on(&sandbox, folder), "image", "ckpt_\x07.dmtcp", "version");
}
