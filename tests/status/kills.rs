//! A saving program dies at seeded points, and `status` is set beside the program's own loader.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::advice::own_checkpoints::LAYOUTS;
use crate::support::tools::Mpi;
use crate::support::{Sandbox, needs, number, seeds, trial_if};

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::mpich();
    let trial = |seed| trial_if(can_run, format!("status::kills::seed_{seed}"), move || agrees_with_the_loader(seed));
    seeds(LAYOUTS.len() as u64).map(trial).collect()
}

fn agrees_with_the_loader(seed: u64) {
    let (layout, glob, files) = LAYOUTS[seed as usize % LAYOUTS.len()];
    let mut random = fastrand::Rng::with_seed(seed);
    let signal = [libc::SIGKILL, libc::SIGINT, libc::SIGTERM][random.usize(..3)];
    let (step, point) = (random.u64(1..=4), random.u64(..14));
    let rank = if files > 1 || layout == "shared" { random.u64(..3) } else { 0 };
    let death = format!("{layout} {step} {signal} {rank} {point} {}", if random.bool() { "tidy" } else { "" });

    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich().unwrap());
    mpi.compile(&sandbox, "own_checkpoints.c", &[]);
    sandbox.job(
        &[&mpi.bin],
        &format!(
            "ckptrace run -o trace --checkpoint-files '{glob}' -- mpiexec -n 3 ./own_checkpoints {death} || true
            ckptrace status trace --max-age 1h --format json >status.json || true
            ./own_checkpoints {layout} 20 load >loads"
        ),
    );
    let status: Value = serde_json::from_str(&sandbox.read("status.json")).unwrap();
    let loads: Vec<u64> = sandbox.read("loads").lines().map(|step| step.parse().unwrap()).collect();
    let whole = status["whole_checkpoint"]["generation"].as_u64();
    let case = format!("{death}: {loads:?} load, and status gives {status:#}");
    assert_eq!(status["ok"], whole.is_some(), "{case}");
    assert!(whole.is_none_or(|whole| loads.contains(&whole)), "{case}");

    // A save that was cut off after its last write loads too, but only two saves before it can tell that it was the last.
    let returned = sandbox.read("run.log").lines().count() as u64;
    let due = loads.iter().copied().filter(|&step| step <= returned).max();
    assert!(whole >= due, "{case}");
    if whole.is_none() && !loads.is_empty() {
        println!("cannot tell: {death}");
        // The trace cannot say whether a write that the kill cut off was done.
        let died_in_write = number(&sandbox.report("trace")["lost_events"]) > 0;
        assert!(loads[0] <= 2 || layout == "truncated" || died_in_write, "{case}");
    }
}
