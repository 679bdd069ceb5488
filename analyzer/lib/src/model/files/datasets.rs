//! Describes the HDF5 datasets of a file.

use std::cmp::Reverse;

use crate::model::report::{Dataset, Totals, filter_name, seconds};
use crate::model::summary::{Amount, Both, DatasetUse, Datasets, READ, WRITE};

/// Those that moved most come first.
pub fn describe(datasets: &Datasets) -> Vec<Dataset> {
    let mut described: Vec<_> = datasets.iter().map(|(name, used)| dataset(name, used)).collect();
    described.sort_by_key(|dataset| Reverse(dataset.weight()));
    described
}

/// The requests inside the calls on all of them.
pub fn requests(datasets: &Datasets) -> Totals {
    let mut all = Both::<Amount>::default();
    datasets.values().for_each(|used| [READ, WRITE].into_iter().for_each(|way| all[way].add(used.requests[way])));
    totals(all)
}

fn dataset(name: &str, used: &DatasetUse) -> Dataset {
    let (storage, given) = (&used.storage, |lengths: &Vec<u64>| Some(lengths.clone()).filter(|it| !it.is_empty()));
    let busy = used.calls.iter().fold(used.flush_busy, |sum, calls| sum.saturating_add(calls.busy));
    Dataset {
        name: name.into(),
        totals: totals(used.calls),
        seconds: Some(seconds(busy)),
        collective_reads: used.collective[READ],
        collective_writes: used.collective[WRITE],
        errors: used.errors,
        element_bytes: storage.element_bytes,
        shape: storage.element_bytes.map(|_| storage.shape.clone()).or(given(&storage.shape)),
        chunks: given(&storage.chunk),
        filters: storage.filters.iter().map(|&id| filter_name(id)).collect(),
        chunk_cache_bytes: storage.cache_bytes,
        posix: totals(used.requests),
        read_back_bytes: used.read_back,
        selection: given(&storage.selection),
    }
}

fn totals([read, write]: Both<Amount>) -> Totals {
    Totals {
        reads: read.ops,
        writes: write.ops,
        bytes_read: read.bytes,
        bytes_written: write.bytes,
        read_s: Some(seconds(read.busy)),
        write_s: Some(seconds(write.busy)),
    }
}
