//! The uses that a stream is done with, and its older renames and deletions.
//!
//! They cannot be added up yet, because only the other streams can tell what became of each file. So they are spilled
//! in small batches, which the job reads back a few at a time.

use std::collections::BTreeSet;
use std::io;

use serde::{Deserialize, Serialize};

use super::both::Both;
use super::file_use::{FileUse, NameChange};
use super::spill_file::SpillBytes;
use crate::read::{SharedPath, Time};

const RECORDS_IN_BATCH: usize = 128;

#[derive(Default)]
pub struct Spilled {
    pub batches: Vec<Batch>,
    /// The batches hold more than name changes.
    pub has_uses: bool,
    pub bytes: Both<u64>,
    /// The paths that these uses read or wrote.
    pub moved: BTreeSet<SharedPath>,
    pub mapped: BTreeSet<SharedPath>,
    /// The keys of the uses that have no path.
    pub unnamed: BTreeSet<u64>,
}

/// A use of a file, or a change of a name.
#[derive(Serialize, Deserialize)]
pub enum FileRecord<'a> {
    #[serde(borrow)]
    Use(FileUse<'a>),
    #[serde(borrow)]
    Change(NameChange<&'a str>),
}

/// Some records in their order.
#[derive(Clone)]
pub struct Batch {
    /// The time of the first record.
    pub start: Time,
    compressed: SpillBytes,
}

impl Spilled {
    pub fn add(&mut self, mut records: Vec<FileRecord>) {
        for record in &records {
            let FileRecord::Use(file) = record else { continue };
            let gist = file.gist();
            self.has_uses = true;
            self.bytes = std::array::from_fn(|way| self.bytes[way] + gist.bytes[way]);
            for (paths, belongs) in [(&mut self.moved, gist.moves_data), (&mut self.mapped, gist.is_mapped)] {
                paths.extend(file.path.filter(|&path| belongs && !paths.contains(path)).map(SharedPath::from));
            }
            self.unnamed.extend(file.path.is_none().then_some(file.key));
        }
        records.sort_by_key(FileRecord::order);
        self.batches.extend(records.chunks(RECORDS_IN_BATCH).map(Batch::of));
    }
}

impl FileRecord<'_> {
    /// Its time, and whether it is a change. Among equal times, uses come before changes.
    pub fn order(&self) -> (Time, bool) {
        match *self {
            Self::Use(file) => (file.since, false),
            Self::Change(change) => (change.time, true),
        }
    }
}

impl Batch {
    pub fn of(records: &[FileRecord]) -> Self {
        let append = |bytes, record: &FileRecord| postcard::to_extend(&(record.order(), record), bytes);
        let packed = records.iter().try_fold(Vec::new(), append).expect("records always pack");
        let compressed = snap::raw::Encoder::new().compress_vec(&packed).expect("a batch is far under 4 GiB");
        Self { start: records.first().map_or(0, |record| record.order().0), compressed: SpillBytes::new(&compressed) }
    }

    /// Reads the batch back.
    pub fn open(&self) -> io::Result<OpenBatch> {
        Ok(OpenBatch { bytes: snap::raw::Decoder::new().decompress_vec(&self.compressed.read()?)?, offset: 0 })
    }
}

pub struct OpenBatch {
    bytes: Vec<u8>,
    offset: usize,
}

impl OpenBatch {
    /// The [order](FileRecord::order) of the next record, if there is one.
    pub fn next_order(&self) -> Option<(Time, bool)> {
        postcard::from_bytes(&self.bytes[self.offset..]).ok()
    }

    pub fn next_record(&mut self) -> Option<FileRecord<'_>> {
        let ((_, record), rest): (((Time, bool), _), _) = postcard::take_from_bytes(&self.bytes[self.offset..]).ok()?;
        self.offset = self.bytes.len() - rest.len();
        Some(record)
    }
}
