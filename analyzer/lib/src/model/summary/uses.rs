//! Tells which use of a file each call of a stream belongs to, and keeps in memory only those that can go on.

use std::collections::VecDeque;

use ckptrace_shared::event::{Event, FileKind, Layer, NO_FILE, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::class::likely_class;
use super::dmtcp::Interest;
use super::file_use::{FileUse, NameChange, Packed};
use super::pattern::AccessPattern;
use super::settings::Settings;
use super::spill::FileRecord;
use super::usage::Usage;
use crate::model::report::FileClass;
use crate::read::{Call, Names, Time};

/// Uses and name changes that a stream may gather before the finished ones are spilled.
const FIRST_SWEEP: usize = 128;
/// Uses that may stay unpacked, besides those of open files.
const MOST_UNPACKED: usize = 1024;
/// A finished file's name is kept until this many more have finished. Its inode may be used again, and the tracer
/// does not repeat a name that it still remembers.
const NAMES_KEPT: usize = 8192;

#[derive(Default)]
pub struct Uses {
    /// In the order of their beginnings.
    files: Vec<FileUse>,
    /// For each of `files`.
    states: Vec<State>,
    /// The latest use of each key.
    places: FxHashMap<u64, usize>,
    last: (u64, usize),
    /// The key behind each descriptor that this process opened or copied.
    descriptors: FxHashMap<u64, u64>,
    unpacked: Vec<usize>,
    pack_at: usize,
    /// Their names are looked up late, since a name may follow its first use.
    name_changes: Vec<Call>,
    /// When this process last renamed or deleted each path, by the path's key.
    changed: FxHashMap<u64, Time>,
    kept_by_sweep: usize,
    finished_keys: VecDeque<u64>,
    has_forgotten: bool,
}

#[derive(Default)]
struct State {
    /// `None` until its name is known.
    interest: Option<Interest>,
    /// `None` for a pipe or a device.
    class: Option<FileClass>,
    /// In place of the packed one, while it is added to.
    usage: Option<Box<Usage>>,
}

impl Uses {
    /// The place of the use that `call` belongs to, if it uses a file. It holds until the next sweep.
    #[inline]
    pub fn follow(&mut self, call: &Call, names: &Names) -> Option<usize> {
        let event = &call.event;
        if (event.op.direction().is_none() && !self.note(call)) || event.file == NO_FILE {
            return None;
        }
        let opens = event.op == Op::Open && event.result >= 0;
        if self.last.0 != event.file || opens {
            let known = self.places.get(&event.file).copied();
            let known = known.filter(|&place| !opens || !self.is_outdated(place, names));
            self.last = (event.file, known.unwrap_or_else(|| self.begin(call)));
            self.files[self.last.1].opened |= opens;
        }
        if self.states[self.last.1].interest.is_none() {
            self.learn_name(self.last.1, names);
        }
        Some(self.last.1)
    }

    #[inline]
    pub fn at(&self, place: usize) -> (&FileUse, Option<Interest>) {
        (&self.files[place], self.states[place].interest)
    }

    /// As far as its name tells.
    #[inline]
    pub fn class(&self, place: usize) -> Option<FileClass> {
        self.states[place].class
    }

    /// DMTCP may have moved any file's position, or written to it, so the next request is no jump of the program's.
    pub fn interrupt(&mut self) {
        for &place in &self.unpacked {
            let data = self.states[place].usage.iter_mut().flat_map(|usage| &mut usage.data);
            data.flat_map(|data| &mut data.patterns).for_each(AccessPattern::interrupt);
        }
    }

    #[inline]
    pub fn count(&mut self, place: usize, call: &Call, settings: &Settings, is_judged: bool) {
        if self.states[place].usage.is_none() {
            self.unpack(place);
        }
        if let Some(usage) = &mut self.states[place].usage {
            usage.add(call, settings, self.files[place].is_pipe, is_judged);
        }
    }

    /// The path of the use at `place`, unless the process has renamed or deleted that.
    pub fn present_path(&self, place: usize, names: &Names) -> Option<&str> {
        self.files[place].path.as_deref().filter(|_| !self.is_outdated(place, names))
    }

    /// Takes a call that moves no data, and says whether it is a use of its file.
    fn note(&mut self, call: &Call) -> bool {
        let Event { op, file, result, aux, .. } = call.event;
        match op {
            Op::Exec | Op::Spawn | Op::Fork => return false,
            _ if op.layer() == Layer::Mark => return false,
            _ if result < 0 => {}
            Op::Open | Op::Dup => _ = self.descriptors.insert(result as u64, file),
            Op::Close => _ = self.descriptors.remove(&aux),
            Op::Rename | Op::Unlink => {
                self.name_changes.push(*call);
                self.changed.insert(file, effective(call));
                if op == Op::Rename {
                    self.changed.insert(aux, effective(call));
                }
            }
            _ => {}
        }
        true
    }

    /// Where keys hold no birth time, a file that is made under an old name can have the old key, and is another file.
    fn is_outdated(&self, place: usize, names: &Names) -> bool {
        if self.changed.is_empty() {
            return false;
        }
        let file = &self.files[place];
        match names.get(file.key) {
            Some(name) => self.changed.get(&name.path_key).is_some_and(|&time| time >= file.since),
            // The job joins the two again if they are one file.
            None => self.has_forgotten,
        }
    }

    fn begin(&mut self, call: &Call) -> usize {
        self.places.insert(call.event.file, self.files.len());
        self.files.push(FileUse { key: call.event.file, since: call.start(), ..FileUse::default() });
        self.states.push(State::default());
        self.files.len() - 1
    }

    #[cold]
    fn learn_name(&mut self, place: usize, names: &Names) {
        let file = &mut self.files[place];
        if let Some(name) = names.get(file.key) {
            let interest = *self.states[place].interest.get_or_insert_with(|| Interest::of(name));
            file.path.get_or_insert_with(|| name.path.clone());
            (file.is_pipe, file.is_device) = (interest == Interest::Pipe, name.kind == FileKind::Device);
            file.has_identity = file.key != name.path_key;
            self.states[place].class = (!file.is_pipe && !file.is_device).then(|| likely_class(&name.path));
        }
    }

    #[cold]
    fn unpack(&mut self, place: usize) {
        if self.unpacked.len() >= self.pack_at.max(MOST_UNPACKED) {
            let open: FxHashSet<_> = self.descriptors.values().collect();
            self.unpacked.retain(|&place| {
                let (file, state) = (&mut self.files[place], &mut self.states[place]);
                let stays =
                    open.contains(&file.key) || state.usage.as_ref().is_some_and(|usage| usage.has_long_lists());
                if !stays {
                    state.pack(file);
                }
                stays
            });
            self.pack_at = 2 * self.unpacked.len().max(open.len());
        }
        self.states[place].usage = Some(Box::new(std::mem::take(&mut self.files[place].usage).unpack()));
        self.unpacked.push(place);
    }

    #[inline]
    pub fn needs_sweep(&self) -> bool {
        self.files.len() + self.name_changes.len() >= 2 * self.kept_by_sweep + FIRST_SWEEP
    }

    /// Takes out the finished uses, and the changes whose names are known. A few are not worth it, and stay.
    #[cold]
    pub fn sweep(&mut self, names: &Names) -> Vec<FileRecord> {
        let finished = self.finished();
        let count = finished.iter().filter(|&&is_finished| is_finished).count();
        let mut records = Vec::new();
        if count + self.name_changes.len() >= FIRST_SWEEP / 2 {
            self.name_changes
                .retain(|call| name_change(call, names).map(|it| records.push(FileRecord::Change(it))).is_none());
            if count > 0 {
                self.take_out(&finished, names, &mut records);
            }
        }
        self.kept_by_sweep = self.files.len() + self.name_changes.len();
        records
    }

    /// For each use, whether its file is closed and a later file has taken its key or its path.
    fn finished(&self) -> Vec<bool> {
        let can_finish = |place: usize| {
            self.files[place].opened && self.states[place].interest.is_none_or(|interest| interest == Interest::None)
        };
        let has_lost_key = |place: usize| self.places.get(&self.files[place].key) != Some(&place);
        let any_lost = self.places.len() < self.files.len();
        let mut finished: Vec<_> =
            (0..self.files.len()).map(|at| any_lost && can_finish(at) && has_lost_key(at)).collect();

        let path = |place: usize| self.files[place].path.as_deref().filter(|_| self.files[place].has_identity);
        let hashed = |place: usize| Some((xxhash_rust::xxh3::xxh3_64(path(place)?.as_bytes()), place));
        let mut by_path: Vec<_> = (0..self.files.len()).filter_map(hashed).collect();
        by_path.sort_unstable();
        let open: FxHashSet<_> = self.descriptors.values().collect();
        for pair in by_path.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let place = pair[0].1;
            finished[place] |= can_finish(place) && !open.contains(&self.files[place].key);
        }
        finished
    }

    fn take_out(&mut self, finished: &[bool], names: &Names, records: &mut Vec<FileRecord>) {
        let mut kept = 0;
        self.unpacked.clear();
        self.places.clear();
        for (place, &is_finished) in finished.iter().enumerate() {
            if is_finished {
                self.learn_name(place, names);
                let mut file = std::mem::take(&mut self.files[place]);
                self.states[place].pack(&mut file);
                self.finished_keys.extend(file.has_identity.then_some(file.key));
                // It may have been the latest of its key, after one that has to stay.
                self.places.remove(&file.key);
                records.push(FileRecord::Use(file));
            } else {
                self.places.insert(self.files[place].key, kept);
                self.unpacked.extend(self.states[place].usage.is_some().then_some(kept));
                self.files.swap(kept, place);
                self.states.swap(kept, place);
                kept += 1;
            }
        }
        self.files.truncate(kept);
        self.states.truncate(kept);
        self.last = (NO_FILE, 0);

        // In bulk, so that a key which keeps coming back is seen to be among the recent ones.
        if self.finished_keys.len() >= 2 * NAMES_KEPT {
            let old: Vec<_> = self.finished_keys.drain(..self.finished_keys.len() - NAMES_KEPT).collect();
            let recent: FxHashSet<_> = self.finished_keys.iter().collect();
            let is_stale = |key: &u64| !recent.contains(key) && !self.places.contains_key(key);
            for key in old.into_iter().filter(is_stale) {
                names.forget(key);
                self.has_forgotten = true;
            }
        }
    }

    /// All that no sweep has taken.
    pub fn finish(mut self, names: &Names) -> (Vec<FileUse>, Vec<NameChange>) {
        for place in 0..self.files.len() {
            self.learn_name(place, names);
            self.states[place].pack(&mut self.files[place]);
        }
        self.files.shrink_to_fit();
        (self.files, self.name_changes.iter().filter_map(|call| name_change(call, names)).collect())
    }
}

impl State {
    fn pack(&mut self, file: &mut FileUse) {
        if let Some(usage) = self.usage.take() {
            file.usage = Packed::of(&usage);
        }
    }
}

/// The last moment within a rename or deletion. A call that starts as it ends finds the name changed.
fn effective(call: &Call) -> Time {
    (call.end() - 1).max(call.start())
}

fn name_change(call: &Call, names: &Names) -> Option<NameChange> {
    let path = |key: u64| names.get(key).map(|name| name.path.clone());
    let to = if call.event.op == Op::Rename { Some(path(call.event.aux)?) } else { None };
    Some(NameChange { time: effective(call), from: path(call.event.file)?, to, exchange: call.event.size == 1 })
}
