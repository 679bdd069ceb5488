//! Model-checks [`Cursor`] with loom: a lane's owner commits and recycles while another thread rescues.
//!
//! The checks with one ordering weakened show that the model can fail, and that each ordering is needed.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use ckptrace_shared::ring::{Cursor, Extent, Word};
use loom::sync::atomic::{AtomicU8, AtomicU64};

const NOTHING: u8 = 0;
const RELEASE_STORE: u8 = 1;
const RELEASE_FENCE: u8 = 2;
const ACQUIRE_LOAD: u8 = 3;
const ACQUIRE_FENCE: u8 = 4;

/// What the owner writes, by sequence. Each byte stands for a record. loom remembers only 7 stores to the cursor.
const CHUNKS: [[u8; 2]; 2] = [[1, 2], [3, 4]];

/// A word that ignores the ordering `WEAKENED`.
struct Modelled<const WEAKENED: u8>(AtomicU64);

impl<const WEAKENED: u8> Word for Modelled<WEAKENED> {
    fn load(&self, order: Ordering) -> u64 {
        self.0.load(if WEAKENED == ACQUIRE_LOAD { Ordering::Relaxed } else { order })
    }

    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, if WEAKENED == RELEASE_STORE { Ordering::Relaxed } else { order });
    }

    fn fence(order: Ordering) {
        if !matches!((WEAKENED, order), (RELEASE_FENCE, Ordering::Release) | (ACQUIRE_FENCE, Ordering::Acquire)) {
            loom::sync::atomic::fence(order);
        }
    }
}

/// The chunk and the file are accessed with `Relaxed`, so that only the cursor orders them.
struct Lane<const WEAKENED: u8> {
    cursor: Cursor<Modelled<WEAKENED>>,
    chunk: [AtomicU8; 2],
    chunks_in_file: AtomicU8,
}

impl<const WEAKENED: u8> Lane<WEAKENED> {
    fn write_chunks(&self) {
        for (sequence, records) in CHUNKS.iter().enumerate() {
            if sequence > 0 {
                self.chunks_in_file.store(sequence as u8, Ordering::Relaxed);
                self.cursor.recycle();
            }
            for &record in records {
                let extent = self.cursor.extent();
                self.chunk[extent.length as usize].store(record, Ordering::Relaxed);
                self.cursor.commit(Extent { length: extent.length + 1, ..extent });
            }
        }
    }

    /// A good copy, with its extent.
    fn rescue(&self) -> Option<(Extent, Vec<u8>)> {
        let mut copy = Vec::new();
        let extent = self.cursor.rescue(|extent| {
            copy.extend(self.chunk[..extent.length as usize].iter().map(|record| record.load(Ordering::Relaxed)));
        })?;
        Some((extent, copy))
    }
}

/// Returns the outcomes that a rescue had, as sequence and length.
fn check<const WEAKENED: u8>() -> BTreeSet<Option<(u32, u32)>> {
    let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = outcomes.clone();
    loom::model(move || {
        let lane = Arc::new(Lane::<WEAKENED> {
            cursor: Cursor(Modelled(AtomicU64::new(0))),
            chunk: [AtomicU8::new(0), AtomicU8::new(0)],
            chunks_in_file: AtomicU8::new(0),
        });
        // The owner is the main thread. The other way round, loom tries one schedule only and finds no race.
        let rescuer = loom::thread::spawn({
            let lane = lane.clone();
            move || {
                let rescued = lane.rescue();
                // Acquire: stands for the system call that reads the file, which no earlier load moves past.
                loom::sync::atomic::fence(Ordering::Acquire);
                (rescued, u32::from(lane.chunks_in_file.load(Ordering::Relaxed)))
            }
        });
        lane.write_chunks();
        let (rescued, in_file) = rescuer.join().unwrap();
        seen.lock().unwrap().insert(rescued.as_ref().map(|(extent, _)| (extent.sequence, extent.length)));

        match rescued {
            Some((Extent { sequence, length }, copy)) => {
                assert_eq!(copy, CHUNKS[sequence as usize][..length as usize], "bad rescue: a torn copy");
                assert!(in_file >= sequence, "bad rescue: an earlier chunk is nowhere");
            }
            None => assert!(in_file > 0, "bad rescue: gave up a chunk that is not in the file"),
        }
        assert_eq!(lane.rescue(), Some((Extent { sequence: 1, length: 2 }, vec![3, 4])));
    });
    outcomes.lock().unwrap().clone()
}

#[test]
fn a_rescued_copy_is_what_the_owner_committed() {
    let extents = (0..2).flat_map(|sequence| (0..=2).map(move |length| Some((sequence, length))));
    assert_eq!(check::<NOTHING>(), extents.chain([None]).collect());
}

#[test]
#[should_panic(expected = "bad rescue")]
fn commit_needs_its_release() {
    check::<RELEASE_STORE>();
}

#[test]
#[should_panic(expected = "bad rescue")]
fn recycle_needs_its_fence() {
    check::<RELEASE_FENCE>();
}

#[test]
#[should_panic(expected = "bad rescue")]
fn rescue_needs_its_acquire() {
    check::<ACQUIRE_LOAD>();
}

#[test]
#[should_panic(expected = "bad rescue")]
fn rescue_needs_its_fence() {
    check::<ACQUIRE_FENCE>();
}
