//! Moves what this node's rings hold into their trace files.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ckptrace_shared::block::FILE_SUFFIX;

use crate::rings::{self, Snapshot};
use crate::text;

/// The names of a directory's trace files, by stream.
#[derive(Default)]
pub struct Listing {
    dir: PathBuf,
    names: HashMap<u64, String>,
}

impl Listing {
    pub fn of(dir: &Path) -> io::Result<Self> {
        let names = fs::read_dir(dir)?.flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let (_, stream) = name.strip_suffix(FILE_SUFFIX)?.rsplit_once('-')?;
            Some((u64::from_str_radix(stream, 16).ok()?, name))
        });
        Ok(Self { dir: dir.into(), names: names.collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn has(&self, stream: u64) -> bool {
        self.names.contains_key(&stream)
    }

    /// How many processes have a stream here that `earlier` lacks.
    pub fn processes_since(&self, earlier: &Self) -> usize {
        let added = self.names.iter().filter(|(stream, _)| !earlier.has(**stream));
        let hosts_and_pids = added.filter_map(|(_, name)| Some(name.rsplit_once('-')?.0));
        hosts_and_pids.collect::<std::collections::HashSet<_>>().len()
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

/// Collects the rings whose streams are in `listing`.
pub fn collect(listing: &Listing) -> Collected {
    let mut collected = Collected::default();
    for (stream, ring) in rings::list(&rings::directory()) {
        let Some(name) = listing.names.get(&stream) else { continue };
        let trace_file = listing.dir.join(name);
        match collect_one(&ring, &trace_file) {
            Ok(Writer::Running) => collected.running += 1,
            Ok(Writer::Dead) => collected.recovered += 1,
            // Its writer has ended well, or another collector was first.
            Err(_) if !ring.exists() => {}
            Err(cause) => {
                let (ring, trace_file) = (text::path(&ring), text::path(&trace_file));
                collected.failures.push(format!("cannot move {ring} into {trace_file}: {cause}"));
            }
        }
    }
    collected
}

enum Writer {
    Running,
    Dead,
}

/// Collectors need no lock against each other or the writer: readers count only one copy of a chunk.
fn collect_one(ring: &Path, trace_file: &Path) -> io::Result<Writer> {
    let snapshot = Snapshot::take(ring)?;
    let mut file = File::options().append(true).open(trace_file)?;
    file.write_all(&snapshot.blocks)?;
    if snapshot.alive {
        return Ok(Writer::Running);
    }
    // A network file system reports a full quota only now, and the ring is the only other copy.
    file.sync_data()?;
    fs::remove_file(ring)?;
    Ok(Writer::Dead)
}
