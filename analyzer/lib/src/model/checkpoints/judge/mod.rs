//! Whether a traced checkpoint is still sound, by the trace and the disk together.
//!
//! The model says what each save left ([`Saved`]), and the [`Judge`] sets that beside the names, sizes and times that
//! are on disk now.

mod file;
mod moved;
mod saved;

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use self::moved::Moves;
pub use self::saved::{Form, Saved, Written};
use crate::file_times::Clocks;
use crate::model::report::{Checkpoint, Fault, OnDisk};
use crate::{paths, text};

/// A checkpoint lists no more, since each of thousands may have thousands of replaced files.
pub const MOST_FAULTS: usize = 16;

/// How far back in a history the disk is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    All,
    /// The checkpoints before the newest whole one stay unknown.
    NewestWhole,
}

pub struct Judge {
    reach: Reach,
    host: String,
    clocks: Clocks,
    moves: Moves,
}

/// What one file makes of its checkpoint.
#[derive(Default)]
struct Ruling {
    fault: Option<(OnDisk, String)>,
    is_missing: bool,
    found_at: Option<String>,
}

impl Judge {
    /// `traces` are the trace directories. Files that were moved along with one are found beside it.
    pub fn new(traces: &[impl AsRef<Path>], reach: Reach) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        Self { reach, host, clocks: Clocks::default(), moves: Moves::new(traces) }
    }

    /// Rules on `checkpoints`, the newest first. `left_by` gives the files of the one at each place.
    pub fn rule(&mut self, checkpoints: &mut [Checkpoint], mut left_by: impl FnMut(usize, &Checkpoint) -> Vec<Saved>) {
        let last_complete = checkpoints.iter().rposition(|checkpoint| checkpoint.complete);
        for (place, checkpoint) in checkpoints.iter_mut().enumerate().rev() {
            let files = left_by(place, checkpoint);
            let missing = self.rule_on(checkpoint, &files);
            checkpoint.images_gone = (last_complete == Some(place)).then_some(missing);
            if self.reach == Reach::NewestWhole && checkpoint.on_disk == OnDisk::Whole {
                return;
            }
        }
    }

    /// Returns how many images are missing.
    fn rule_on(&mut self, checkpoint: &mut Checkpoint, files: &[Saved]) -> u64 {
        let mut namesakes: FxHashMap<&str, u32> = FxHashMap::default();
        files.iter().for_each(|file| *namesakes.entry(&file.path).or_default() += 1);
        let (mut faults, mut moved, mut missing) = (Vec::new(), FxHashMap::default(), 0);
        for file in files {
            let Ruling { fault, is_missing, found_at } = self.look(file, namesakes[&*file.path] > 1);
            missing += u64::from(is_missing && file.form != Form::Copy);
            let path = found_at.as_ref().unwrap_or(&file.path);
            faults.extend(fault.map(|(on_disk, detail)| Fault { path: path.clone(), detail, on_disk }));
            if *path != file.name && !is_missing && file.known.is_none() {
                moved.insert(&file.name, path.clone());
            }
        }
        checkpoint.images.iter_mut().for_each(|image| image.moved_to = moved.get(&image.path).cloned());
        faults.sort_by(|a, b| (b.on_disk, &a.path).cmp(&(a.on_disk, &b.path)));
        let all_gone = faults.len() == files.len() && faults.iter().all(|fault| fault.on_disk == OnDisk::Gone);
        checkpoint.on_disk = match faults.first().map(|fault| fault.on_disk) {
            Some(OnDisk::Gone) if !all_gone => OnDisk::Damaged,
            None if checkpoint.in_progress => OnDisk::Unknown,
            None if !checkpoint.complete => OnDisk::Damaged,
            // The save removed all that it wrote.
            None if files.is_empty() => OnDisk::Gone,
            worst => worst.unwrap_or(OnDisk::Whole),
        };
        checkpoint.faulty_files = faults.len() as u64;
        checkpoint.faults = faults.drain(..).take(MOST_FAULTS).collect();
        missing
    }

    /// `has_namesake`: another node wrote a file of its own under the same path.
    fn look(&mut self, file: &Saved, has_namesake: bool) -> Ruling {
        let fault = |on_disk, detail: String| Ruling { fault: Some((on_disk, detail)), ..Ruling::default() };
        let is_foreign = file.host != self.host;
        let elsewhere = || fault(OnDisk::Unknown, format!("was written on {}, and is not to be seen here", file.host));
        match &file.known {
            Some((on_disk, detail)) => return fault(*on_disk, (*detail).into()),
            None if !file.path.starts_with('/') => return fault(OnDisk::Unknown, "has no known folder".into()),
            None if is_foreign && has_namesake => return elsewhere(),
            None => {}
        }
        // What lies at such a path here need not be the file that another node wrote.
        let is_private = is_foreign && paths::is_node_local(&file.path);
        let (path, now, found_at) = match find(&file.path) {
            Ok((path, now)) => (path, now, None),
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return fault(OnDisk::Unknown, format!("cannot be looked at: {}", error.kind()));
            }
            Err(_) => match self.moves.find(file) {
                Some((path, now)) => (path.clone(), now, Some(text::from_path(&path))),
                None if is_private || is_foreign && !self.moves.has_folder(Path::new(&file.path)) => {
                    return Ruling { is_missing: true, ..elsewhere() };
                }
                None => return Ruling { is_missing: true, ..fault(OnDisk::Gone, "is gone".into()) },
            },
        };
        let slack = self.clocks.slack(&path, &now, is_foreign);
        let fault = file::fault(file, &path, &now, slack).or(file.doubt.map(|doubt| (OnDisk::Unknown, doubt.into())));
        let fault = fault.map(|(on_disk, detail)| match is_private && on_disk > OnDisk::Unknown {
            true => {
                (OnDisk::Unknown, format!("{detail}, but {} may have written another file of that name", file.host))
            }
            false => (on_disk, detail),
        });
        Ruling { fault, is_missing: false, found_at }
    }
}

/// A trace writes the bytes of a name that are not UTF-8 as escapes, which a name may also hold as they stand.
fn find(name: &str) -> std::io::Result<(PathBuf, Metadata)> {
    let at = |path: PathBuf| fs::metadata(&path).map(|metadata| (path, metadata));
    at(name.into()).or_else(|error| if name.contains("\\x") { at(unescaped(name)) } else { Err(error) })
}

fn unescaped(name: &str) -> PathBuf {
    use std::os::unix::ffi::OsStringExt;
    let mut parts = name.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"\\x", part.as_bytes()].concat()),
        }
    }
    std::ffi::OsString::from_vec(bytes).into()
}
