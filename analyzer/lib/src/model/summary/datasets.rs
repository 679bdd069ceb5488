//! What one stream did with the HDF5 datasets of a file, and the requests that were made inside those calls.

use std::collections::BTreeMap;

use ckptrace_shared::event::{Direction, Layer, NO_OFFSET, Op, hdf5_property as property};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::both::{Both, READ, WRITE};
use crate::read::{Call, Names, Time};

const MOST_DIMENSIONS: u64 = 32;

/// By their names.
pub type Datasets = BTreeMap<String, DatasetUse>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DatasetUse {
    pub calls: Both<Amount>,
    pub collective: Both<u64>,
    pub errors: u64,
    /// Nanoseconds in its flushes and closes.
    pub flush_busy: u64,
    /// The POSIX requests inside all those calls.
    pub requests: Both<Amount>,
    /// The bytes that were read inside its writes and flushes.
    pub read_back: u64,
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub ops: u64,
    pub bytes: u64,
    pub busy: u64,
}

/// How a dataset was laid out when the tracer last asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub time: Time,
    pub element_bytes: Option<u64>,
    pub cache_bytes: Option<u64>,
    pub shape: Vec<u64>,
    pub chunk: Vec<u64>,
    pub selection: Vec<u64>,
    pub filters: Vec<u64>,
}

pub fn add(datasets: &mut Datasets, call: &Call, names: &Names, requests: Both<Amount>) {
    let Some(name) = names.get(call.event.aux) else { return };
    let is_renamed = (call.event.op, call.event.offset) == (Op::Hdf5Property, property::FORMER_NAME);
    let former = is_renamed.then(|| datasets.remove(names.get(call.event.size)?.path)).flatten();
    if !datasets.contains_key(name.path) {
        datasets.insert(name.path.into(), DatasetUse::default());
    }
    let dataset = datasets.get_mut(name.path).expect("it was just put there");
    former.iter().for_each(|former| dataset.merge(former));
    dataset.add(call, requests);
}

impl Amount {
    fn of(call: &Call) -> Self {
        Self { ops: 1, bytes: call.event.moved(), busy: call.event.duration }
    }

    pub fn add(&mut self, other: Self) {
        (self.ops, self.bytes) = (self.ops + other.ops, self.bytes + other.bytes);
        self.busy = self.busy.saturating_add(other.busy);
    }
}

impl DatasetUse {
    fn add(&mut self, call: &Call, requests: Both<Amount>) {
        let event = &call.event;
        match event.op.direction() {
            _ if event.op == Op::Hdf5Property => return self.storage.learn(call),
            _ if event.result < 0 => self.errors += 1,
            Some(direction) => {
                self.calls[direction as usize].add(Amount::of(call));
                self.collective[direction as usize] +=
                    u64::from(matches!(event.op, Op::Hdf5ReadAll | Op::Hdf5WriteAll));
            }
            None => self.flush_busy = self.flush_busy.saturating_add(event.duration),
        }
        [READ, WRITE].into_iter().for_each(|way| self.requests[way].add(requests[way]));
        self.read_back += if event.op.direction() == Some(Direction::Read) { 0 } else { requests[READ].bytes };
    }

    pub fn merge(&mut self, other: &Self) {
        for way in [READ, WRITE] {
            self.calls[way].add(other.calls[way]);
            self.requests[way].add(other.requests[way]);
            self.collective[way] += other.collective[way];
        }
        self.errors += other.errors;
        self.flush_busy = self.flush_busy.saturating_add(other.flush_busy);
        self.read_back += other.read_back;
        if other.storage.time > self.storage.time {
            self.storage = other.storage.clone();
        }
    }
}

impl Storage {
    fn learn(&mut self, mark: &Call) {
        let (which, value) = (mark.event.offset, mark.event.size);
        let index = which % MOST_DIMENSIONS;
        let list = match which - index {
            _ if which == property::ELEMENT_BYTES => {
                *self = Self { element_bytes: Some(value), ..Self::default() };
                None
            }
            _ if which == property::CACHE_BYTES => {
                self.cache_bytes = Some(value);
                None
            }
            property::SHAPE => Some(&mut self.shape),
            property::CHUNK => Some(&mut self.chunk),
            property::SELECTION => Some(&mut self.selection),
            property::FILTER => Some(&mut self.filters),
            _ => None,
        };
        if let Some(list) = list {
            list.truncate(index as usize);
            list.push(value);
        }
        self.time = mark.start();
    }
}

/// The call of HDF5's that each thread is in.
#[derive(Default)]
pub struct CallsUnderWay(SmallVec<[UnderWay; 1]>);

struct UnderWay {
    thread: u32,
    start: Time,
    requests: Both<Amount>,
}

impl CallsUnderWay {
    #[inline(always)]
    pub fn add_if_request(&mut self, call: &Call) {
        if !self.0.is_empty()
            && let Some(direction) = call.event.op.direction()
            && call.event.op.layer() == Layer::Posix
            && call.event.offset != NO_OFFSET
            && call.event.result >= 0
            && let Some(outer) = self.0.iter_mut().find(|it| it.thread == call.thread)
        {
            outer.requests[direction as usize].add(Amount::of(call));
        }
    }

    /// When the program asked for `request`. The time that HDF5 then spends on filters is no rest between two saves.
    #[inline(always)]
    pub fn asked(&self, request: &Call) -> Time {
        self.0.iter().find(|it| it.thread == request.thread).map_or(request.start(), |it| it.start)
    }

    pub fn enter(&mut self, mark: &Call) {
        self.leave(mark.thread);
        self.0.push(UnderWay { thread: mark.thread, start: mark.start(), requests: Both::default() });
    }

    pub fn leave(&mut self, thread: u32) -> Both<Amount> {
        let place = self.0.iter().position(|it| it.thread == thread);
        place.map(|place| self.0.swap_remove(place).requests).unwrap_or_default()
    }
}
