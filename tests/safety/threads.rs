//! Many threads, short-lived ones, and small stacks.

use libtest_mimic::Trial;

use crate::support::cases::Case;

pub fn tests() -> Vec<Trial> {
    trials![
        eight_threads_lose_nothing: ["gcc"],
        ended_threads_hand_their_lanes_on: ["gcc"],
        threads_past_the_limit_are_counted: ["gcc"],
        a_small_stack_is_enough: ["gcc"],
        forks_among_threads_lose_nothing: ["gcc"],
    ]
}

fn eight_threads_lose_nothing() {
    let case = Case::whole("hazards", "threads");
    (0..8).for_each(|thread| case.assert_written_as_on_disk(&format!("t{thread}")));
    let mut places = case.sandbox.places("data");
    places.sort_unstable();
    assert!(places.into_iter().eq((0..8 * 50_000).map(|index| (5 * index, 5))));
}

fn ended_threads_hand_their_lanes_on() {
    assert_eq!(Case::whole("hazards", "short_lived_threads").count("data", "writes"), 1500);
}

fn threads_past_the_limit_are_counted() {
    let case = Case::run("hazards", "too_many_threads");
    assert_eq!((case.count("data", "writes"), case.lost()), (511, 600 - 511));
}

fn a_small_stack_is_enough() {
    Case::whole("hazards", "small_stack").assert_written_as_on_disk("data");
}

fn forks_among_threads_lose_nothing() {
    assert_eq!(Case::whole("hazards", "forks_among_threads").count("data", "writes"), 40 * 3001);
}
