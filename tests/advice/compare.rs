//! Runs side by side, with times that the test chose. `questions` compares real ones.

use super::{assert_near, best_interval, efficiency, paused};
use crate::support::Sandbox;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![the_shorter_pause_wins, no_winner_is_named_without_evidence, bad_input_is_named, names_stay_text]
}

fn the_shorter_pause_wins() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "gzip", &[5.9, 6.0, 6.1], true);
    paused(&sandbox, "plain", &[0.9, 1.0, 1.1], false);
    paused(&sandbox, "slow", &[19.0, 20.0, 21.0], false);
    let comparison = sandbox.json(&["compare", "gzip", "plain", "slow", "--mtbf", "2h"]);
    assert!(comparison["verdict"] == "winner" && comparison["winner"] == "plain", "{comparison}");
    for (run, cost) in [6.0, 1.0, 20.0].into_iter().enumerate() {
        let (run, best) = (&comparison["runs"][run], best_interval(cost, 7200.0));
        assert_near(&run["best_interval_s"], best, 0.51);
        assert_near(&run["efficiency"], efficiency(best, cost, 7200.0, 0.0), 1e-6);
    }
    let (logical, stored) = ((8 << 20) + 8192, 2 << 20);
    assert_eq!([0, 1].map(|run| &comparison["runs"][run]["stored_bytes"]), [stored, logical]);
    // Ten writes to the pipe, less gzip's one to the file.
    assert_near(&comparison["gzip_pays_below"], f64::from(logical - stored) / 0.009, 1000.0);
    let expected = format!("dmtcp_launch --no-gzip -i {} YOUR_COMMAND\n", best_interval(1.0, 7200.0));
    let shown = sandbox.ckptrace(&["compare", "gzip", "plain", "--mtbf", "2h"]).stdout;
    assert!(shown.starts_with("plain wins over gzip") && shown.ends_with(&expected), "{shown}");
}

fn no_winner_is_named_without_evidence() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "once", &[9.0], false);
    paused(&sandbox, "a", &[1.0, 3.0, 2.0], false);
    paused(&sandbox, "b", &[2.0, 4.0, 3.0], false);
    for (other, verdict, words) in [("once", "too_few_checkpoints", "Too few"), ("b", "too_close", "No winner")] {
        let comparison = sandbox.json(&["compare", other, "a"]);
        assert!(comparison["verdict"] == verdict && comparison["winner"].is_null(), "{comparison}");
        assert_eq!(comparison["leader"], "a");
        assert!(sandbox.ckptrace(&["compare", other, "a"]).stdout.starts_with(words));
    }
}

fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "good", &[1.0], false);
    paused(&sandbox, "idle", &[], false);
    sandbox.try_ckptrace(&["compare", "good"]).failed_with("2 values required");
    sandbox.try_ckptrace(&["compare", "good", "idle"]).failed_with("idle: it holds no checkpoint");
    sandbox.try_ckptrace(&["compare", "good", "nowhere"]).failed_with("nowhere");
    sandbox.try_ckptrace(&["compare", "good", "good", "--mtbf", "24"]).failed_with("needs a unit");
}

fn names_stay_text() {
    let (sandbox, name) = (Sandbox::new(), "a $(b)\x1b[2J\n");
    paused(&sandbox, name, &[1.0], false);
    paused(&sandbox, "other", &[2.0, 2.0], false);
    let shown = sandbox.ckptrace(&["compare", name, "other"]).stdout;
    assert!(!shown.contains('\x1b') && shown.contains("ckptrace run -o "), "{shown}");
    assert_eq!(sandbox.json(&["compare", name, "other"])["leader"], name);
}
