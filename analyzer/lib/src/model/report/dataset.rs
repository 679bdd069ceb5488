//! What the program did with one HDF5 dataset.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::file_list::FileList;
use super::layer::UpperLayer;
use super::requests::Totals;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Dataset {
    /// Its path in the file.
    pub name: String,
    /// The program's calls, and the bytes that it passed.
    #[serde(flatten)]
    pub totals: Totals,
    /// In its reads, writes, flushes and closes, summed over processes.
    pub seconds: Option<f64>,
    pub collective_reads: u64,
    pub collective_writes: u64,
    pub errors: u64,
    pub element_bytes: Option<u64>,
    /// Empty for a scalar.
    pub shape: Option<Vec<u64>>,
    pub chunks: Option<Vec<u64>>,
    pub filters: Vec<String>,
    pub chunk_cache_bytes: Option<u64>,
    /// The POSIX requests that were made inside its calls.
    pub posix: Totals,
    /// The bytes of those that were read to make a write.
    pub read_back_bytes: u64,
    /// The box around what one call selected.
    #[serde(skip)]
    pub selection: Option<Vec<u64>>,
}

impl Dataset {
    pub fn bytes(&self) -> u64 {
        self.totals.bytes_read + self.totals.bytes_written
    }

    pub fn posix_bytes(&self) -> u64 {
        self.posix.bytes_read + self.posix.bytes_written
    }

    /// What datasets are ranked by.
    pub fn weight(&self) -> u64 {
        self.bytes().max(self.posix_bytes())
    }

    /// The bytes in a box of these `lengths`, as the file holds them before any filter.
    pub fn bytes_in(&self, lengths: &[u64]) -> Option<u64> {
        Some(lengths.iter().fold(self.element_bytes?, |bytes, &length| bytes.saturating_mul(length)))
    }
}

/// The datasets of one name and layout, as each of a job's checkpoints has one.
pub struct DatasetGroup {
    /// Their figures added up, with the shape of the first.
    pub sum: Dataset,
    pub files: u64,
    /// The path of the first file, and the most processes that used any.
    pub example: String,
    pub processes: u64,
}

impl DatasetGroup {
    /// Those that moved most come first.
    pub fn all(files: &FileList) -> Vec<Self> {
        let mut groups: BTreeMap<_, Self> = BTreeMap::new();
        for file in files.matching(|file| file.has_datasets) {
            let processes = file.layers.get(UpperLayer::Hdf5).map_or(0, |layer| layer.ranks.len() as u64);
            for dataset in file.datasets() {
                let key = (dataset.name.clone(), dataset.chunks.clone(), dataset.filters.clone());
                let first = || Self { sum: dataset.clone(), files: 1, example: file.path.clone(), processes };
                groups.entry(key).and_modify(|group| group.add(dataset, processes)).or_insert_with(first);
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| Reverse(group.sum.weight()));
        groups
    }

    fn add(&mut self, dataset: &Dataset, processes: u64) {
        let sum = &mut self.sum;
        sum.totals.add(&dataset.totals);
        sum.posix.add(&dataset.posix);
        sum.seconds = sum.seconds.zip(dataset.seconds).map(|(ours, theirs)| ours + theirs);
        sum.collective_reads += dataset.collective_reads;
        sum.collective_writes += dataset.collective_writes;
        sum.errors += dataset.errors;
        sum.read_back_bytes += dataset.read_back_bytes;
        (self.files, self.processes) = (self.files + 1, self.processes.max(processes));
    }
}

/// The name of the filter that is registered under `id`, as h5py spells it.
pub fn filter_name(id: u64) -> String {
    let name = match id {
        1 => "gzip",
        2 => "shuffle",
        3 => "fletcher32",
        4 => "szip",
        5 => "nbit",
        6 => "scaleoffset",
        307 => "bzip2",
        32000 => "lzf",
        32001 => "blosc",
        32004 => "lz4",
        32008 => "bitshuffle",
        32013 => "zfp",
        32015 => "zstd",
        32026 => "blosc2",
        _ => return format!("filter {id}"),
    };
    name.into()
}
