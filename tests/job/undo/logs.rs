//! A log that others append to as well keeps their lines, and one that only the job writes is cut back.

use libtest_mimic::Trial;

use super::scene::{AMPLE, Scene, steps};
use crate::support::{needs, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![a_log_with_lines_of_others_is_left, the_jobs_own_processes_are_not_others];
    let name = "job::undo::logs::after_a_lost_node_the_logs_past_tells";
    tests.push(trial_if(needs::namespaces(), name.into(), after_a_lost_node_the_logs_past_tells));
    tests
}

fn a_log_with_lines_of_others_is_left() {
    // Who writes in turn: `o`thers, the job that `a`ppends or `w`rites anew, and `c` for a checkpoint.
    for turns in ["ocaoa", "ocoa", "ocao", "caoa", "cwo", "cwoa", "caoca"] {
        let scene = Scene::new();
        for turn in turns.chars() {
            match turn {
                'c' => drop(scene.begin(AMPLE)),
                'o' => drop(scene.outside("echo o >> log")),
                'a' => drop(scene.run("echo a >> log")),
                _ => drop(scene.run("echo w > log")),
            }
        }
        // In `ocoa` the other's line was there before the job's first change.
        let (shared, due) = if turns == "ocoa" { (vec![], "oo") } else { (vec![scene.path("log")], turns) };
        assert_eq!(scene.undo(0).shared, shared, "{turns}");
        assert_eq!(scene.read("log").replace('\n', ""), due.replace('c', ""), "{turns}");
    }
}

fn the_jobs_own_processes_are_not_others() {
    let scene = Scene::new();
    scene.outside("echo first > log");
    scene.begin(AMPLE);
    scene.run(
        "lines() { for line in $(seq 200); do echo $line; done; }
        for rank in 1 2 3; do lines >> log & done
        { lines & lines & seq 5000; wait; } >> log; wait
        (echo last >> log; kill -9 $BASHPID) || true",
    );
    let undone = scene.undo(0);
    assert_eq!((undone.cut, undone.shared), (vec![scene.path("log")], vec![]));
    assert_eq!(scene.read("log"), "first\n");
}

fn after_a_lost_node_the_logs_past_tells() {
    let script = r#"
        eval "$(ckptrace env -o trace | sed 's/^export /declare /')"
        job() { env CKPTRACE_JOB=$PWD/job CKPTRACE_DIR=$PWD/trace LD_PRELOAD=$LD_PRELOAD bash -c "$1"; }
        begin_journal
        job 'echo a | tee -a ours >> shared'; echo o >> shared; job 'echo a | tee -a ours >> shared'
        begin_journal
        job 'echo a >> ours; echo a >> shared; kill -9 $$' || true
        rm /dev/shm/ckptrace-*
        echo o >> shared
        undo 1
        cat ours shared | tr -d '\n'"#;
    let outcome = Scene::new().sandbox.job(&[], &format!("{}{script}", steps()));
    assert_eq!(outcome.stdout, "whole: true, shared: 1\naaaoaao");
}
