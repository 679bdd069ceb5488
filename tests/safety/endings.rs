//! Threads that are still writing when another ends the program, or tries to.

use libtest_mimic::Trial;

use crate::support::losses::assert_undamaged;
use crate::support::{Sandbox, needs, number, trial_if};

const WRITERS: u64 = 3;

pub fn tests() -> Vec<Trial> {
    let trial = |ending: &'static str| {
        let name = format!("safety::endings::each_write_is_kept_or_counted::{ending}");
        trial_if(needs::programs(&["gcc"]), name, move || each_write_is_kept_or_counted(ending))
    };
    ["exits", "exits_at_once", "exits_quickly", "execs", "fails_to_exec"].map(trial).into()
}

fn each_write_is_kept_or_counted(ending: &str) {
    let sandbox = Sandbox::new();
    sandbox.compile("endings_among_threads.c", &[]);
    let endings = if ending == "fails_to_exec" { 20 } else { 1 };
    for run in 0..12 {
        let launch = ["ckptrace run -q -o trace --", r#"eval "$(ckptrace env -o trace)";"#][run % 2];
        let outcome = sandbox.shell(&format!("rm -rf trace; {launch} ./endings_among_threads {ending}"));
        let report = sandbox.report("trace");
        let lost = number(&report["lost_events"]);
        let missing = (0..WRITERS).map(|writer| format!("t{writer}")).map(|name| {
            sandbox.size(&name).checked_sub(number(&sandbox.file(&report, &name)["writes"])).expect("counted twice")
        });
        let missing: u64 = missing.sum();
        assert!(
            (missing..=missing + WRITERS).contains(&lost) && missing <= WRITERS * endings,
            "run {run}: {missing} missing, {lost} lost"
        );
        assert_undamaged(&report);
        assert_eq!((&*outcome.stderr, number(&report["incomplete_processes"])), ("", 0), "run {run}");
    }
}
