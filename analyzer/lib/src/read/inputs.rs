//! What the paths on a command line hold.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use ckptrace_shared::block::FILE_SUFFIX;

use super::parallel;
use crate::rings::{self, Ring};
use crate::text;
use crate::write::maker_of;

pub const SHARD_SUFFIX: &str = ".summary";
const FILES_IN_TASK: usize = 256;

/// It need not exist, if it has rings.
#[derive(Clone, Debug)]
pub struct TraceFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// The stream that made it, which its name states.
    pub stream: Option<u64>,
    /// The rings on this node of all the streams that append to it.
    pub rings: Arc<[(u64, PathBuf)]>,
    pub ring_directory: Arc<Path>,
}

#[derive(Debug, Default)]
pub struct Inputs {
    /// The paths given that are, or hold, trace files.
    pub sources: Vec<String>,
    pub traces: Vec<TraceFile>,
    pub shards: Vec<PathBuf>,
    /// The directories given that hold neither.
    pub empty: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Inputs {
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Self> {
        Self::find_with_rings_in(paths, &rings::directory())
    }

    pub(super) fn find_with_rings_in(paths: &[impl AsRef<Path>], ring_directory: &Path) -> Result<Self> {
        let failure = |path: &Path| format!("cannot read {}", text::path(path));
        let listed: Vec<_> = paths.iter().map(|path| (path.as_ref(), files_at(path.as_ref()))).collect();
        // After the files, since a stream makes its ring first.
        let rings = Ring::all(rings::list(ring_directory));
        let files = listed.iter().flat_map(|(_, files)| files.iter().flatten());
        let mut makers: HashSet<_> = files.filter_map(|file| maker_of(file)).collect();

        let (mut inputs, mut traces) = (Self::default(), Vec::new());
        for (path, files) in listed {
            let mut homeless = rings::homeless(&rings, path, |maker| makers.contains(&maker));
            let mut files = match files {
                Err(error) if is_absence(&error) && !homeless.is_empty() => Vec::new(),
                files => files.with_context(|| failure(path))?,
            };
            if !files.is_empty() {
                inputs.leave_out_earlier_traces(path, &mut homeless);
            }
            let unwritten = homeless.into_iter().filter(|ring| makers.insert(ring.maker));
            files.extend(unwritten.map(|ring| ring.file_in(path)));
            traces.extend(inputs.add(path, files));
        }
        inputs.traces = TraceFile::all(traces, &rings, ring_directory);
        Ok(inputs)
    }

    /// A directory that was deleted or moved, and then used again, must not inherit the processes of the old one.
    fn leave_out_earlier_traces(&mut self, dir: &Path, homeless: &mut Vec<&Ring>) {
        let earlier = homeless.extract_if(.., |ring| ring.died_in_a_forerunner_of(dir)).count() as u64;
        if earlier > 0 {
            let (rings, dir) = (text::counted(earlier, "ring"), text::shell_word(&text::path(dir)));
            let cure = format!("`ckptrace collect {dir}` would add that to this trace");
            self.warnings.push(format!("an earlier directory named {dir} left {rings} on this node; {cure}"));
        }
    }

    /// Returns those of the `files` at `path` that are traces.
    fn add(&mut self, path: &Path, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let (traces, shards): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| has_suffix(file, FILE_SUFFIX));
        if !traces.is_empty() {
            // Summaries that lie beside their traces say nothing more, and may be older.
            self.sources.push(text::from_path(path));
        } else if shards.is_empty() {
            self.empty.push(path.to_owned());
        } else {
            self.shards.extend(shards);
        }
        traces
    }
}

/// The trace files and shards that `path` is or holds.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let is_ours = |file: &Path| has_suffix(file, FILE_SUFFIX) || has_suffix(file, SHARD_SUFFIX);
    if fs::metadata(path)?.is_dir() {
        let files: Vec<_> = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        return Ok(files.into_iter().filter(|file| is_ours(file)).collect());
    }
    if !is_ours(path) {
        bail!("it is no trace directory; if it is a strace log, use `ckptrace import strace` first");
    }
    Ok(vec![path.to_owned()])
}

fn is_absence(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::NotFound)
}

impl TraceFile {
    /// The files at `paths`, each with those of the `rings` that append to it or to the file that it was copied from.
    pub fn all(paths: Vec<PathBuf>, rings: &[Ring], ring_directory: &Path) -> Vec<Self> {
        let mut by_maker: BTreeMap<_, Vec<_>> = BTreeMap::new();
        rings.iter().for_each(|ring| by_maker.entry(ring.maker).or_default().push((ring.stream, ring.path.clone())));
        let ring_directory = Arc::from(ring_directory);
        let describe = |path: PathBuf| {
            let stream = maker_of(&path);
            let rings = stream.and_then(|stream| by_maker.get(&stream)).map_or(&[][..], Vec::as_slice);
            // A file that cannot be examined cannot be opened either, and is named then.
            let bytes = fs::metadata(&path).map_or(0, |metadata| metadata.len());
            Self { path, bytes, stream, rings: rings.into(), ring_directory: Arc::clone(&ring_directory) }
        };
        // Each size may be a question to a file server, so several threads ask.
        let describe_all = |paths: &[PathBuf]| Vec::from_iter(paths.iter().cloned().map(describe));
        parallel::map(paths.chunks(FILES_IN_TASK).enumerate().collect(), describe_all).into_iter().flatten().collect()
    }
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.as_os_str().as_bytes().ends_with(suffix.as_bytes())
}
