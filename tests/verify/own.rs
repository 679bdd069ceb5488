//! A program's own checkpoints, on which `verify` must agree with `status`.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::{Sandbox, in_repository, list};

pub fn tests() -> Vec<Trial> {
    trials![verify_and_status_agree: ["python3"]]
}

fn verify_and_status_agree() {
    for (saves, then, start, words, sound) in [
        ("{}.ckpt 3", ":", "Sound", "1 whole file", json!([3, 2, 1])),
        ("last.ckpt 3", ":", "Sound", "checkpoint 3", json!([3])),
        ("{}.ckpt 2 SIGKILL 3", ":", "Sound", "The later checkpoint 3 is damaged", json!([2, 1])),
        ("last.ckpt 3 SIGKILL 3", ":", "Not sound", "overwritten by a later save", json!([])),
        ("{}.ckpt 2", "truncate -s 100 2.ckpt", "Not sound", "2.ckpt It is cut", json!([1])),
        ("last.ckpt 1", "touch -d tomorrow last.ckpt", "In doubt", "changed or copied", json!([])),
    ] {
        let sandbox = Sandbox::new();
        let saver = in_repository("tests/programs/saver.py");
        sandbox.shell(&format!(
            "ckptrace run -o trace --checkpoint-files '*.ckpt' -- python3 '{}' {saves} || true; sleep 1; {then}",
            saver.display()
        ));
        let screen = sandbox.try_ckptrace(&["verify", ".", "--trace", "trace"]);
        let text = screen.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.starts_with(start) && text.contains(words), "{saves}; {then}: {screen:?}");
        assert_eq!(screen.status.success(), start == "Sound", "{text}");

        let json = |arguments: &[&str]| -> Value {
            serde_json::from_str(&sandbox.try_ckptrace(&[arguments, &["--format", "json"]].concat()).stdout).unwrap()
        };
        let (verdict, status) = (json(&["verify", ".", "--trace", "trace"]), json(&["status", "trace"]));
        let passed = list(&verdict["checkpoints"]).iter().filter(|checkpoint| checkpoint["ok"] == true);
        assert_eq!(passed.map(|checkpoint| checkpoint["generation"].clone()).collect::<Value>(), sound, "{text}");
        assert_eq!(status["whole_checkpoint"]["generation"], sound[0], "{status:#}");
    }
}
