//! Checkpoints and restarts under MANA, where each rank has two copies of the C library and so two tracers.

mod full_disk;
mod report;
mod survival;

pub const STEPS: &str = include_str!("steps.sh");

pub fn tests() -> Vec<libtest_mimic::Trial> {
    [survival::tests(), full_disk::tests(), report::tests()].into_iter().flatten().collect()
}
