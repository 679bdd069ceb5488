//! The uses that a stream is done with, and its older renames and deletions.
//!
//! They cannot be added up yet, because only the other streams can tell what became of each file. So they are set
//! aside in small batches, which the job then takes up a few at a time.

use std::collections::BTreeSet;
use std::io;

use serde::{Deserialize, Serialize};

use super::file_use::{FileUse, NameChange, Packed};
use super::spill_file::SpillBytes;
use super::usage::Both;
use crate::read::{SharedPath, Time};

const RECORDS_IN_BATCH: usize = 128;

#[derive(Clone, Debug, Default)]
pub struct Spilled {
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

/// A use of a file, or a change of a name.
pub enum FileRecord {
    Use(FileUse),
    Change(NameChange),
}

/// Some records in their order.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The time of the first.
    pub start: Time,
    compressed: SpillBytes,
}

/// A record on the shelf, where a use stays packed.
#[derive(Serialize, Deserialize)]
enum Encoded<'a> {
    Use { key: u64, path: Option<&'a str>, flags: [bool; 4], since: Time, usage: Packed },
    Change { time: Time, from: &'a str, to: Option<&'a str>, exchange: bool },
}

impl Spilled {
    pub fn add(&mut self, mut records: Vec<FileRecord>) {
        for record in &records {
            let FileRecord::Use(file) = record else { continue };
            let gist = file.usage.gist();
            self.has_uses = true;
            self.bytes = std::array::from_fn(|way| self.bytes[way] + gist.bytes[way]);
            self.moved.extend(file.path.clone().filter(|_| gist.moves_data));
            self.mapped.extend(file.path.clone().filter(|_| gist.is_mapped));
            self.unnamed.extend(file.path.is_none().then_some(file.key));
        }
        records.sort_by_key(FileRecord::order);
        self.batches.extend(records.chunks(RECORDS_IN_BATCH).map(Batch::of));
    }
}

impl FileRecord {
    /// Its time. Among equal times, uses come before changes.
    pub fn order(&self) -> (Time, bool) {
        match self {
            Self::Use(file) => (file.since, false),
            Self::Change(change) => (change.time, true),
        }
    }

    fn encoded(&self) -> Encoded<'_> {
        match *self {
            Self::Use(FileUse { key, ref path, is_pipe, is_device, has_identity, since, opened, ref usage }) => {
                let flags = [is_pipe, is_device, has_identity, opened];
                Encoded::Use { key, path: path.as_deref(), flags, since, usage: usage.clone() }
            }
            Self::Change(NameChange { time, ref from, ref to, exchange }) => {
                Encoded::Change { time, from, to: to.as_deref(), exchange }
            }
        }
    }

    fn of(record: Encoded) -> Self {
        match record {
            Encoded::Use { key, path, flags: [is_pipe, is_device, has_identity, opened], since, usage } => {
                let path = path.map(Into::into);
                Self::Use(FileUse { key, path, is_pipe, is_device, has_identity, since, opened, usage })
            }
            Encoded::Change { time, from, to, exchange } => {
                Self::Change(NameChange { time, from: from.into(), to: to.map(Into::into), exchange })
            }
        }
    }
}

impl Batch {
    pub fn of(records: &[FileRecord]) -> Self {
        let encoded: Vec<_> = records.iter().map(FileRecord::encoded).collect();
        let packed = postcard::to_allocvec(&encoded).expect("records always pack");
        let compressed = snap::raw::Encoder::new().compress_vec(&packed).expect("a batch is far under 4 GiB");
        Self { start: records.first().map_or(0, |record| record.order().0), compressed: SpillBytes::new(&compressed) }
    }

    /// Reads it back.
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
    type Item = FileRecord;

    fn next(&mut self) -> Option<FileRecord> {
        self.left = self.left.checked_sub(1)?;
        let (record, rest) = postcard::take_from_bytes(&self.bytes[self.place..]).expect("this program packed it");
        self.place = self.bytes.len() - rest.len();
        Some(FileRecord::of(record))
    }
}
