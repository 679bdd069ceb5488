//! Runs side by side, with times that the test chose. `questions` compares real ones.

use super::{assert_near, best_interval, efficiency, paused};
use crate::support::Sandbox;
use crate::support::synthetic::{HEADER_BYTES, MIB, Node};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        the_shorter_pause_wins,
        no_winner_is_named_without_evidence,
        bad_input_is_named,
        names_stay_text,
        an_image_is_the_same_file_in_each_run,
        a_line_is_fitted_to_the_rank_counts
    ]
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
    sandbox.try_ckptrace(&["compare", "good", "idle", "--mtbf", "1d"]).failed_with("idle: it holds no checkpoint");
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

/// The ranks divide 12 MiB among them, and each has 2 MiB of its own. Each lengthens a pause of 1 s by half of that.
fn a_line_is_fitted_to_the_rank_counts() {
    let sandbox = Sandbox::new();
    for ranks in [1, 2, 4] {
        let node = Node::new(&sandbox.path(&ranks.to_string()), "node");
        for mut rank in (0..ranks).map(|rank| node.rank(rank)) {
            let image = rank.write_image(1, 1.0, 2 + 12 / u64::from(ranks), false);
            rank.finish_image(&image, 1.999 + f64::from(ranks) / 2.0);
            rank.exit();
        }
    }
    let estimate = &sandbox.json(&["compare", "1", "2", "4", "--ranks", "10"])["estimate"];
    assert_near(&estimate["stored_bytes"]["estimate"], (32 * MIB + 10 * HEADER_BYTES) as f64, 1.0);
    assert_near(&estimate["pause_s"]["estimate"], 6.0, 1e-6);
    assert_near(&estimate["pause_s"]["worst_miss"], 0.0, 1e-6);
    let shown = sandbox.ckptrace(&["compare", "1", "2", "--ranks", "10"]).stdout;
    assert!(shown.starts_with("An estimate") && shown.contains("Two rank counts fit any line"), "{shown}");
    sandbox.try_ckptrace(&["compare", "2", "2", "--ranks", "10"]).failed_with("two or more rank counts");
}

fn an_image_is_the_same_file_in_each_run() {
    let sandbox = Sandbox::new();
    for (run, host, mebibytes) in [("before", "ab12", 1), ("after", "cd34", 3)] {
        let mut rank = Node::new(&sandbox.path(run), host).rank(0);
        let image = rank.write_image(1, 1.0, mebibytes, false);
        rank.finish_image(&image, 2.0);
        rank.exit();
    }
    let groups = &sandbox.json(&["compare", "before", "after"])["groups"];
    assert!(groups[0]["name"] == "ckpt_app_*.dmtcp" && groups[1].is_null(), "{groups}");
    assert_eq!([0, 1].map(|run| &groups[0]["runs"][run]["writes"]), [3, 5]);
}
