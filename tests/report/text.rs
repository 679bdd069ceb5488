//! The text report, and the manual's list of JSON keys.

use std::collections::BTreeSet;

use ckptrace_shared::event::Op;
use serde_json::Value;

use super::{cluster_job, file, one_node};
use crate::support::in_repository;
use crate::support::synthetic::{self, Actor};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        a_long_history_still_fits_a_screen,
        detail_comes_by_flag,
        system_files_are_folded_away,
        names_cannot_steer_the_terminal,
        the_manual_explains_every_json_key,
    ]
}

fn a_long_history_still_fits_a_screen() {
    let (sandbox, node) = one_node();
    let mut ranks: Vec<_> = (0..64).map(|rank| node.rank(rank)).collect();
    for (number, rank) in ranks.iter_mut().enumerate() {
        let output = rank.create(format!("/job/out.{number}"));
        rank.sequence(Op::Write, output, &[100]);
    }
    (1..=30).for_each(|generation| _ = synthetic::checkpoint(&mut ranks, generation, 100.0 * generation as f64, false));
    ranks.into_iter().for_each(Actor::exit);
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(text.lines().count() <= 50 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    let answer = "Checkpoint 30 stored 2.0 GiB in 67.0 ms, and paused the job for 1.00 s.";
    assert!(text.lines().nth(3).unwrap().contains(answer) && text.contains("30  50.000 min"), "{text}");
    // The images hold 1 to 64 MiB, and half a mebibyte of headers.
    assert!(text.contains("Checkpoint 30: 2.0 GiB in 64 files") && text.contains("Slowest image: rank 63"), "{text}");
}

fn detail_comes_by_flag() {
    let sandbox = cluster_job(0.0, true);
    let text = |flags: &[&str]| sandbox.ckptrace(&[&["report", "trace"], flags].concat()).stdout;
    let (plain, all) = (text(&[]), text(&["--all"]));
    let cases = [
        (&["--images"][..], "Bursts written in checkpoint 2"),
        (&["--checkpoint", "1"], "Checkpoint 1: 7 MiB in 7 files"),
        (&["--files"], "Written by 4 processes, ranks 0-3, on a, b."),
        (&["--processes"], "exit 0"),
        (&["--nodes"], "Checkpoint 2 by node and role"),
    ];
    for (flags, words) in cases {
        assert!(text(flags).contains(words) && all.contains(words) && !plain.contains(words), "{words}\n{all}");
    }
    sandbox.try_ckptrace(&["report", "trace", "--checkpoint", "3"]).failed_with("the report has 1-2");
    sandbox.ckptrace(&["report", "trace", "-o", "report.txt"]);
    assert_eq!(sandbox.read("report.txt"), plain);
}

fn system_files_are_folded_away() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    for path in ["/etc/hosts", "/job/input"] {
        let input = rank.create(path);
        rank.sequence(Op::Read, input, &[100]);
    }
    rank.exit();
    let text = |flags: &[&str]| sandbox.ckptrace(&[&["report", "trace"], flags].concat()).stdout;
    assert!(
        text(&[]).contains("/job/input")
            && text(&[]).contains("1 of the system's")
            && !text(&[]).contains("/etc/hosts")
    );
    assert!(text(&["--system"]).contains("/etc/hosts") && text(&["--path", "/etc"]).contains("/etc/hosts"));
    assert_eq!(file(&sandbox.report("trace"), "/etc/hosts")["system"], true);
}

fn names_cannot_steer_the_terminal() {
    let (sandbox, node) = one_node();
    let mut process = node.start("/bin/\x1b[2Japp", 0.0);
    let output = process.create(b"/a\x1b[31m\nb\xff");
    process.sequence(Op::Write, output, &[1]);
    process.exit();
    let text = sandbox.ckptrace(&["report", "trace", "--all"]).stdout;
    assert!(!text.contains('\x1b') && text.contains(r"/a\u{1b}[31m\nb\xFF"), "{text}");
    assert_eq!(sandbox.report("trace")["files"][0]["path"], "/a\x1b[31m\nb\\xFF");
}

fn the_manual_explains_every_json_key() {
    fn gather(value: &Value, keys: &mut BTreeSet<String>) {
        keys.extend(value.as_object().into_iter().flat_map(|object| object.keys().cloned()));
        let members = value.as_object().into_iter().flat_map(|object| object.values());
        members.chain(value.as_array().into_iter().flatten()).for_each(|inner| gather(inner, keys));
    }
    let (sandbox, node) = one_node();
    let mut ranks = [node.rank(0)];
    let output = ranks[0].create("/out");
    [Op::Write, Op::StdioWrite, Op::MpiWrite].into_iter().for_each(|op| ranks[0].sequence(op, output, &[1, 1]));
    ranks[0].on_file(Op::Map, output);
    synthetic::checkpoint(&mut ranks, 1, 1.0, true);
    synthetic::checkpoint(&mut ranks, 2, 3.0, false)[0].restart(5.0, true).exit();
    ranks.into_iter().for_each(Actor::exit);
    let (mut keys, manual) =
        (BTreeSet::new(), std::fs::read_to_string(in_repository("docs/reference/json.md")).unwrap());
    gather(&sandbox.report("trace"), &mut keys);
    keys.retain(|key| !manual.contains(&format!("`{key}`")));
    assert!(keys.is_empty(), "docs/reference/json.md lacks {keys:?}");
}
