//! Finds the rings in this node's shared memory, and the traces that they belong to.

mod snapshot;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use self::snapshot::Snapshot;
#[cfg(feature = "internals")]
pub use self::snapshot::blocks_of;
use ckptrace_shared::block::{self, BlockHeader, DEFERRED};
use ckptrace_shared::ring::{self, HeaderCopy};
use ckptrace_shared::settings;

use crate::write::maker_of;

/// A stream makes its ring first, and has tried to make its file within this time.
const STARTING: Duration = Duration::from_secs(1);

/// Where this node keeps rings.
pub fn directory() -> PathBuf {
    let chosen = std::env::var_os(settings::SHM_DIR).filter(|dir| !dir.is_empty());
    chosen.map_or_else(|| settings::DEFAULT_SHM_DIR.into(), PathBuf::from)
}

/// The rings in `directory` that belong to this user, or to anyone for root, each with its stream.
pub fn list(directory: &Path) -> Vec<(u64, PathBuf)> {
    Names::in_directory(directory).rings()
}

/// The ring of `stream`, if [`list`] would have it.
pub fn of_stream(directory: &Path, stream: u64) -> Option<PathBuf> {
    Some(directory.join(format!("{}{stream:016x}{}", ring::RING_PREFIX, ring::RING_SUFFIX))).filter(|it| is_ours(it))
}

fn is_ours(file: &Path) -> bool {
    let user = nix::unistd::geteuid();
    file.symlink_metadata().is_ok_and(|file| file.is_file() && (user.is_root() || file.uid() == user.as_raw()))
}

/// The tracer's files in a directory of rings, at one moment. Taking this looks at none of them.
#[derive(Default)]
pub struct Names {
    directory: PathBuf,
    /// Without the prefix that they all have.
    names: Vec<String>,
}

impl Names {
    pub fn in_directory(directory: &Path) -> Self {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let names =
            entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix(ring::RING_PREFIX)?.into()));
        Self { directory: directory.into(), names: names.collect() }
    }

    /// As [`list`].
    pub fn rings(&self) -> Vec<(u64, PathBuf)> {
        let rings = self.names.iter().filter_map(|name| {
            Some((u64::from_str_radix(name.strip_suffix(ring::RING_SUFFIX)?, 16).ok()?, self.path_of(name)))
        });
        rings.filter(|(_, ring)| is_ours(ring)).collect()
    }

    pub fn has_told_files(&self) -> bool {
        self.names.iter().any(|name| name.ends_with(ring::TOLD_SUFFIX))
    }

    /// The files which say that a job has given a warning. `trace_dir` is spelled as the job was given it.
    pub fn told_files(&self, trace_dir: &OsStr) -> impl Iterator<Item = PathBuf> {
        let start = format!("{:016x}-", block::hash(trace_dir.as_bytes(), 0));
        let told = self.names.iter().filter(move |name| name.starts_with(&start) && name.ends_with(ring::TOLD_SUFFIX));
        told.map(|name| self.path_of(name))
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.directory.join([ring::RING_PREFIX, name].concat())
    }
}

/// A ring, and what it says of its trace.
#[derive(Clone, Debug)]
pub struct Ring {
    pub stream: u64,
    pub path: PathBuf,
    /// Where its writer appends; empty if the ring cannot be read.
    pub trace_file: PathBuf,
    /// The stream that names that file. It finds the file again in a trace that was moved or copied.
    pub maker: u64,
    /// The header of its process block, which a ring of format 1 lacks.
    process: Option<BlockHeader>,
}

impl Ring {
    /// Reads the rings that [`list`] gave.
    pub fn all(listed: Vec<(u64, PathBuf)>) -> Vec<Self> {
        let describe = |(stream, path): (u64, PathBuf)| {
            let (trace_file, process) = read_description(&path).unwrap_or_default();
            Self { stream, maker: maker_of(&trace_file).unwrap_or(stream), path, trace_file, process }
        };
        listed.into_iter().map(describe).collect()
    }

    /// The path that its trace file has in `dir`.
    pub fn file_in(&self, dir: &Path) -> PathBuf {
        dir.join(self.trace_file.file_name().unwrap_or_default())
    }

    /// Whether its trace file is known to have existed.
    pub fn had_file(&self) -> bool {
        self.process.is_some_and(|process| process.sequence != DEFERRED)
    }

    /// Whether its writer is dead, and wrote to an older directory than the one that is now at `dir`.
    pub fn died_in_a_forerunner_of(&self, dir: &Path) -> bool {
        let made = dir.metadata().and_then(|dir| dir.created()).ok();
        self.had_file() && made > self.start() && !is_alive(&self.path)
    }

    fn start(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(self.process?.anchor.nanoseconds))
    }

    fn is_starting(&self) -> bool {
        let age = self.start().and_then(|start| start.elapsed().ok());
        age.is_some_and(|age| age < STARTING) && is_alive(&self.path)
    }
}

fn read_description(ring: &Path) -> Option<(PathBuf, Option<BlockHeader>)> {
    let (file, mut page) = (open(ring).ok()?, [0; ring::PAGE_BYTES]);
    file.read_exact_at(&mut page, 0).ok()?;
    let mut process = [0; block::BLOCK_HEADER_BYTES];
    let has_process =
        file.read_exact_at(&mut process, (ring::DESCRIPTION_OFFSET + ring::PROCESS_OFFSET) as u64).is_ok();
    let trace_file = OsStr::from_bytes(HeaderCopy::parse(&page)?.trace_path).into();
    Some((trace_file, BlockHeader::decode(&process).filter(|_| has_process)))
}

/// Those of `rings` that write to `dir`, which need not exist, and can stand in for a file that is not there.
/// `has_file` says whether the file of a maker is there.
pub fn homeless<'a>(rings: &'a [Ring], dir: &Path, has_file: impl Fn(u64) -> bool) -> Vec<&'a Ring> {
    let mut verdicts = HashMap::new();
    let mut is_dir = |other: &'a Path| *verdicts.entry(other).or_insert_with(|| resolved(other) == resolved(dir));
    let can_stand_in = |ring: &&Ring| ring.process.is_some() && maker_of(&ring.trace_file).is_some();
    let candidates = rings.iter().filter(|ring| !has_file(ring.maker)).filter(can_stand_in);
    candidates.filter(|ring| ring.trace_file.parent().is_some_and(&mut is_dir) && !ring.is_starting()).collect()
}

/// `path` made absolute, with its links resolved as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |folder: &Path| {
        let rest = path.strip_prefix(folder).ok()?;
        Some(folder.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone())
}

/// Whether the process that writes `ring_file` still runs.
pub fn is_alive(ring_file: &Path) -> bool {
    open(ring_file).is_ok_and(|file| is_held(&file))
}

fn open(ring_file: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(ring_file)
}

/// A writer's mapping holds an exclusive lock until the process is gone, in whatever pid namespace it ran.
fn is_held(ring: &File) -> bool {
    matches!(ring.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
}
