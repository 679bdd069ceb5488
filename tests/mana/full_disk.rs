//! Under MANA too, a supervised job outlives an image that does not fit.

use libtest_mimic::Trial;

use super::STEPS;
use crate::support::tools::Mana;
use crate::support::{Sandbox, needs, trial_if};

pub fn tests() -> Vec<Trial> {
    vec![trial_if(needs::mana(), "mana::a_full_disk_costs_one_checkpoint".into(), a_full_disk_costs_one_checkpoint)]
}

fn a_full_disk_costs_one_checkpoint() {
    let (sandbox, mana) = (Sandbox::new(), Mana::find().unwrap());
    mana.mpi.compile(&sandbox, "restless_ranks.c", &[]);
    let script = format!(
        "{STEPS}
        export CKPTRACE_JOB=$PWD CKPTRACE_FAST=1
        start ckptrace run -q -o trace -- mpiexec -n 2 mana_launch ./restless_ranks
        advance 0
        mkdir -p ckpt_rank_1
        mount -t tmpfs -o size=1m tmpfs ckpt_rank_1
        checkpoint 2
        cmp ckpt_rank_1/ckpt_*.dmtcp /dev/null
        advance 1
        mount -o remount,size=900m ckpt_rank_1
        checkpoint_and_crash
        start ckptrace run -q -o trace -- mpiexec -n 2 mana_restart
        advance 2
        touch stop
        wait $job"
    );
    sandbox.job(&[&mana.bin, &mana.mpi.bin], &script);

    let result = sandbox.read("result");
    let [rounds, sum] = [0, 1].map(|index| result.split(' ').nth(index).unwrap().parse::<u64>().unwrap());
    assert_eq!(sum, (1 + 2) * rounds * (rounds - 1) / 2);
    let report = sandbox.report("trace");
    assert_eq!([0, 1].map(|index| &report["checkpoints"][index]["complete"]), [false, true]);
}
