//! What `run` says of its own processes and their losses.

use std::fs;

use libtest_mimic::Trial;

use crate::support::handmade::{Scribe, trace_file};
use crate::support::{Sandbox, needs, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![
        counts_each_process_once_also_under_a_traced_shell,
        gives_the_loss_of_this_run_alone,
        gives_what_too_many_threads_lose: ["gcc"],
    ];
    let name = "capture::last_line::gives_what_full_shared_memory_loses";
    trials.push(trial_if(needs::namespaces(), name.into(), gives_what_full_shared_memory_loses));
    trials
}

fn counts_each_process_once_also_under_a_traced_shell() {
    let sandbox = Sandbox::new();
    let run = "ckptrace run -o trace -- sh -c 'for i in 1 2 3; do env /bin/true; done; exec env /bin/true'";
    let outcome =
        sandbox.shell(&format!(r#"{run}; eval "$(ckptrace env -o trace)"; sh -c "/bin/true; {}; true""#, run));
    assert_eq!(outcome.stderr, "ckptrace: traced 4 processes; next: ckptrace report trace\n".repeat(2));
}

/// The command brings in the file of another node, where a pid was used twice.
fn gives_the_loss_of_this_run_alone() {
    let sandbox = Sandbox::new();
    let (first, vanished) = (Scribe { lost: 1234, ..Scribe::new(1) }, Scribe::new(2));
    let blocks = [first.life(1), Scribe::new(1 << 32 | 1).life(1), vanished.process()];
    fs::write(first.file_in(&sandbox.dir), trace_file(2, &blocks)).unwrap();
    let outcome = sandbox.shell("ckptrace run -o trace -- mv node-* trace; ckptrace run -o trace -- true");
    let lines = ["4 processes; lost 1,234 events; 3 incomplete processes", "1 process"];
    assert_eq!(
        outcome.stderr,
        lines.map(|it| format!("ckptrace: traced {it}; next: ckptrace report trace\n")).concat()
    );
}

#[track_caller]
fn assert_loss_told(sandbox: &Sandbox, stderr: &str) {
    let report = sandbox.report("trace");
    let lost = number(&report["lost_events"]);
    assert!(lost > 0 && number(&sandbox.file(&report, "out")["writes"]) + lost >= sandbox.size("out"));
    assert!(stderr.lines().last().unwrap().contains(&format!("traced 1 process; lost {lost} events;")), "{stderr}");
}

fn gives_what_too_many_threads_lose() {
    let sandbox = Sandbox::new();
    sandbox.compile("crowd.c", &[]);
    assert_loss_told(&sandbox, &sandbox.shell("ckptrace run -o trace -- ./crowd 600").stderr);
}

fn gives_what_full_shared_memory_loses() {
    let sandbox = Sandbox::new();
    sandbox.compile("crowd.c", &[]);
    let outcome = sandbox.job(&[], "mount -t tmpfs -o size=64k tmpfs /dev/shm; ckptrace run -o trace -- ./crowd 50");
    assert_loss_told(&sandbox, &outcome.stderr);
}
