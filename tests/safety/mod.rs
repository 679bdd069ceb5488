//! The tracer harms no program, and counts whatever it has to drop.

mod differential;
mod endings;
mod interruptions;
mod limits;
mod lookups;
mod neighbours;
mod platforms;
mod processes;
mod round_trips;
mod storage;
mod threads;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites = [
        threads::tests,
        interruptions::tests,
        processes::tests,
        platforms::tests,
        neighbours::tests,
        limits::tests,
        endings::tests,
        lookups::tests,
        storage::tests,
        round_trips::tests,
        differential::tests,
    ];
    suites.into_iter().flat_map(|suite| suite()).collect()
}
