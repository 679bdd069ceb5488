//! The trace's storage fills up, vanishes or fails, and the job goes on.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::losses::{assert_undamaged, assert_whole, is_partial};
use crate::support::{Sandbox, list, needs, number, trial_if};

const STEPS: &str = include_str!("storage.sh");

pub fn tests() -> Vec<Trial> {
    let (can_run, mut trials) = (&needs::namespaces().and(needs::programs(&["gcc"])), Vec::new());
    let mut add = |name: &str, launches: &[&'static str], test: fn(&str)| {
        for &launch in launches {
            trials.push(trial_if(can_run, format!("safety::storage::{name}::{launch}"), move || test(launch)));
        }
    };
    let both = ["bare", "wrapped"];
    add("a_full_disk_is_told_once_and_recovered", &both, a_full_disk_is_told_once_and_recovered);
    add("ranks_that_get_no_inode_share_a_file", &both, ranks_that_get_no_inode_share_a_file);
    add("what_no_ring_can_hold_is_counted", &both, what_no_ring_can_hold_is_counted);
    add("a_deleted_directory_is_told_once", &["wrapped"], a_deleted_directory_is_told_once);
    add("full_shared_memory_loses_nothing_in_silence", &both, full_shared_memory_loses_nothing_in_silence);
    add("a_failed_close_loses_nothing_in_silence", &["bare"], a_failed_close_loses_nothing_in_silence);
    trials
}

/// Runs `script` with `./write_then`, the functions of `storage.sh`, and a small file system in `disk`.
#[track_caller]
fn play(sandbox: &Sandbox, script: &str) {
    sandbox.compile("write_then.c", &[]);
    sandbox.job(&[], &format!("{STEPS}\nmkdir disk\nmount -t tmpfs -o size=16m,nr_inodes=400 tmpfs disk\n{script}"));
}

fn saved(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(&format!("{name}.json"))).unwrap()
}

/// The recorded writes to the files whose names start with `stem`.
fn writes(sandbox: &Sandbox, report: &Value, stem: &str) -> u64 {
    let stem = sandbox.path(stem);
    let is_meant = |file: &&Value| file["path"].as_str().unwrap().starts_with(stem.to_str().unwrap());
    list(&report["files"]).iter().filter(is_meant).map(|file| number(&file["writes"])).sum()
}

#[track_caller]
fn assert_one_warning(sandbox: &Sandbox) {
    let told = sandbox.read("job.err");
    assert!(told.lines().count() == 1 && told.starts_with("ckptrace: "), "{} lines:\n{told}", told.lines().count());
}

/// Checks that no write is in the report twice, and that the loss covers those that are not there, and little else.
#[track_caller]
fn assert_kept_or_counted(sandbox: &Sandbox, report: &Value, issued: u64) {
    let (kept, lost) = (writes(sandbox, report, "data"), number(&report["lost_events"]));
    assert!(kept <= issued && (issued..issued + 100).contains(&(kept + lost)), "{kept} kept, {lost} lost of {issued}");
    assert_undamaged(report);
}

fn a_full_disk_is_told_once_and_recovered(launch: &str) {
    let sandbox = Sandbox::new();
    let writers = |range: &str| format!("'for n in {{{range}}}; do ./write_then data$n 10 exit; done'");
    let (first, second) = (writers("1..50"), writers("51..100"));
    play(
        &sandbox,
        &format!(
            "interrupt {launch} {first} use_up_space {second}
            report_without_rings partial
            rm disk/filler*
            ckptrace collect disk/trace
            list_rings
            report_without_rings whole"
        ),
    );
    assert!((1..=100).all(|writer| sandbox.size(&format!("data{writer}")) == 80));
    assert_one_warning(&sandbox);

    let (partial, whole) = (saved(&sandbox, "partial"), saved(&sandbox, "whole"));
    assert!((500..1000).contains(&writes(&sandbox, &partial, "data")));
    assert!(is_partial(&partial));
    assert_whole(&whole);
    assert_eq!((writes(&sandbox, &whole, "data"), &*sandbox.read("rings")), (1000, ""));
}

fn ranks_that_get_no_inode_share_a_file(launch: &str) {
    let sandbox = Sandbox::new();
    let ranks = "'for n in {0..9}; do PMI_RANK=$n ./write_then data$n 10 exit; done'";
    play(&sandbox, &format!("interrupt {launch} true use_up_inodes {ranks}\nreport_without_rings after"));
    let report = saved(&sandbox, "after");
    assert_whole(&report);
    assert_eq!((writes(&sandbox, &report, "data"), list(&report["ranks"]).len()), (100, 10));
    assert_eq!(sandbox.read("job.err"), "");
}

fn what_no_ring_can_hold_is_counted(launch: &str) {
    let sandbox = Sandbox::new();
    play(
        &sandbox,
        &format!(
            "interrupt {launch} true 'use_up_space; truncate -s -100K disk/filler' './write_then data 500000 exit'
            report_without_rings partial
            rm disk/filler
            ckptrace collect disk/trace
            report_without_rings collected"
        ),
    );
    assert_one_warning(&sandbox);
    assert!(is_partial(&saved(&sandbox, "partial")));
    let collected = saved(&sandbox, "collected");
    assert_kept_or_counted(&sandbox, &collected, 500_000);
    assert_eq!(collected["incomplete_processes"], 0);
}

fn a_deleted_directory_is_told_once(launch: &str) {
    let sandbox = Sandbox::new();
    // The writer has flushed most of its events by then, and outlives the directory.
    let first = "'./write_then data 300000 wait & until [ -e written ]; do :; done'";
    let second = "': >stop; wait; ./write_then later 10 exit'";
    play(&sandbox, &format!("interrupt {launch} {first} delete_trace {second}\nlist_rings\nreport after"));
    let report = saved(&sandbox, "after");
    assert!(writes(&sandbox, &report, "data") < 300_000 && is_partial(&report));
    assert_eq!((writes(&sandbox, &report, "later"), &*sandbox.read("rings")), (10, ""));
    assert_one_warning(&sandbox);
}

fn full_shared_memory_loses_nothing_in_silence(launch: &str) {
    let sandbox = Sandbox::new();
    let second = "'for n in {1..10}; do ./write_then data$n 10000 exit; done'";
    play(
        &sandbox,
        &format!(
            "mount -t tmpfs -o size=8m tmpfs /dev/shm
            interrupt {launch} true 'use_up_space /dev/shm' {second}
            report after"
        ),
    );
    assert_kept_or_counted(&sandbox, &saved(&sandbox, "after"), 100_000);
    assert!(sandbox.read("job.err").lines().count() <= 1, "{}", sandbox.read("job.err"));
}

fn a_failed_close_loses_nothing_in_silence(launch: &str) {
    // The server may have kept what was written before such a close, or none of it.
    for (case, aftermath) in ["few", "many"].into_iter().flat_map(|case| [(case, "cp before/* disk/trace"), (case, "")])
    {
        let sandbox = Sandbox::new();
        sandbox.compile("refused_calls.c", &[]);
        play(
            &sandbox,
            &format!(
                "{launch} ./refused_calls {case}_writes_over_quota 2>job.err &
                await test -e written
                cp -r disk/trace before
                touch stop
                wait $!
                {aftermath}
                ckptrace collect disk/trace
                report collected"
            ),
        );
        let (report, issued) = (saved(&sandbox, "collected"), sandbox.size("data"));
        if aftermath.is_empty() {
            // The writer cannot know that the server kept it all, and counts as lost what it had to let go.
            assert_eq!(writes(&sandbox, &report, "data"), issued);
        } else {
            assert_kept_or_counted(&sandbox, &report, issued);
        }
        assert_one_warning(&sandbox);
    }
}
