//! Finds on disk where a temporary file went whose rename passed no hook, and came after its close.
//!
//! A file's key holds its inode, so the entry of its folder that gives the same key is the same file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use ckptrace_shared::event::{birth, file_identity, file_key};
use ckptrace_shared::metadata::Source;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::summary::{Rename, Summary, Writing};
use crate::read::Time;
use crate::{file_times, paths, text};

/// A larger folder is not searched.
const MOST_ENTRIES: usize = 100_000;
/// A file is looked for among so many entries on either side of the time of its last write.
const NEIGHBOURS: usize = 256;

struct Entry {
    modified: Time,
    /// With its time of creation, and without.
    identities: [u64; 2],
    path: String,
}

pub fn add_unseen_renames(summaries: &mut [Box<Summary>]) {
    let changes = summaries.iter().flat_map(|summary| &summary.survey().changes);
    let explained: FxHashSet<_> =
        changes.filter(|it| paths::is_temporary(&it.from)).map(|it| paths::pattern(&it.from)).collect();
    let mut folders = FxHashMap::default();
    for summary in summaries.iter_mut().filter(|summary| summary.identity.source == Source::Preload) {
        let mut kinds: FxHashMap<_, Vec<&Writing>> = FxHashMap::default();
        for writing in summary.survey().writings.iter().filter(|writing| paths::is_temporary(&writing.path)) {
            kinds.entry(paths::pattern(&writing.path)).or_default().push(writing);
        }
        kinds.retain(|kind, _| !explained.contains(kind));
        let mut renames: Vec<_> = kinds.into_values().flat_map(|writings| of_kind(writings, &mut folders)).collect();
        renames.sort_by_key(|rename| rename.time);
        if !renames.is_empty() {
            summary.add_renames(renames);
        }
    }
}

/// If only the last of `writings` is found, each of the others was renamed over the one before.
fn of_kind(mut writings: Vec<&Writing>, folders: &mut FxHashMap<String, Vec<Entry>>) -> Vec<Rename> {
    writings.reverse();
    writings.dedup_by(|earlier, later| earlier.key == later.key && later.range.0 > 0);
    let mut find = |writing: &Writing| {
        let folder = paths::folder(&writing.path);
        let entries = folders.entry(folder.into()).or_insert_with(|| list(folder));
        let middle = entries.partition_point(|entry| entry.modified < writing.span.1);
        let near = &entries[middle.saturating_sub(NEIGHBOURS)..entries.len().min(middle + NEIGHBOURS)];
        let is_it =
            |entry: &&Entry| entry.identities.iter().any(|&it| file_key(writing.path.as_bytes(), it) == writing.key);
        near.iter().find(is_it).map(|entry| entry.path.clone())
    };
    let mut targets: Vec<_> = writings.iter().map(|writing| find(writing)).collect();
    let found: Vec<_> =
        (0..targets.len()).filter(|&it| targets[it].as_ref().is_some_and(|to| *to != *writings[it].path)).collect();
    if let [only @ (0 | 1)] = found[..] {
        let target = targets[only].clone();
        targets[only..].iter_mut().for_each(|earlier| *earlier = earlier.take().or(target.clone()));
    }
    let rename = |(writing, to): (&Writing, Option<String>)| {
        let (time, to) = (writing.span.1 + 1, to.filter(|to| *to != *writing.path)?);
        Some(Rename { time, end: time, from: writing.path.clone(), to: to.into() })
    };
    writings.into_iter().zip(targets).filter_map(rename).collect()
}

/// In the order of their last changes.
fn list(folder: &str) -> Vec<Entry> {
    let names: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_ENTRIES + 1).collect();
    let entry = |name: &fs::DirEntry| {
        let metadata = name.metadata().ok().filter(fs::Metadata::is_file)?;
        let created = metadata.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let births = [created.map_or(0, |time| birth(time.as_secs(), time.subsec_nanos())), 0];
        let identities = births.map(|birth| file_identity(metadata.ino(), birth));
        Some(Entry { modified: file_times::modified(&metadata), identities, path: text::from_path(&name.path()) })
    };
    let mut entries: Vec<_> = names.iter().filter(|_| names.len() <= MOST_ENTRIES).filter_map(entry).collect();
    entries.sort_by_key(|entry| entry.modified);
    entries
}
