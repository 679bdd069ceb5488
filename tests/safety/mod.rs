//! The tracer harms no program, and counts whatever it has to drop.

mod interruptions;
mod limits;
mod neighbours;
mod processes;
mod threads;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [threads::tests, interruptions::tests, processes::tests, neighbours::tests, limits::tests];
    suites.into_iter().flat_map(|suite| suite()).collect()
}
