//! A program's own checkpoints, judged by their formats: without a trace, and on top of one.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Sandbox, in_repository, list};

pub fn tests() -> Vec<Trial> {
    trials![
        the_newest_sound_one_is_named,
        gromacs_leaves_two_checkpoints_among_its_files,
        a_distributed_checkpoint_needs_all_that_its_index_lists,
        what_cannot_be_checked_does_not_pass,
        names_stay_text,
        damage_that_the_trace_cannot_see: ["python3"],
    ]
}

/// With PyTorch's files in `$torch`.
fn sandbox_after(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("torch='{}'\n{script}", in_repository("tests/verify/torch").display()));
    sandbox
}

/// The screen on one line, with paths from the sandbox.
#[track_caller]
fn screen(sandbox: &Sandbox, arguments: &[&str], status: i32) -> String {
    let outcome = sandbox.try_ckptrace(&[&["verify"], arguments].concat());
    assert_eq!(outcome.status.code(), Some(status), "{outcome:?}");
    outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ").replace(&format!("{}/", sandbox.dir.display()), "")
}

fn the_newest_sound_one_is_named() {
    let sandbox = sandbox_after(
        "for step in 30 9 20; do for rank in 0 1; do cp $torch/whole.pt ckpt_${step}_rank$rank.pt; done; done
        truncate -s 900 ckpt_30_rank1.pt
        echo done | gzip >train.log.gz
        cp $torch/whole.pt pretrained.pt",
    );
    let text = screen(&sandbox, &["."], 1);
    assert!(text.starts_with("Not sound: ckpt_30_rank0.pt and 1 more file (2 files"), "{text}");
    assert!(text.contains("Failed: ckpt_30_rank1.pt It is cut"), "{text}");
    assert!(text.ends_with("The newest sound one is ckpt_20_rank0.pt and 1 more file."), "{text}");
    let verdict: Value =
        serde_json::from_str(&sandbox.try_ckptrace(&["verify", ".", "--format", "json"]).stdout).unwrap();
    assert_eq!(verdict["newest_sound"].as_str(), sandbox.dir.to_str());
    assert_eq!(verdict["newest_sound_path"].as_str(), sandbox.path("ckpt_20_rank0.pt").to_str());
    assert_eq!(list(&verdict["checkpoints"]).iter().map(|it| list(&it["files"]).len()).collect::<Vec<_>>(), [2, 2, 2]);
    assert!(screen(&sandbox, &["pretrained.pt"], 0).starts_with("Sound: pretrained.pt (1 file"));
}

fn gromacs_leaves_two_checkpoints_among_its_files() {
    let sandbox = sandbox_after(
        r"printf '\0\2\237\51body\0\2\237\53' | tee state_prev.cpt >state.cpt
        touch -d yesterday state.cpt
        echo text | tee md.log topol.tpr ener.edr >confout.gro",
    );
    for arguments in [&[".", "--checkpoint-files", "*.cpt"][..], &["."]] {
        let text = screen(&sandbox, arguments, 0);
        assert!(text.starts_with("Sound: state.cpt") && text.ends_with("is state.cpt."), "{text}");
    }
    sandbox.shell("truncate -s 8 state.cpt");
    assert!(screen(&sandbox, &["."], 1).ends_with("The newest sound one is state_prev.cpt."));
    sandbox.try_ckptrace(&["verify", ".", "--checkpoint-files", "*.chk"]).failed_with("no file matches '*.chk'");
}

fn a_distributed_checkpoint_needs_all_that_its_index_lists() {
    for (damage, words) in [
        ("rm step_2/.metadata", "Failed: .metadata It is missing"),
        ("mv step_2/.metadata step_2/__0.metadata", "Failed: __1.metadata It is missing"),
        ("truncate -s 0 step_2/.metadata", "Failed: .metadata It is no whole index"),
        ("truncate -s 500 step_2/.metadata", "Failed: .metadata It is cut"),
        ("rm step_2/__0_0.distcp", "Failed: __0_0.distcp It is missing"),
        ("truncate -s 1261 step_2/__0_0.distcp", "It is cut: it has 1,261 of the 2,838 bytes"),
        ("truncate -s 0 step_2/__0_0.distcp", "It is cut: it has 0 of"),
    ] {
        let sandbox = sandbox_after("cp -r $torch/dcp step_1; cp -r $torch/dcp step_2; touch step_2/__1_0.distcp");
        assert!(screen(&sandbox, &["."], 0).ends_with("The newest sound one is step_2."));
        sandbox.shell(damage);
        let text = screen(&sandbox, &["."], 1);
        assert!(text.contains(words) && text.ends_with("The newest sound one is step_1."), "{damage}: {text}");
    }
}

fn what_cannot_be_checked_does_not_pass() {
    let sandbox = sandbox_after(
        "echo state >restart.10
        mkfifo pipe.h5
        mkdir step_1
        cp $torch/whole.pt step_1/rng.pt
        truncate -s 2M step_1/weights.bin",
    );
    for (path, words) in
        [("restart.10", "Nothing could be checked"), ("pipe.h5", "not a regular file"), ("step_1", "Most of it")]
    {
        let text = screen(&sandbox, &[path], 1);
        assert!(text.starts_with("In doubt") && text.contains(words), "{text}");
        assert!(text.ends_with("No checkpoint here is known to be sound."), "{text}");
    }
    assert!(screen(&sandbox, &["step_1/rng.pt"], 0).starts_with("Sound: step_1/rng.pt"));
}

fn names_stay_text() {
    let sandbox = sandbox_after(r"cp $torch/whole.pt $'ckpt_\e[2J\n\xff.pt'; touch $'last\a.pt'");
    let shown = sandbox.try_ckptrace(&["verify", ".", "--all"]).stdout;
    assert!(shown.contains(r"ckpt_\u{1b}[2J\n\xFF.pt") && !shown.contains(['\x1b', '\x07']), "{shown:?}");
}

/// The program closes a file that it has not finished, so the trace finds nothing wrong.
fn damage_that_the_trace_cannot_see() {
    let sandbox = sandbox_after(
        r#"ckptrace run -o trace --checkpoint-files '*.pt' -- python3 -c "
import time
whole = open('$torch/whole.pt', 'rb').read()
for step in 1, 2, 3:
    time.sleep(0.3)
    with open(f'{step}.pt', 'wb') as file:
        file.write(whole if step < 3 else whole[:-200] + bytes(200))
""#,
    );
    let text = screen(&sandbox, &[".", "--trace", "trace"], 1);
    assert!(text.starts_with("Not sound: 3.pt (checkpoint 3") && text.contains("It is cut"), "{text}");
    assert!(text.contains("Passed: 1 whole file, the structure of 1 file."), "{text}");
    assert!(text.ends_with("The newest sound one is checkpoint 2, in 2.pt."), "{text}");
}
