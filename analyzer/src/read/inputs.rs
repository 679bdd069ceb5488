//! What the paths on a command line hold.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ckptrace_shared::block::FILE_SUFFIX;

use crate::{rings, text};

pub const SHARD_SUFFIX: &str = ".summary";

#[derive(Clone, Debug)]
pub struct TraceFile {
    pub path: PathBuf,
    pub bytes: u64,
    /// The stream that its name states.
    pub stream: Option<u64>,
    /// That stream's ring, if it is on this node.
    pub ring: Option<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Inputs {
    /// The paths given that are, or hold, trace files.
    pub sources: Vec<String>,
    pub traces: Vec<TraceFile>,
    pub shards: Vec<PathBuf>,
    /// The directories given that hold neither.
    pub empty: Vec<PathBuf>,
}

impl Inputs {
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            let path = path.as_ref();
            inputs.add(path).with_context(|| format!("cannot read {}", text::path(path)))?;
        }
        let rings: HashMap<_, _> = rings::list(&rings::directory()).into_iter().collect();
        for trace in &mut inputs.traces {
            trace.ring = trace.stream.and_then(|stream| rings.get(&stream).cloned());
        }
        Ok(inputs)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let mut files = vec![path.to_owned()];
        if fs::metadata(path)?.is_dir() {
            files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
            files.sort();
        } else if !has_suffix(path, FILE_SUFFIX) && !has_suffix(path, SHARD_SUFFIX) {
            bail!("it is no trace directory; if it is a strace log, use `ckptrace import strace` first");
        }
        let (traces, shards): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| has_suffix(file, FILE_SUFFIX));
        let shards: Vec<_> = shards.into_iter().filter(|file| has_suffix(file, SHARD_SUFFIX)).collect();
        if !traces.is_empty() {
            // Summaries that lie beside their traces say nothing more, and may be older.
            self.sources.push(text::from_bytes(path.as_os_str().as_bytes()));
            self.traces.extend(traces.into_iter().map(TraceFile::at));
        } else if shards.is_empty() {
            self.empty.push(path.to_owned());
        } else {
            self.shards.extend(shards);
        }
        Ok(())
    }
}

impl TraceFile {
    fn at(path: PathBuf) -> Self {
        let stem = path.file_stem().and_then(|stem| stem.to_str());
        let stream = stem.and_then(|stem| u64::from_str_radix(stem.rsplit('-').next()?, 16).ok());
        // A file that cannot be examined cannot be opened either, and is named then.
        Self { bytes: fs::metadata(&path).map_or(0, |metadata| metadata.len()), stream, ring: None, path }
    }
}

fn has_suffix(path: &Path, suffix: &str) -> bool {
    path.as_os_str().as_bytes().ends_with(suffix.as_bytes())
}
