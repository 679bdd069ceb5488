//! What the program did with one HDF5 dataset.

use serde::Serialize;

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
