//! Moves what this node's rings hold into their trace files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ckptrace_shared::block::{self, BlockHeader, FILE_HEADER_BYTES, kind};
use ckptrace_shared::metadata::Note;
use ckptrace_shared::settings;

use super::environment::variable;
use super::stream;
use crate::private;
use crate::read::{Census, Time, TraceFile, has_exit};
use crate::rings::{self, Ring, Snapshot};
use crate::text;
use crate::write::{self, append_metadata, maker_of};

/// The names of a directory's trace files, and of this node's rings, at one moment.
#[derive(Default)]
pub struct Listing {
    dir: PathBuf,
    taken_at: u64,
    /// By the streams that made them.
    files: HashMap<u64, OsString>,
    in_shared_memory: rings::Names,
    /// The rings that belong to the directory, by stream. `run` starts its command before it asks for them.
    rings: OnceLock<BTreeMap<u64, Ring>>,
}

impl Listing {
    /// A directory that is gone can be listed as long as rings belong to it.
    pub fn of(dir: &Path) -> io::Result<Self> {
        let (taken_at, mut files) = (stream::now(), HashMap::new());
        let listed = fs::read_dir(dir).map(|entries| {
            let names = entries.flatten().map(|entry| entry.file_name());
            files.extend(names.filter_map(|name| Some((maker_of(name.as_ref())?, name))));
        });
        let in_shared_memory = rings::Names::in_directory(&rings::directory());
        let listing = Self { dir: dir.into(), taken_at, files, in_shared_memory, rings: OnceLock::new() };
        match listed {
            Err(error) if error.kind() != ErrorKind::NotFound || listing.rings().is_empty() => Err(error),
            _ => Ok(listing),
        }
    }

    fn rings(&self) -> &BTreeMap<u64, Ring> {
        self.rings.get_or_init(|| {
            let all = Ring::all(self.in_shared_memory.rings());
            let has_file = |maker| self.files.contains_key(&maker);
            let ours = all.iter().filter(|ring| has_file(ring.maker)).chain(rings::homeless(&all, &self.dir, has_file));
            ours.map(|ring| (ring.stream, ring.clone())).collect()
        })
    }

    /// Leaves out the rings that had no file already when `earlier` was taken. They are of a directory that was
    /// deleted or moved before then.
    pub fn without_leftovers_of(mut self, earlier: &Self) -> Self {
        let is_leftover = |ring: &Ring| earlier.has(ring.stream) && !earlier.files.contains_key(&ring.maker);
        let mut rings = self.rings().clone();
        rings.retain(|_, ring| self.files.contains_key(&ring.maker) || !is_leftover(ring));
        self.rings = rings.into();
        self
    }

    /// Those whose writers still run.
    pub fn rings_in_use(&self) -> Vec<PathBuf> {
        self.rings().values().map(|ring| ring.path.clone()).filter(|ring| rings::is_alive(ring)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.rings().is_empty()
    }

    /// Whether `stream` made a file here, or has a ring that belongs here.
    pub fn has(&self, stream: u64) -> bool {
        self.files.contains_key(&stream) || self.rings().contains_key(&stream)
    }

    /// Counts the streams that began after `earlier` was taken.
    pub fn census_since(&self, earlier: &Self) -> Census {
        let is_new = |maker: u64| !earlier.files.contains_key(&maker);
        // New streams are in new files, unless this process has a traced ancestor, whose file they may share.
        let host = variable(settings::LINEAGE).and_then(|_| nix::unistd::gethostname().ok());
        let host = host.map(|host| write::host_prefix(host.as_encoded_bytes()));
        let is_shared = |name: &OsString| host.iter().any(|host| name.as_encoded_bytes().starts_with(host.as_bytes()));
        let files = self.files.iter().filter(|&(&maker, name)| is_new(maker) || is_shared(name));
        let mut paths: BTreeMap<_, _> = files.map(|(&maker, name)| (maker, self.dir.join(name))).collect();
        let rings: Vec<_> = self.rings().values().cloned().collect();
        paths.extend(rings.iter().filter(|ring| is_new(ring.maker)).map(|ring| (ring.maker, self.file_of(ring))));

        let since = |trace: &TraceFile| (!trace.stream.is_some_and(is_new)).then_some(earlier.taken_at as Time);
        let traces = TraceFile::all(paths.into_values().collect(), &rings, &rings::directory());
        Census::of(&traces.into_iter().map(|trace| (trace.clone(), since(&trace))).collect::<Vec<_>>())
    }

    /// Whether the process `pid` has made a trace file since `earlier` was taken, and ended out of its tracer's sight.
    pub fn lacks_exit_of(&self, pid: u32, earlier: &Self) -> bool {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let prefix = format!("{}{pid}-", write::host_prefix(host.as_encoded_bytes()));
        let files = self.files.iter().filter(|(maker, name)| {
            !earlier.files.contains_key(maker) && name.as_encoded_bytes().starts_with(prefix.as_bytes())
        });
        let traces = TraceFile::all(files.map(|(_, name)| self.dir.join(name)).collect(), &[], &rings::directory());
        !traces.is_empty() && !traces.iter().any(|trace| has_exit(trace, pid))
    }

    fn file_of(&self, ring: &Ring) -> PathBuf {
        self.files.get(&ring.maker).map_or_else(|| ring.file_in(&self.dir), |name| self.dir.join(name))
    }

    /// Removes the files that keep a job from warning twice, so that the next job in this directory warns again.
    pub fn forget_warnings(&self) {
        if !self.in_shared_memory.has_told_files() {
            return;
        }
        let absolute = std::path::absolute(&self.dir).unwrap_or_default().components().collect();
        let mut spellings = vec![self.dir.clone(), absolute, rings::resolved(&self.dir)];
        let known_rings = self.rings.get().into_iter().flat_map(BTreeMap::values);
        spellings.extend(known_rings.filter_map(|ring| Some(ring.trace_file.parent()?.into())));
        spellings.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        for spelling in spellings.iter().flat_map(|dir| [dir.clone(), dir.join("")]) {
            // One that stays costs only a later warning.
            self.in_shared_memory.told_files(spelling.as_os_str()).for_each(|told| _ = fs::remove_file(told));
        }
    }
}

#[derive(Default)]
pub struct Collected {
    /// Rings of dead processes, now in the trace and gone from shared memory.
    pub recovered: u64,
    /// Rings of running processes, copied and left in place.
    pub running: u64,
    /// One line for each ring that could not be collected, and was left as it was.
    pub failures: Vec<String>,
}

/// Collects the rings that belong to the directory of `listing`.
///
/// Collectors need no lock against each other or the writers: readers count only one copy of a chunk.
pub fn collect(listing: &Listing) -> Collected {
    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    listing.rings().values().for_each(|ring| by_file.entry(listing.file_of(ring)).or_default().push(ring));
    let mut collected = Collected::default();
    for (path, rings) in by_file {
        let mut destination = Destination { path, file: None, had_existed: rings.iter().any(|ring| ring.had_file()) };
        let mut dead = Vec::new();
        for ring in rings {
            match Snapshot::take(&ring.path).and_then(|snapshot| destination.append(&snapshot).map(|()| snapshot)) {
                Ok(snapshot) if snapshot.alive => collected.running += 1,
                Ok(_) => dead.push(ring),
                Err(cause) => collected.fail(ring, &destination.path, &cause),
            }
        }
        // A network file system reports a full quota only now, and a ring is the only other copy.
        let synced = destination.file.filter(|_| !dead.is_empty()).map_or(Ok(()), |file| file.sync_data());
        for ring in dead {
            match synced.as_ref().map(|()| fs::remove_file(&ring.path)) {
                Ok(Ok(())) => collected.recovered += 1,
                Ok(Err(ref cause)) | Err(&ref cause) => collected.fail(ring, &destination.path, cause),
            }
        }
    }
    listing.forget_warnings();
    collected
}

impl Collected {
    fn fail(&mut self, ring: &Ring, trace_file: &Path, cause: &io::Error) {
        // If it is gone, its writer has ended well, or another collector was first.
        if ring.path.exists() {
            let (ring, trace_file) = (text::path(&ring.path), text::path(trace_file));
            self.failures.push(format!("cannot move {ring} into {trace_file}: {cause}"));
        }
    }
}

/// A trace file, which is opened, or made anew, once there is something to put in it.
struct Destination {
    path: PathBuf,
    file: Option<File>,
    had_existed: bool,
}

impl Destination {
    fn append(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        let mut file: &File = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(open_or_make(&self.path)?),
        };
        let mut bytes = Vec::new();
        if snapshot.version > 1 && file.metadata()?.len() < FILE_HEADER_BYTES as u64 {
            bytes.extend(block::file_header());
            if let Some(first) = BlockHeader::decode(&snapshot.blocks).filter(|_| self.had_existed) {
                append_metadata(&mut bytes, first, kind::NOTE, &Note::Removed);
            }
        }
        bytes.extend(&snapshot.blocks);
        // One write: the rest of a short one could land after another writer's block.
        if file.write(&bytes)? < bytes.len() { Err(io::Error::from_raw_os_error(libc::ENOSPC)) } else { Ok(()) }
    }
}

fn open_or_make(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), private::create_dir_all)?;
    private::file_options().append(true).create(true).open(path)
}
