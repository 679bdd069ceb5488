//! Adds up the datasets that have one name in several files.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::dataset::Dataset;
use super::file_list::FileList;
use super::layer::UpperLayer;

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
