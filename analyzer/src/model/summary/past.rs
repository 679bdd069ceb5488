//! The uses that a stream is done with, and its older renames and deletions.
//!
//! They cannot be added up yet, because only the other streams can tell what became of each file. So they are set
//! aside in small batches, which the job then takes up a few at a time.

use std::collections::BTreeSet;
use std::io;

use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::Packed;
use super::shelf::Shelved;
use super::{Both, FileUse, NameChange};
use crate::read::{SharedPath, Time};

const STEPS_IN_BATCH: usize = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub batches: Vec<Batch>,
    /// They hold more than name changes.
    pub has_uses: bool,
    pub bytes: Both<u64>,
    /// The paths that these uses read or wrote.
    pub moved: BTreeSet<SharedPath>,
    pub mapped: BTreeSet<SharedPath>,
    /// The keys of those that have no path.
    pub unnamed: BTreeSet<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Use(FileUse),
    Change(NameChange),
}

/// Some steps in their order.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The time of the first.
    pub start: Time,
    compressed: Shelved,
}

/// A step on the shelf, where a use stays packed.
#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Use { key: u64, path: Option<&'a str>, flags: [bool; 4], since: Time, usage: Packed },
    Change { time: Time, from: &'a str, to: Option<&'a str>, exchange: bool },
}

impl Past {
    pub fn add(&mut self, mut steps: Vec<Step>) {
        for step in &steps {
            let Step::Use(file) = step else { continue };
            let gist = file.usage.gist();
            self.has_uses = true;
            self.bytes = std::array::from_fn(|way| self.bytes[way] + gist.bytes[way]);
            self.moved.extend(file.path.clone().filter(|_| gist.moves_data));
            self.mapped.extend(file.path.clone().filter(|_| gist.is_mapped));
            self.unnamed.extend(file.path.is_none().then_some(file.key));
        }
        steps.sort_by_key(Step::order);
        self.batches.extend(steps.chunks(STEPS_IN_BATCH).map(Batch::of));
    }
}

impl Step {
    /// Its time. Among equal times, uses come before changes.
    pub fn order(&self) -> (Time, bool) {
        match self {
            Self::Use(file) => (file.since, false),
            Self::Change(change) => (change.time, true),
        }
    }

    fn record(&self) -> Record<'_> {
        match *self {
            Self::Use(FileUse { key, ref path, is_pipe, is_device, has_identity, since, opened, ref usage }) => {
                let flags = [is_pipe, is_device, has_identity, opened];
                Record::Use { key, path: path.as_deref(), flags, since, usage: usage.clone() }
            }
            Self::Change(NameChange { time, ref from, ref to, exchange }) => {
                Record::Change { time, from, to: to.as_deref(), exchange }
            }
        }
    }

    fn of(record: Record) -> Self {
        match record {
            Record::Use { key, path, flags: [is_pipe, is_device, has_identity, opened], since, usage } => {
                let path = path.map(Into::into);
                Self::Use(FileUse { key, path, is_pipe, is_device, has_identity, since, opened, usage })
            }
            Record::Change { time, from, to, exchange } => {
                Self::Change(NameChange { time, from: from.into(), to: to.map(Into::into), exchange })
            }
        }
    }
}

impl Batch {
    fn of(steps: &[Step]) -> Self {
        let records: Vec<_> = steps.iter().map(Step::record).collect();
        let packed = postcard::to_allocvec(&records).expect("steps always pack");
        let compressed = snap::raw::Encoder::new().compress_vec(&packed).expect("a batch is far under 4 GiB");
        Self { start: steps.first().map_or(0, |step| step.order().0), compressed: Shelved::new(&compressed) }
    }

    /// Takes it off the shelf.
    pub fn open(&self) -> io::Result<OpenBatch> {
        let bytes = snap::raw::Decoder::new().decompress_vec(&self.compressed.read()?)?;
        let (left, rest) = postcard::take_from_bytes(&bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        Ok(OpenBatch { left, place: bytes.len() - rest.len(), bytes })
    }
}

pub struct OpenBatch {
    bytes: Vec<u8>,
    place: usize,
    left: usize,
}

impl Iterator for OpenBatch {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        self.left = self.left.checked_sub(1)?;
        let (record, rest) = postcard::take_from_bytes(&self.bytes[self.place..]).expect("this program packed it");
        self.place = self.bytes.len() - rest.len();
        Some(Step::of(record))
    }
}

/// A shard spells the steps out, so that it does not depend on how they are packed.
impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.open().map_err(S::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::of(&Vec::deserialize(deserializer)?))
    }
}
