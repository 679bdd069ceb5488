//! The files of a report. There may be millions, so each is described only when it is asked for.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};

use super::{File, FileClass, FileGroup, Grouping};

/// Serves as a `Vec<File>`, which describes every file at its first use. [`FileList::outlines`] and serializing do not.
#[derive(Clone, Default)]
pub struct FileList {
    source: Option<Arc<dyn FileSource>>,
    described: OnceLock<Vec<File>>,
    groups: OnceLock<Arc<[FileGroup]>>,
}

pub(in crate::model) trait FileSource: Send + Sync {
    fn count(&self) -> usize;
    fn outline(&self, place: usize) -> Outline;
    fn describe(&self, place: usize) -> File;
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
    /// A path that was only looked for, as in a search of `PATH`.
    pub is_only_sought: bool,
}

impl File {
    pub fn outline(&self) -> Outline {
        let layers = [self.stdio.as_ref().map(|stdio| stdio.totals), self.mpi_io.as_ref().map(|mpi| mpi.totals)];
        let moves_data = layers.into_iter().flatten().chain([self.totals]).any(|all| all.reads + all.writes > 0);
        let changes = self.opens + self.syncs + self.resizes + self.maps + self.deletions;
        Outline {
            class: self.class,
            system: self.system,
            requests: self.totals.reads + self.totals.writes,
            bytes: self.totals.bytes_read + self.totals.bytes_written,
            moves_data,
            is_mapped: self.maps > 0,
            is_only_sought: changes == 0 && self.renamed_from.is_empty() && self.mpi_io.is_none() && !moves_data,
        }
    }
}

impl FileList {
    pub(in crate::model) fn from_source(source: impl FileSource + 'static, groups: Vec<FileGroup>) -> Self {
        Self { source: Some(Arc::new(source)), described: OnceLock::new(), groups: OnceLock::from(Arc::from(groups)) }
    }

    /// All but the system's files, most bytes moved first.
    pub fn groups(&self) -> &[FileGroup] {
        self.groups.get_or_init(|| {
            let mut grouping = Grouping::default();
            self.iter().for_each(|file| grouping.add(file));
            grouping.finish().into()
        })
    }

    pub fn len(&self) -> usize {
        self.source.as_ref().map_or_else(|| self.deref().len(), |source| source.count())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn outlines(&self) -> impl Iterator<Item = Outline> {
        let outline =
            |place: usize| self.source.as_ref().map_or_else(|| self[place].outline(), |source| source.outline(place));
        (0..self.len()).map(outline)
    }

    /// The files whose outline `is_wanted`, each described as the iterator comes to it.
    pub fn matching(&self, is_wanted: impl Fn(&Outline) -> bool) -> impl Iterator<Item = Cow<'_, File>> {
        self.outlines().enumerate().filter(move |(_, outline)| is_wanted(outline)).map(|(place, _)| {
            match &self.source {
                Some(source) => Cow::Owned(source.describe(place)),
                None => Cow::Borrowed(&self[place]),
            }
        })
    }
}

impl Deref for FileList {
    type Target = Vec<File>;

    fn deref(&self) -> &Vec<File> {
        let all = |source: &Arc<dyn FileSource>| (0..source.count()).map(|place| source.describe(place)).collect();
        self.described.get_or_init(|| self.source.as_ref().map(all).unwrap_or_default())
    }
}

impl DerefMut for FileList {
    fn deref_mut(&mut self) -> &mut Vec<File> {
        *self = Vec::from(std::mem::take(self)).into();
        self.described.get_mut().expect("it was just set")
    }
}

impl From<Vec<File>> for FileList {
    fn from(files: Vec<File>) -> Self {
        Self { source: None, described: files.into(), groups: OnceLock::new() }
    }
}

impl From<FileList> for Vec<File> {
    fn from(mut list: FileList) -> Self {
        list.described.take().unwrap_or_else(|| list.matching(|_| true).map(Cow::into_owned).collect())
    }
}

impl IntoIterator for FileList {
    type Item = File;
    type IntoIter = std::vec::IntoIter<File>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(self).into_iter()
    }
}

impl<'a> IntoIterator for &'a FileList {
    type Item = &'a File;
    type IntoIter = std::slice::Iter<'a, File>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for FileList {
    fn eq(&self, other: &Self) -> bool {
        self.matching(|_| true).eq(other.matching(|_| true))
    }
}

impl fmt::Debug for FileList {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self.matching(|_| true)).finish()
    }
}

impl Serialize for FileList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.matching(|_| true))
    }
}
