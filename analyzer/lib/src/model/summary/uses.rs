//! Tells which use of a file each call of a stream belongs to, and keeps in memory only those that can go on.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use ckptrace_shared::event::{Event, FileKind, Layer, NO_FILE, Op};
use rustc_hash::{FxHashMap, FxHashSet};
use thin_vec::ThinVec;

use super::class::class_of;
use super::dmtcp::Interest;
use super::file_use::NameChange;
use super::name_table::NameTable;
use super::open_use::OpenUse;
use super::pattern::AccessPattern;
use super::spill::FileRecord;
use super::usage::Usage;
use super::use_list::UseList;
use crate::model::report::FileClass;
use crate::read::{Call, Names, Time};

/// Uses and name changes that a stream may gather before the finished ones are spilled.
const FIRST_SWEEP: usize = 128;
/// Uses that may stay unpacked, besides those of open files.
const MOST_UNPACKED: usize = 1024;
/// A finished file's name is kept until this many more have finished. Its inode may be used again, and the tracer
/// does not repeat a name that it still remembers.
const NAMES_KEPT: usize = 8192;
/// A long list of uses gives its room back in steps of this many, as they are packed.
const SHRINK_STEP: usize = 1 << 16;

#[derive(Default)]
pub struct Uses {
    /// The uses, in the order of their first calls.
    files: Vec<OpenUse>,
    /// The index of the latest use of each key, by the slot of its name. Names come in the order of their uses, so this
    /// is far quicker than a map. An entry counts only if that use has the key.
    by_slot: Vec<u32>,
    /// The same for the uses that began without a name.
    by_key: FxHashMap<u64, usize>,
    /// The key of the last call, and the index of its use.
    last: (u64, usize),
    /// The key behind each descriptor that this process opened or copied.
    descriptors: FxHashMap<u64, u64>,
    /// The indices of the uses that are unpacked.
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

impl Uses {
    /// The index of the use that `call` belongs to, if it uses a file. It holds until the next sweep.
    pub fn follow(&mut self, call: &Call, names: &Names) -> Option<usize> {
        let event = &call.event;
        if (event.op.direction().is_none() && !self.note(call)) || event.file == NO_FILE {
            return None;
        }
        let opens = event.op == Op::Open && event.result >= 0;
        if self.last.0 != event.file || opens {
            let index = match self.latest_of(event.file, names) {
                Some(known) if !opens || !self.is_outdated(known, names) => known,
                outdated => self.begin(call, outdated, names),
            };
            self.last = (event.file, index);
            self.files[index].opened |= opens;
        }
        learn_name(&mut self.files[self.last.1], names);
        Some(self.last.1)
    }

    #[inline]
    pub fn at(&self, index: usize) -> &OpenUse {
        &self.files[index]
    }

    /// DMTCP may have moved any file's position, or written to it, so the next request is no jump of the program's.
    pub fn interrupt(&mut self) {
        for &index in &self.unpacked {
            let data = self.files[index].unpacked().into_iter().flat_map(|usage| &mut usage.data);
            data.flat_map(|data| &mut data.patterns).for_each(AccessPattern::interrupt);
        }
    }

    /// The counters of the use at `index`, to add to.
    #[inline]
    pub fn usage(&mut self, index: usize) -> &mut Usage {
        if self.files[index].unpacked().is_none() {
            self.unpack(index);
        }
        self.files[index].unpacked().expect("it was just unpacked")
    }

    /// The path of the use at `index`, unless the process has renamed or deleted that.
    pub fn present_path<'a>(&self, index: usize, names: &'a Names) -> Option<&'a str> {
        self.files[index].path(names).filter(|_| !self.is_outdated(index, names))
    }

    /// Whether the process is seen to have renamed or deleted the file of `key` since it opened that.
    pub fn has_moved(&self, key: u64, names: &Names) -> bool {
        self.latest_of(key, names).is_none_or(|index| self.is_outdated(index, names))
    }

    /// The path of `path_key` has come to mean no file, or another.
    pub fn note_change(&mut self, path_key: u64, time: Time) {
        self.changed.insert(path_key, time);
    }

    fn latest_of(&self, key: u64, names: &Names) -> Option<usize> {
        let named = names.slot(key).and_then(|slot| self.by_slot.get(slot.index())).map(|&index| index as usize);
        let is_latest =
            |&index: &usize| self.files.get(index).is_some_and(|file| file.key == key && !file.is_superseded);
        named.filter(is_latest).or_else(|| self.by_key.get(&key).copied())
    }

    /// Appends `file`, and lets it be found unless a later use has taken its key.
    fn push(&mut self, file: OpenUse) {
        let index = self.files.len();
        match file.name {
            _ if file.is_superseded => {}
            None => _ = self.by_key.insert(file.key, index),
            Some(slot) => {
                self.by_slot.resize(self.by_slot.len().max(slot.index() + 1), u32::MAX);
                self.by_slot[slot.index()] = index as u32;
            }
        }
        self.files.push(file);
    }

    /// Takes a call that moves no data, and says whether it is a use of its file.
    fn note(&mut self, call: &Call) -> bool {
        let Event { op, file, result, aux, .. } = call.event;
        match op {
            Op::Exec | Op::Spawn | Op::Fork => return false,
            Op::Mapped | Op::Hdf5Property => {}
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
    fn is_outdated(&self, index: usize, names: &Names) -> bool {
        if self.changed.is_empty() {
            return false;
        }
        let file = &self.files[index];
        match names.get(file.key) {
            Some(name) => self.changed.get(&name.path_key).is_some_and(|&time| time >= file.since),
            // The job joins the two again if they are one file.
            None => self.has_forgotten,
        }
    }

    /// Begins a use for `call`, which takes the key from the `outdated` one.
    fn begin(&mut self, call: &Call, outdated: Option<usize>, names: &Names) -> usize {
        if let Some(index) = outdated {
            self.files[index].is_superseded = true;
            self.by_key.remove(&call.event.file);
        }
        let mut file = OpenUse::new(call.event.file, call.start());
        learn_name(&mut file, names);
        self.push(file);
        self.files.len() - 1
    }

    #[inline(never)]
    fn unpack(&mut self, index: usize) {
        if self.unpacked.len() >= self.pack_at.max(MOST_UNPACKED) {
            let (open, mut buffer): (FxHashSet<_>, _) = (self.descriptors.values().collect(), Vec::new());
            self.unpacked.retain(|&index| {
                let file = &mut self.files[index];
                let stays = open.contains(&file.key) || file.unpacked().is_some_and(|usage| usage.has_long_lists());
                if !stays {
                    file.pack(&mut buffer);
                }
                stays
            });
            self.pack_at = 2 * self.unpacked.len().max(open.len());
        }
        self.files[index].unpack();
        self.unpacked.push(index);
    }

    #[inline]
    pub fn needs_sweep(&self) -> bool {
        self.files.len() + self.name_changes.len() >= 2 * self.kept_by_sweep + FIRST_SWEEP
    }

    /// Hands the finished uses to `spill`, and the changes whose names are known. A few are not worth it, and stay.
    #[cold]
    pub fn sweep(&mut self, names: &Names, spill: impl FnOnce(Vec<FileRecord>)) {
        let finished = self.finished(names);
        let count = finished.iter().filter(|&&is_finished| is_finished).count();
        if count + self.name_changes.len() >= FIRST_SWEEP / 2 {
            let mut records = Vec::new();
            self.name_changes.retain(|call| {
                name_change(call, names).map(|change| records.push(FileRecord::Change(change))).is_none()
            });
            let taken = if count > 0 { self.take_out(&finished, names) } else { Vec::new() };
            records.extend(taken.iter().map(|file| FileRecord::Use(file.as_file_use(names))));
            spill(records);
            self.release_names(names);
        }
        self.kept_by_sweep = self.files.len() + self.name_changes.len();
    }

    /// For each use, whether its file is closed and a later file has taken its key or its path.
    fn finished(&self, names: &Names) -> Vec<bool> {
        let can_finish = |file: &OpenUse| file.opened && file.interest == Interest::None;
        let mut finished: Vec<_> = self.files.iter().map(|file| file.is_superseded && can_finish(file)).collect();

        let identified = self.files.iter().enumerate().filter(|(_, file)| file.has_identity);
        let mut by_path: Vec<_> =
            identified.filter_map(|(index, file)| Some((names.at(file.name?).path_key, index))).collect();
        by_path.sort_unstable();
        let open: FxHashSet<_> = self.descriptors.values().collect();
        for pair in by_path.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let file = &self.files[pair[0].1];
            finished[pair[0].1] |= can_finish(file) && !open.contains(&file.key);
        }
        finished
    }

    /// Returns the `finished` uses, packed.
    fn take_out(&mut self, finished: &[bool], names: &Names) -> Vec<OpenUse> {
        let (mut taken, mut buffer) = (Vec::new(), Vec::new());
        self.unpacked.clear();
        self.by_key.clear();
        for (mut file, &is_finished) in std::mem::take(&mut self.files).into_iter().zip(finished) {
            if is_finished {
                learn_name(&mut file, names);
                file.pack(&mut buffer);
                self.finished_keys.extend(file.has_identity.then_some(file.key));
                taken.push(file);
            } else {
                self.unpacked.extend(file.unpacked().is_some().then_some(self.files.len()));
                self.push(file);
            }
        }
        self.last = (NO_FILE, 0);
        taken
    }

    /// Names are released in bulk, so that a key which keeps coming back is seen to be among the recent ones.
    fn release_names(&mut self, names: &Names) {
        if self.finished_keys.len() < 2 * NAMES_KEPT {
            return;
        }
        let old: Vec<_> = self.finished_keys.drain(..self.finished_keys.len() - NAMES_KEPT).collect();
        let wanted: FxHashSet<_> = self.finished_keys.iter().chain(self.files.iter().map(|file| &file.key)).collect();
        for key in old.into_iter().filter(|key| !wanted.contains(key)) {
            names.release(key);
            self.has_forgotten = true;
        }
    }

    /// All that no sweep has taken. The paths of the uses go into `table`.
    pub fn finish(self, mut names: Names, table: &Mutex<NameTable>) -> (UseList, ThinVec<NameChange>) {
        let Self { mut files, name_changes, .. } = self;
        let changes = name_changes.iter().filter_map(|call| name_change(call, &names)).map(NameChange::owned);
        let (mut changes, mut buffer): (ThinVec<_>, _) = (changes.collect(), Vec::new());
        changes.shrink_to_fit();
        for file in &mut files {
            learn_name(file, &names);
            file.pack(&mut buffer);
        }
        names.drop_index();
        if !files.is_sorted_by_key(|file| file.since) {
            files.sort_by_key(|file| file.since);
        }
        files.reverse();
        let (mut list, mut table) = (UseList::default(), table.lock().unwrap_or_else(PoisonError::into_inner));
        if !files.is_empty() {
            table.begin_stream();
        }
        while let Some(file) = files.pop() {
            list.push(&file.as_file_use(&names), &mut table);
            if files.len() + SHRINK_STEP < files.capacity() {
                files.shrink_to_fit();
            }
        }
        list.shrink_to_fit();
        (list, changes)
    }
}

#[inline]
fn learn_name(file: &mut OpenUse, names: &Names) {
    if file.name.is_some() {
        return;
    }
    file.name = names.hold(file.key);
    let Some(name) = file.name.map(|slot| names.at(slot)) else { return };
    let class = class_of(name.path, false, false, u64::MAX, 0);
    file.interest = Interest::of(&name, class);
    (file.is_device, file.has_identity) = (name.kind == FileKind::Device, file.key != name.path_key);
    // A name that is no path, such as a socket's, is not the user's.
    let class = if name.path.starts_with('/') { class } else { FileClass::System };
    file.class = (!file.is_pipe() && !file.is_device).then_some(class);
}

/// The last moment within a rename or deletion. A call that starts as it ends finds the name changed.
fn effective(call: &Call) -> Time {
    (call.end() - 1).max(call.start())
}

fn name_change<'a>(call: &Call, names: &'a Names) -> Option<NameChange<&'a str>> {
    let path = |key: u64| names.get(key).map(|name| name.path);
    let to = if call.event.op == Op::Rename { Some(path(call.event.aux)?) } else { None };
    Some(NameChange { time: effective(call), from: path(call.event.file)?, to, exchange: call.event.size == 1 })
}
