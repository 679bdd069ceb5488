//! A traced job restarts and computes the right result, however its restarts are run.

use libtest_mimic::Trial;

use super::STEPS;
use crate::support::tools::Mana;
use crate::support::{Sandbox, needs, trial_if};

const TRACED: &str = "ckptrace run -q -o trace --";
const NO_COUNTER: &str = "env CKPTRACE_CLOCK=monotonic ckptrace run -q -o trace --";

pub fn tests() -> Vec<Trial> {
    let other_stack = |kibibytes: u32, wrapper: &str| format!("with_stack {kibibytes} {wrapper}");
    let restarts = [
        ("traced", [TRACED.into(), TRACED.into()]),
        ("untraced", [String::new(), String::new()]),
        ("untraced_and_then_traced", [String::new(), TRACED.into()]),
        ("traced_and_then_untraced", [TRACED.into(), String::new()]),
        // A limit over 128 MiB moves the mappings and the vDSO. Traced or not, MANA then survives no further cycle.
        ("under_other_stack_limits", [other_stack(64 << 10, TRACED), other_stack(1 << 20, TRACED)]),
        ("without_the_counter", [NO_COUNTER.into(), other_stack(1 << 20, NO_COUNTER)]),
    ];
    let trial = |(name, wrappers): (&str, [String; 2])| {
        let name = format!("mana::a_traced_job_survives_two_restarts::{name}");
        trial_if(needs::mana(), name, move || a_traced_job_survives_two_restarts(&wrappers))
    };
    restarts.into_iter().map(trial).collect()
}

/// Each restart has a wrapper before its `mpiexec`.
fn a_traced_job_survives_two_restarts([first, second]: &[String; 2]) {
    let (sandbox, mana) = (Sandbox::new(), Mana::find().unwrap());
    mana.mpi.compile(&sandbox, "restless_ranks.c", &[]);
    let script = format!(
        "{STEPS}
        start {TRACED} mpiexec -n 2 mana_launch ./restless_ranks
        advance 0
        checkpoint_and_crash
        start {first} mpiexec -n 2 mana_restart
        advance 1
        checkpoint 2
        advance 2
        checkpoint_and_crash
        start {second} mpiexec -n 2 mana_restart
        advance 3
        touch stop
        wait $job"
    );
    sandbox.job(&[&mana.bin, &mana.mpi.bin], &script);

    let result = sandbox.read("result");
    let [rounds, sum] = [0, 1].map(|index| result.split(' ').nth(index).unwrap().parse::<u64>().unwrap());
    assert!(rounds >= 400);
    assert_eq!(sum, (1 + 2) * rounds * (rounds - 1) / 2);
    for rank in 0..2 {
        let expected = (0..rounds).flat_map(|round| (round * (rank + 1)).to_ne_bytes());
        assert!(expected.eq(std::fs::read(sandbox.path(&format!("log-{rank}"))).unwrap()), "log-{rank}");
    }
}
