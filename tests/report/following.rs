//! A reader goes on where it stopped, while streams, their rings and their file grow.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use ckptrace_analyzer::internals::{Follower, append_to_file};
use ckptrace_shared::block::{FILE_HEADER_BYTES, file_header, kind};
use ckptrace_shared::metadata::{Ending, Note};
use fastrand::Rng;

use super::one_node;
use crate::support::Sandbox;
use crate::support::handmade::{HandmadeRing, OUTPUT, Scribe, WRITE_BYTES, records, trace_file};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        each_event_comes_exactly_once_whenever_the_polls_fall,
        what_has_been_read_is_not_read_again,
        a_stream_is_followed_into_a_file_that_was_made_anew,
    ]
}

const LANES: u16 = 3;

/// The numbers of the writes of each stream and thread, in their order.
type Writes = BTreeMap<(u64, u32), Vec<u64>>;

struct Watch {
    sandbox: Sandbox,
    file: PathBuf,
    follower: Follower,
    seen: Writes,
}

impl Watch {
    fn of_file(bytes: &[u8]) -> Self {
        let (sandbox, _) = one_node();
        let file = Scribe::new(1).file_in(&sandbox.path("trace"));
        fs::write(&file, bytes).unwrap();
        let follower = Follower::new(&sandbox.path("trace")).with_rings_in(&sandbox.ring_directory());
        Self { sandbox, file, follower, seen: Writes::new() }
    }

    fn poll(&mut self) -> &Writes {
        let outcome = self.follower.poll(|identity, call, names| {
            assert!(names.get(call.event.file).is_some_and(|name| name.path == OUTPUT));
            self.seen.entry((identity.stream, call.thread)).or_default().push(call.event.offset / WRITE_BYTES);
        });
        outcome.unwrap();
        &self.seen
    }

    fn append(&self, bytes: &[u8]) {
        append_to_file(&self.file, bytes).unwrap();
    }
}

/// A stream as the tracer would write it.
struct Writer {
    scribe: Scribe,
    ring: HandmadeRing,
    /// The sequence and the writes of each lane's chunk.
    lanes: [(u32, Vec<u64>); LANES as usize],
}

impl Writer {
    /// The sequence and the records of the lane's chunk.
    fn chunk(&self, lane: u16) -> (u32, Vec<u8>) {
        let (sequence, writes) = &self.lanes[usize::from(lane)];
        (*sequence, if writes.is_empty() { Vec::new() } else { records(writes.clone()) })
    }

    fn show(&self, lane: u16) {
        let (sequence, records) = self.chunk(lane);
        self.ring.fill(lane, sequence, &records);
    }

    fn copy(&self, lane: u16) -> Vec<u8> {
        let (sequence, records) = self.chunk(lane);
        self.scribe.block(kind::CHUNK, lane, sequence, &records)
    }
}

fn each_event_comes_exactly_once_whenever_the_polls_fall() {
    (0..64).for_each(follow_a_random_job);
}

fn follow_a_random_job(seed: u64) {
    let (mut random, mut watch, mut made) = (Rng::with_seed(seed), Watch::of_file(b""), Writes::new());
    let begin = |scribe: Scribe| {
        let ring = scribe.ring(&watch.sandbox.ring_directory(), &watch.file, 2);
        Writer { scribe, ring, lanes: Default::default() }
    };
    let mut writers = [1, 2, 3].map(Scribe::new).map(begin);
    let mut old_copies = vec![file_header().to_vec()];
    // Every other append is looked at while it is half done.
    let append = |watch: &mut Watch, random: &mut Rng, made: &Writes, bytes: &[u8]| {
        let (front, back) = bytes.split_at(random.usize(..bytes.len()));
        watch.append(front);
        if random.bool() {
            assert_eq!(watch.poll(), made, "seed {seed}");
            watch.follower.streams().for_each(|(_, fate)| assert!(!fate.damaged, "seed {seed}: {fate:?}"));
        }
        watch.append(back);
    };
    append(&mut watch, &mut random, &made, &file_header());
    for number in 0..120 {
        let (writer, lane) = (&mut writers[random.usize(..3)], random.u16(..LANES));
        let copy = writer.copy(lane);
        match random.u8(..10) {
            0 => append(&mut watch, &mut random, &made, &writer.scribe.process()),
            1 => watch.append(&copy[..random.usize(1..copy.len())]),
            // A slow collector's copy comes after longer ones.
            2 => watch.append(random.choice(&old_copies).unwrap()),
            3 | 4 => {
                append(&mut watch, &mut random, &made, &copy);
                old_copies.push(copy);
                if random.bool() {
                    let (sequence, writes) = &mut writer.lanes[usize::from(lane)];
                    (*sequence, *writes) = (*sequence + 1, Vec::new());
                }
            }
            _ => {
                writer.lanes[usize::from(lane)].1.push(number);
                made.entry((writer.scribe.stream, lane.into())).or_default().push(number);
            }
        }
        writer.show(lane);
    }
    // The first exits, and the others are killed and collected.
    (0..LANES).for_each(|lane| append(&mut watch, &mut random, &made, &writers[0].copy(lane)));
    watch.append(&[writers[0].scribe.process(), writers[0].scribe.exit()].concat());
    drop(writers);
    watch.sandbox.ckptrace(&["collect", "trace"]);

    assert_eq!(watch.poll(), &made, "seed {seed}");
    assert_eq!(watch.follower.shortfalls(), [], "seed {seed}");
    assert!(watch.follower.streams().all(|(_, fate)| fate.ending.is_some() && !fate.damaged), "seed {seed}");
    watch.follower = Follower::new(&watch.file).with_rings_in(&watch.sandbox.ring_directory());
    watch.seen.clear();
    assert_eq!(watch.poll(), &made, "seed {seed}, read at once");
}

fn what_has_been_read_is_not_read_again() {
    let scribe = Scribe::new(1);
    let first = [scribe.process(), scribe.chunk(0, 2), scribe.chunk(1, 1)].concat();
    let mut watch = Watch::of_file(&trace_file(0, std::slice::from_ref(&first)));
    assert_eq!(watch.poll()[&(1, 0)], [0, 1, 0]);
    let file = File::options().write(true).open(&watch.file).unwrap();
    file.write_all_at(&vec![0; first.len()], FILE_HEADER_BYTES as u64).unwrap();
    watch.append(&[scribe.chunk(1, 3), scribe.exit()].concat());
    assert_eq!(watch.poll()[&(1, 0)], [0, 1, 0, 1, 2]);
    let (_, fate) = watch.follower.streams().next().unwrap();
    assert_eq!((fate.events, fate.ending, fate.damaged), (5, Some(Ending::Exit(0)), false));
}

fn a_stream_is_followed_into_a_file_that_was_made_anew() {
    let scribe = Scribe::new(1);
    let mut watch = Watch::of_file(&trace_file(0, &[scribe.process(), scribe.chunk(0, 2)]));
    watch.poll();
    fs::write(watch.sandbox.path("new"), trace_file(0, &[scribe.note(Note::Removed), scribe.life(4)])).unwrap();
    fs::rename(watch.sandbox.path("new"), &watch.file).unwrap();
    assert_eq!(watch.poll()[&(1, 0)], [0, 1, 2, 3]);
}
