//! The files of a report. There may be millions, so each is described only when it is asked for.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::file::{File, FileClass};
use super::group::FileGroup;
use super::layer::UpperLayer;

#[derive(Clone)]
pub struct FileList {
    source: Arc<dyn FileSource>,
    groups: Arc<[FileGroup]>,
}

/// Describes the files of a report by their indices, most bytes moved first.
pub trait FileSource: Send + Sync {
    fn count(&self) -> usize;
    fn outline(&self, index: usize) -> Outline;
    fn describe(&self, index: usize) -> File;
}

/// Enough of a file to choose whether to show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline {
    pub class: FileClass,
    /// As [`File::system`].
    pub system: bool,
    /// The POSIX reads and writes, and their bytes.
    pub requests: u64,
    pub bytes: u64,
    /// It was read or written, at any layer.
    pub moves_data: bool,
    pub is_mapped: bool,
    pub has_datasets: bool,
    /// A path that was only looked for, as in a search of `PATH`.
    pub is_only_sought: bool,
}

impl File {
    pub fn outline(&self) -> Outline {
        let moves_data = self
            .layers
            .iter()
            .map(|(_, layer)| layer.totals)
            .chain([self.totals])
            .any(|all| all.reads + all.writes > 0);
        let changes = self.opens + self.syncs + self.resizes + self.maps + self.deletions;
        Outline {
            class: self.class,
            system: self.system,
            requests: self.totals.reads + self.totals.writes,
            bytes: self.totals.bytes_read + self.totals.bytes_written,
            moves_data,
            is_mapped: self.maps > 0,
            has_datasets: !self.datasets().is_empty(),
            is_only_sought: changes == 0
                && self.renamed_from.is_empty()
                && self.layers.get(UpperLayer::MpiIo).is_none()
                && !moves_data,
        }
    }
}

impl FileList {
    pub fn new(source: impl FileSource + 'static, groups: Vec<FileGroup>) -> Self {
        Self { source: Arc::new(source), groups: groups.into() }
    }

    /// The groups of all but the system's files, most bytes moved first.
    pub fn groups(&self) -> &[FileGroup] {
        &self.groups
    }

    pub fn count(&self) -> usize {
        self.source.count()
    }

    pub fn outlines(&self) -> impl Iterator<Item = Outline> {
        (0..self.count()).map(|index| self.source.outline(index))
    }

    /// The files whose outline `is_wanted`, each described as the iterator comes to it.
    pub fn matching(&self, is_wanted: impl Fn(&Outline) -> bool) -> impl Iterator<Item = File> {
        let wanted = self.outlines().enumerate().filter(move |(_, outline)| is_wanted(outline));
        wanted.map(|(index, _)| self.source.describe(index))
    }
}

impl FileSource for Vec<File> {
    fn count(&self) -> usize {
        self.len()
    }

    fn outline(&self, index: usize) -> Outline {
        self[index].outline()
    }

    fn describe(&self, index: usize) -> File {
        self[index].clone()
    }
}

impl Default for FileList {
    fn default() -> Self {
        Self::new(Vec::new(), Vec::new())
    }
}

impl Serialize for FileList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.matching(|_| true))
    }
}
