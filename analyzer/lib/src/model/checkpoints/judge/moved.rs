//! Finds the files of a job whose folder was moved, with its trace in it.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::saved::{Form, Saved};

/// A trace lies no deeper than this in its job's folder.
const TRACE_DEPTH: usize = 2;

pub struct Moves {
    /// The folders above the traces.
    homes: Vec<PathBuf>,
    /// For each folder that was asked about, where it may be now. `None` if it is where it was.
    folders: FxHashMap<PathBuf, Option<Vec<PathBuf>>>,
}

impl Moves {
    pub fn new(traces: &[impl AsRef<Path>]) -> Self {
        let traces: Vec<_> = traces.iter().filter_map(|trace| fs::canonicalize(trace).ok()).collect();
        let homes = traces.iter().flat_map(|trace| trace.ancestors().skip(1).take(TRACE_DEPTH));
        Self { homes: homes.map(Path::to_owned).collect(), folders: FxHashMap::default() }
    }

    pub fn has_folder(&mut self, file: &Path) -> bool {
        self.candidates(file).is_none()
    }

    /// The missing file, at the same place beside the trace. Only an image's name is too rare to need its length too.
    pub fn find(&mut self, saved: &Saved) -> Option<(PathBuf, Metadata)> {
        let file = Path::new(&saved.path);
        let name = file.file_name()?;
        let fits = |now: &Metadata| now.len() == saved.bytes || matches!(saved.form, Form::Image { .. });
        self.candidates(file)?.iter().map(|folder| folder.join(name)).find_map(|path| {
            let metadata = fs::metadata(&path).ok().filter(|it| it.is_file() && fits(it))?;
            Some((path, metadata))
        })
    }

    fn candidates(&mut self, file: &Path) -> Option<&[PathBuf]> {
        let folder = file.parent()?;
        if !self.folders.contains_key(folder) {
            let missing: Vec<_> = folder.ancestors().take_while(|above| !above.is_dir()).collect();
            let tails = missing.iter().rev().filter_map(|moved| folder.strip_prefix(moved).ok());
            // A folder that was above the file all along is not where it went.
            let homes = || self.homes.iter().filter(|home| !folder.starts_with(home));
            let places = tails.flat_map(|tail| homes().map(move |home| home.join(tail)));
            let places = (!missing.is_empty()).then(|| places.filter(|place| place.is_dir()).collect());
            self.folders.insert(folder.to_owned(), places);
        }
        self.folders[folder].as_deref()
    }
}
