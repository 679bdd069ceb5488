//! Tracing with no helper process: by `ckptrace env`, and by `ckptrace run` inside `mpiexec`.

use libtest_mimic::Trial;
use serde_json::json;

use super::{DD, assert_dd_traced};
use crate::support::tools::Mpi;
use crate::support::{Sandbox, list, needs, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let jobs = [
        ("run_around_mpiexec", "ckptrace run -o trace -- mpiexec -n 2 ./three_bursts"),
        ("run_inside_mpiexec", "mpiexec -n 2 ckptrace run -o trace -- ./three_bursts"),
        ("env_before_mpiexec", r#"(eval "$(ckptrace env -o trace)"; mpiexec -n 2 ./three_bursts)"#),
    ];
    let trial = |(name, job)| {
        let name = format!("capture::env::bursts_and_patterns_are_reported::{name}");
        trial_if(needs::mpich(), name, move || bursts_and_patterns_are_reported(job))
    };
    let mut trials = trials![a_hostile_name_stays_a_name, undo_puts_the_shell_back];
    trials.extend(jobs.map(trial));
    trials
}

fn bursts_and_patterns_are_reported(job: &str) {
    let sandbox = Sandbox::new();
    sandbox.compile("three_bursts.c", &[]);
    let left_over = sandbox.job(&[&Mpi::mpich().unwrap().bin], &format!("{job}; ls /dev/shm")).stdout;
    assert_eq!(left_over, "");
    let report = sandbox.report("trace");
    assert_eq!((&report["ranks"], &report["incomplete_processes"]), (&json!([0, 1]), &json!(0)));
    for rank in 0..2 {
        for pattern in ["sequential", "strided", "random"] {
            let file = sandbox.file(&report, &format!("{pattern}-{rank}"));
            assert_eq!((&file["pattern"], &file["ranks"]), (&json!(pattern), &json!([rank])));
            let bursts = list(&file["bursts"]).iter().map(|burst| (number(&burst["ops"]), number(&burst["bytes"])));
            assert_eq!(bursts.collect::<Vec<_>>(), [(100, 51_200); 3]);
        }
        assert_eq!(sandbox.file(&report, &format!("strided-{rank}"))["write_pattern"]["stride"], 4096);
    }
}

fn a_hostile_name_stays_a_name() {
    let sandbox = Sandbox::new();
    let name = "it's $(touch ran) `touch ran`;\n\"é\"";
    sandbox.write("lines", sandbox.ckptrace(&["env", "-o", name]).stdout);
    sandbox.shell(&format!(r#"sh -c 'eval "$(cat lines)"; {DD}'"#));
    assert!(!sandbox.path("ran").exists());
    assert_dd_traced(&sandbox, &sandbox.report(name));
}

fn undo_puts_the_shell_back() {
    let outcome = Sandbox::new().shell(
        r#"export LD_PRELOAD=libm.so.6
        env | sort >before
        eval "$(ckptrace env --exclude /proc --max-size '1.5 kib' --rank-var TASK)"
        printenv CKPTRACE_EXCLUDE CKPTRACE_MAX_SIZE CKPTRACE_RANK_VAR
        eval "$(ckptrace env --undo)"
        env | sort | diff before -"#,
    );
    assert_eq!(outcome.stdout, "/proc\n1536\nTASK\n");
}
