use std::fs;
use std::sync::Barrier;

use ckptrace_shared::event::{Event, Op};
use ckptrace_shared::ring::LANES;

use super::call::TimedCall;
use super::record::{self, Terms};
use super::testing::{Recorded, Recording, begin_stream, thread};
use super::{flush_now, restorable, stream};
use crate::os::clock;

fn record_size(file: u64, size: u64, is_vital: bool) {
    let terms = Terms { stream_number: thread().stream_number.get(), is_vital };
    record::event(thread(), terms, &Event { file, size, start: clock::ticks(), ..Event::new(Op::Write) });
}

fn sizes(recorded: &Recorded, file: u64) -> Vec<u64> {
    recorded.events.iter().filter(|event| event.file == file).map(|event| event.size).collect()
}

fn seeded_sizes(seed: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..60_000).map(|_| random.u64(..) >> random.u32(1..64)).collect()
}

#[test]
fn each_thread_gets_its_events_back_in_order_while_others_flush() {
    let recording = Recording::start(u64::MAX);
    let all_begun = Barrier::new(12);
    std::thread::scope(|scope| {
        for file in 1..=12 {
            let all_begun = &all_begun;
            scope.spawn(move || {
                for (index, size) in seeded_sizes(file).into_iter().enumerate() {
                    record_size(file, size, false);
                    match index {
                        0 => _ = all_begun.wait(),
                        _ if index % 20_000 == 0 => flush_now(),
                        _ => {}
                    }
                }
            });
        }
    });
    let recorded = recording.finish();
    assert!((1..=12).all(|file| sizes(&recorded, file) == seeded_sizes(file)));
    assert_eq!((recorded.lost, recorded.has_ending, recording.files_in("rings").len()), (0, true, 0));
}

#[test]
fn threads_past_the_last_lane_lose_their_events_and_are_counted() {
    let (recording, all_done) = (Recording::start(u64::MAX), Barrier::new(LANES + 5));
    std::thread::scope(|scope| {
        for _ in 0..LANES + 5 {
            scope.spawn(|| {
                record_size(1, 1, false);
                all_done.wait();
            });
        }
    });
    let recorded = recording.finish();
    assert_eq!((recorded.events.len(), recorded.lost), (LANES, 5));
}

#[test]
fn past_the_size_limit_only_vital_events_are_kept() {
    let recording = Recording::start(50_000);
    for (index, size) in seeded_sizes(1).into_iter().enumerate() {
        record_size(if index % 100 == 0 { 2 } else { 1 }, size, index % 100 == 0);
    }
    let recorded = recording.finish();
    assert_eq!(sizes(&recorded, 2).len(), 600);
    assert!(recorded.lost > 30_000);
    assert_eq!(recorded.events.len() as u64 + recorded.lost, 60_000);
}

#[test]
fn what_cannot_be_written_is_counted_once_the_file_is_back() {
    let recording = Recording::start(u64::MAX);
    let file = recording.files_in("trace").remove(0);
    fs::rename(&file, recording.path("aside")).unwrap();
    std::os::unix::fs::symlink("/dev/full", &file).unwrap();
    seeded_sizes(1).into_iter().for_each(|size| record_size(1, size, false));
    fs::rename(recording.path("aside"), &file).unwrap();
    let recorded = recording.finish();
    assert!(recorded.lost > 0);
    assert_eq!(sizes(&recorded, 1), seeded_sizes(1)[recorded.lost as usize..]);
}

#[test]
fn a_call_under_way_at_the_end_is_counted_and_a_later_event_is_kept() {
    let (recording, step) = (Recording::start(u64::MAX), Barrier::new(2));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let call = TimedCall::begin(thread(), true);
            (0..2).for_each(|_| _ = step.wait());
            record_size(1, 7, false);
            call.leave();
        });
        step.wait();
        let at_the_end = recording.finish();
        step.wait();
        assert_eq!((at_the_end.calls_cut_short, at_the_end.events.len()), (1, 0));
    });
    let recorded = recording.read(1);
    assert_eq!((recorded.calls_cut_short, sizes(&recorded, 1)), (0, vec![7]));
}

#[test]
fn while_it_may_be_restored_the_ring_is_away_and_no_limit_applies() {
    let (recording, home) = (Recording::start(1), stream::ring_address());
    record_size(1, 1, false);
    // SAFETY: no other thread records, and a test has no signal handler.
    unsafe { restorable::begin() };
    assert!(!restorable::is_shared_ring(home) && restorable::is_shared_ring(stream::ring_address()));
    record_size(1, 2, false);
    // SAFETY: as above.
    unsafe { restorable::end() };
    assert_eq!(stream::ring_address(), home);
    record_size(1, 3, false);
    let recorded = recording.finish();
    assert_eq!((sizes(&recorded, 1), recorded.lost), (vec![1, 2], 1));
}

#[test]
fn a_restored_process_has_a_new_ring_at_the_old_home_and_counts_a_call_from_before() {
    let (recording, home) = (Recording::start(u64::MAX), stream::ring_address());
    record_size(1, 1, false);
    let before = Terms { stream_number: thread().stream_number.get(), is_vital: false };
    flush_now();
    // SAFETY: no other thread records, and a test has no signal handler.
    unsafe {
        restorable::begin();
        restorable::restore(|ring_home| begin_stream(2, ring_home));
    }
    assert_eq!(stream::ring_address(), home);
    record::event(thread(), before, &Event { file: 1, size: 2, ..Event::new(Op::Write) });
    record_size(1, 3, false);
    let (first, second) = (recording.finish(), recording.read(2));
    assert_eq!((sizes(&first, 1), sizes(&second, 1), second.lost), (vec![1], vec![3], 1));
}
