//! A bounded sample of what one stream wrote, read and renamed, from which its own checkpoints are recognised.
//!
//! It is kept for every stream, so it must be cheap. It need not be whole: the figures come from a second reading.

use std::hash::BuildHasher;

use ckptrace_shared::event::{Direction, NO_OFFSET, Op};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::file_use::NameChange;
use super::rounds::Rests;
use crate::paths;
use crate::read::{Call, Names, SharedPath, Time};

/// Kinds of name that a stream is known to have read. A restart comes early.
const MOST_READINGS: usize = 256;
/// However many kinds of name there are, each keeps so many of its latest entries.
const LEAST_QUOTA: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// In the order of their starts.
    pub writings: Vec<Writing>,
    /// The first file of each kind of name that was read or mapped, and when.
    pub readings: Vec<(SharedPath, Time)>,
    pub changes: Vec<NameChange>,
}

/// The writes to one file, up to its close or a rest.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    pub path: SharedPath,
    pub key: u64,
    pub span: (Time, Time),
    pub bytes: u64,
    /// The offsets that it reached.
    pub range: (u64, u64),
    pub is_synced: bool,
    /// The file has stayed open since the writing before.
    pub continues: bool,
}

/// Where the tracker keeps an open file. It holds until that is closed.
#[derive(Clone, Copy)]
pub struct Slot(usize);

#[derive(Default)]
pub struct SurveyTracker {
    found: Survey,
    /// How many writings, and how many changes, are kept.
    room: usize,
    slots: FxHashMap<u64, usize>,
    open: Vec<(Writing, Rests)>,
    kinds_read: FxHashSet<u64>,
    last_read: u64,
}

impl Survey {
    pub fn paths(&self) -> impl Iterator<Item = &SharedPath> {
        let (written, read) = (self.writings.iter().map(|it| &it.path), self.readings.iter().map(|it| &it.0));
        written.chain(read).chain(self.changes.iter().map(|it| it.to.as_ref().unwrap_or(&it.from)))
    }

    pub fn is_empty(&self) -> bool {
        self.writings.is_empty() && self.readings.is_empty() && self.changes.is_empty()
    }
}

impl SurveyTracker {
    pub fn new(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    /// Takes a POSIX call on a file of the user's, `asked` for at that time. For a write, returns where the next ones go.
    pub fn add(&mut self, call: &Call, asked: Time, names: &Names) -> Option<Slot> {
        let event = Some(&call.event).filter(|event| event.result >= 0)?;
        let path = |key| names.get(key).map(|name| name.path);
        match (event.op, event.op.direction()) {
            (_, Some(Direction::Write)) => return self.write(call, asked, event.moved(), names),
            (Op::Map, _) if event.aux == 1 => _ = self.write(call, asked, event.size, names),
            (Op::Map, _) | (_, Some(Direction::Read)) => self.read(call, path(event.file)?),
            (Op::Fsync | Op::Fdatasync, _) => {
                let (writing, _) = &mut self.open[*self.slots.get(&event.file)?];
                (writing.is_synced, writing.span.1) = (true, writing.span.1.max(call.end()));
            }
            (Op::Close, _) => {
                let place = self.slots.remove(&event.file)?;
                let (writing, _) = self.open.swap_remove(place);
                self.open.get(place).inspect(|(moved, _)| _ = self.slots.insert(moved.key, place));
                self.keep(writing);
            }
            (Op::Rename | Op::Unlink, _) => {
                let to = if event.op == Op::Rename { Some(path(event.aux)?.into()) } else { None };
                let from = path(event.file)?.into();
                self.found.changes.push(NameChange { time: call.start(), from, to, exchange: false });
                thin(&mut self.found.changes, self.room, |change| &change.from);
            }
            _ => {}
        }
        None
    }

    fn write(&mut self, call: &Call, asked: Time, bytes: u64, names: &Names) -> Option<Slot> {
        let key = call.event.file;
        if !self.slots.contains_key(&key) {
            let span = (asked, asked);
            let writing = Writing { path: names.get(key)?.path.into(), key, span, ..Writing::default() };
            self.slots.insert(key, self.open.len());
            self.open.push((writing, Rests::default()));
        }
        let slot = Slot(self.slots[&key]);
        self.add_writes(slot, (asked, call.end()), call.event.offset, bytes);
        Some(slot)
    }

    /// Takes writes that follow each other from `offset`, with no rest between them.
    #[inline(always)]
    pub fn add_writes(&mut self, Slot(place): Slot, (start, end): (Time, Time), offset: u64, bytes: u64) {
        let (writing, rests) = &mut self.open[place];
        if rests.is_one(start.saturating_sub(writing.span.1)) {
            self.rest(place, start);
        }
        let writing = &mut self.open[place].0;
        let low = if offset == NO_OFFSET { writing.range.1 } else { offset };
        let (least, most) = if writing.bytes == 0 { (low, low) } else { writing.range };
        writing.range = (least.min(low), most.max(low.saturating_add(bytes)));
        (writing.span.1, writing.bytes) = (writing.span.1.max(end), writing.bytes.saturating_add(bytes));
    }

    #[cold]
    fn rest(&mut self, place: usize, until: Time) {
        let writing = &mut self.open[place].0;
        let next = Writing { span: (until, until), bytes: 0, is_synced: false, continues: true, ..writing.clone() };
        let ended = std::mem::replace(writing, next);
        self.keep(ended);
    }

    fn keep(&mut self, writing: Writing) {
        self.found.writings.push(writing);
        thin(&mut self.found.writings, self.room, |writing| &writing.path);
    }

    fn read(&mut self, call: &Call, path: &str) {
        let is_new = std::mem::replace(&mut self.last_read, call.event.file) != call.event.file;
        if is_new && self.found.readings.len() < MOST_READINGS.min(self.room) && self.kinds_read.insert(kind_of(path)) {
            self.found.readings.push((path.into(), call.start()));
        }
    }

    /// With the writings that are under way.
    pub fn so_far(&self) -> Survey {
        let mut all = self.found.clone();
        all.writings.extend(self.open.iter().map(|(writing, _)| writing.clone()));
        all.writings.sort_by_key(|writing| (writing.span, writing.key));
        all.writings.shrink_to_fit();
        all
    }
}

/// The same for paths that differ only by their numbers.
fn kind_of(path: &str) -> u64 {
    FxBuildHasher.hash_one(paths::pattern(path))
}

/// Halves a `list` that has outgrown its `room`. A flood of one kind of name must not push out the other kinds, so each
/// keeps its latest entries, up to one quota for all.
fn thin<T>(list: &mut Vec<T>, room: usize, path: fn(&T) -> &str) {
    if list.len() <= room {
        return;
    }
    let mut counts: FxHashMap<u64, usize> = FxHashMap::default();
    let mut age = |item| *counts.entry(kind_of(path(item))).and_modify(|count| *count += 1).or_default();
    let mut ages: Vec<_> = list.iter().rev().map(|item| age(item).max(LEAST_QUOTA)).zip(0..).collect();
    ages.select_nth_unstable(room / 2);
    let mut is_kept = vec![false; list.len()];
    ages[..room / 2].iter().for_each(|&(_, from_end): &(_, usize)| is_kept[from_end] = true);
    list.retain(|_| is_kept.pop() == Some(true));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_kind_leaves_the_others() {
        let mut list = Vec::new();
        for step in 0..10_000 {
            list.push(if step < 5 { format!("/job/state.{step}") } else { format!("/job/frame.{step}") });
            thin(&mut list, 64, String::as_str);
        }
        assert!(list.len() <= 64 && list[..5].iter().all(|path| path.contains("state")), "{list:?}");
        assert_eq!(list.last().unwrap(), "/job/frame.9999");
    }
}
