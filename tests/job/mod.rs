//! `ckptrace job`, on one node. `cluster::batch` has it under Slurm.

mod failures;
mod kills;
mod refusals;
mod stops;
pub mod undo;

use crate::dmtcp::scene::Scene;
use crate::support::in_repository;

pub const STEPS: &str = include_str!("steps.sh");

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [failures::tests(), kills::tests(), refusals::tests(), stops::tests(), undo::tests()]
        .into_iter()
        .flatten()
        .collect()
}

/// Plays `script` with the functions of `steps.sh`, and returns all that the job said. `$worker` is `worker.py`.
#[track_caller]
pub fn play(scene: &Scene, script: &str) -> String {
    let worker = in_repository("tests/programs/worker.py");
    scene.play(&format!("{STEPS}\nworker='{}'\n{script}\ncat now >>said", worker.display()));
    scene.sandbox.read("said")
}

#[track_caller]
pub fn assert_in_order(said: &str, phrases: &[&str]) {
    phrases
        .iter()
        .fold(said, |rest, phrase| rest.split_once(phrase).unwrap_or_else(|| panic!("{phrase:?} in:\n{said}")).1);
}
