//! Follows one stream through the files that may be the application's own checkpoints.
//!
//! A pass is one go over a file: from its open to its close, or one round of writes to a file that stays open.

use std::collections::VecDeque;
use std::ops::Range;

use ckptrace_shared::event::{Direction, FileKind, Layer, NO_OFFSET, Op};
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::settings::Settings;
use super::tally::{Sampler, Transfer};
use crate::dmtcp;
use crate::read::{Call, Names, SharedPath, Time};

/// A file may get a matching name only later, from another process. So many of the latest wait for that.
const MOST_WAITING: usize = 16_384;
/// What a file format writes when the file is made, long before any data.
const PREAMBLE_BYTES: u64 = 4096;

#[derive(Clone, Debug, Default)]
pub struct Passes {
    pub writes: Vec<Pass>,
    pub reads: Vec<Pass>,
    pub renames: Vec<Rename>,
    /// The start of the last write to a file that does not match, such as a log.
    pub last_other_write: Time,
    pub last_stderr_write: Time,
    pub cuts: Vec<Cut>,
    /// In the order of time.
    pub sequels: Vec<Sequel>,
}

impl Passes {
    pub fn is_empty(&self) -> bool {
        let Self { writes, reads, renames, last_other_write, last_stderr_write, cuts, sequels } = self;
        [writes.len(), reads.len(), renames.len(), cuts.len(), sequels.len()] == [0; 5]
            && [*last_other_write, *last_stderr_write] == [0; 2]
    }
}

/// A call that set the length of a matching file, or removed it. No write need follow.
#[derive(Clone, Debug)]
pub struct Cut {
    pub time: Time,
    /// A cut may wait for the file's pages to be written, and dates the file only then.
    pub end: Time,
    pub path: SharedPath,
    /// `None` for a removal.
    pub length: Option<u64>,
}

/// The first write to anything else, after a write to a matching file or its close.
#[derive(Clone, Debug)]
pub struct Sequel {
    pub time: Time,
    /// The start of the last write to a matching file.
    pub follows: Time,
    /// The key of its path.
    pub file: u64,
    pub bytes: u64,
    pub is_stderr: bool,
    /// The process came through an MPI call in between, so it is still in step with the others.
    pub has_met: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Pass {
    pub path: SharedPath,
    /// Passes between one open and its close share this number.
    pub opening: u64,
    /// The start of the open, for its first pass, and the end of the close, for its last.
    pub opened: Option<Time>,
    pub closed: Option<Time>,
    /// The file was emptied for it.
    pub is_fresh: bool,
    pub transfer: Transfer,
    /// The time that its requests, the program's own calls around them, and its syncs cover.
    pub span: (Time, Time),
    /// The start of the first write that follows the preamble.
    pub bulk_start: Option<Time>,
    /// The offsets that it reached.
    pub range: Option<(u64, u64)>,
    /// No write followed the last sync.
    pub is_synced: bool,
    pub sync_busy: u64,
    /// Nanoseconds in opens, closes and the like.
    pub other_busy: u64,
    /// The errno of a write, sync or close that failed.
    pub error: Option<u64>,
    pub samples: Sampler,
}

#[derive(Clone, Debug)]
pub struct Rename {
    pub time: Time,
    pub from: SharedPath,
    pub to: SharedPath,
}

#[derive(Default)]
pub struct PassTracker {
    found: Passes,
    /// The passes over files whose names do not match, and may yet.
    waiting: VecDeque<Pass>,
    other_renames: VecDeque<Rename>,
    /// The open files, by the keys of their paths.
    open: FxHashMap<u64, OpenFile>,
    descriptors: FxHashMap<u64, u64>,
    openings: u64,
    /// The start of the last write to a matching file, and whether its sequel is still to come.
    last_save: (Time, bool),
    /// The tick of that write or of its close. `None` once MPI is finalized, which a dying process does too.
    last_tick: Option<u64>,
}

struct OpenFile {
    matches: bool,
    /// It cannot be a checkpoint: a device, or a log by its flags.
    is_ignored: bool,
    descriptors: u32,
    write: Round,
    /// Writes over what `write` has written, and the idle time before them. They may begin the next pass.
    again: Option<(Round, Time)>,
    read: Pass,
}

#[derive(Default)]
struct Round {
    pass: Pass,
    covered: RangeSet<u64>,
    covered_bytes: u64,
}

impl PassTracker {
    pub fn add(&mut self, call: &Call, names: &Names, settings: &Settings) {
        let event = &call.event;
        self.last_tick = self.last_tick.filter(|_| event.op != Op::MpiFinalize);
        let Some(name) = names.get(event.file) else { return };
        let (key, succeeded) = (name.path_key, event.result >= 0);
        if name.is_pipe() {
            return self.note_sequel(call, key, event.aux == 1);
        }
        let matches = || settings.checkpoint_files.matches(name.path) && !dmtcp::may_be_image(name.path);
        let opens = event.op == Op::Open && succeeded;
        let empties = opens && event.size & libc::O_TRUNC as u64 != 0 || event.op == Op::Truncate && event.size == 0;
        let moves_data = event.op.layer() == Layer::Posix && event.op.direction().is_some();
        if (opens || moves_data) && !self.open.contains_key(&key) {
            let (matches, appends) = (matches(), opens && event.size & libc::O_APPEND as u64 != 0);
            self.openings += 1;
            let opened = opens.then_some(call.start());
            let read = Pass { path: name.path.into(), opening: self.openings, opened, ..Pass::default() };
            let write = Round { pass: read.clone(), ..Round::default() };
            let is_ignored = name.kind == FileKind::Device || appends && !matches;
            self.open.insert(key, OpenFile { matches, is_ignored, descriptors: 0, write, again: None, read });
            if !opens {
                self.hold(event.aux, key, call);
            }
        }
        if event.op.direction() == Some(Direction::Write) && self.open.get(&key).is_some_and(|file| !file.matches) {
            self.found.last_other_write = call.start();
        }
        self.note_sequel(call, key, name.kind != FileKind::Device || event.aux == 1);
        if succeeded && (empties || matches!(event.op, Op::Truncate | Op::Unlink)) && matches() {
            let length = (event.op != Op::Unlink).then_some(if empties { 0 } else { event.size });
            self.found.cuts.push(Cut { time: call.start(), end: call.end(), path: name.path.into(), length });
        }
        match event.op {
            Op::Open | Op::Dup if succeeded => self.hold(event.result as u64, key, call),
            Op::Rename if succeeded => {
                let Some(to) = names.get(event.aux) else { return };
                self.rename(Rename { time: call.start(), from: name.path.into(), to: to.path.into() }, settings);
            }
            // The call of MPI's ends after the one that it made.
            Op::MpiClose => {
                for list in [&mut self.found.writes, &mut self.found.reads] {
                    let last =
                        list.last_mut().filter(|last| last.path == name.path && last.closed >= Some(call.start()));
                    last.into_iter().for_each(|last| last.closed = Some(call.end()));
                }
            }
            _ => {}
        }
        if let Some(file) = self.open.get_mut(&key).filter(|file| !file.is_ignored) {
            let ended = if empties && succeeded { file.empty() } else { None };
            let (ended, matches) = (ended.or(file.add(call, settings.sample_room)), file.matches);
            ended.into_iter().for_each(|pass| self.keep(pass, matches));
        }
        if event.op == Op::Close {
            self.release(event.aux, call);
        }
    }

    /// `is_output`: the file is no pipe or device that MPI itself may write to.
    fn note_sequel(&mut self, call: &Call, key: u64, is_output: bool) {
        let (event, time, tick) = (&call.event, call.start(), call.context.tick);
        let writes = event.op.direction() == Some(Direction::Write);
        if !writes && event.op != Op::Close {
            return;
        }
        match self.open.get(&key).filter(|file| file.matches) {
            Some(_) if writes => (self.last_save, self.last_tick) = ((time, true), Some(tick)),
            Some(file) if file.write.pass.is_empty() => {}
            Some(_) => (self.last_save.1, self.last_tick) = (true, self.last_tick.and(Some(tick))),
            None if writes => {
                let is_stderr = event.op.layer() == Layer::Posix && event.aux == 2;
                if is_stderr {
                    self.found.last_stderr_write = time;
                }
                let has_met = is_output && !is_stderr && self.last_tick.is_some_and(|saved| tick > saved);
                let (follows, bytes) = (self.last_save.0, event.moved());
                let sequel = Sequel { time, follows, file: key, bytes, is_stderr, has_met };
                self.found.sequels.extend(std::mem::take(&mut self.last_save.1).then_some(sequel));
            }
            None => {}
        }
    }

    fn hold(&mut self, descriptor: u64, key: u64, call: &Call) {
        let is_followed = self.open.get_mut(&key).map(|file| file.descriptors += 1).is_some();
        // `dup2` closes what was there.
        self.release(descriptor, call);
        self.descriptors.extend(is_followed.then_some((descriptor, key)));
    }

    fn release(&mut self, descriptor: u64, call: &Call) {
        let Some(key) = self.descriptors.remove(&descriptor) else { return };
        let Some(file) = self.open.get_mut(&key) else { return };
        file.descriptors -= 1;
        if file.descriptors == 0 {
            let (mut writes, read) = file.passes();
            let (closed, matches) = (Some(call.end()), file.matches);
            self.open.remove(&key);
            writes.last_mut().into_iter().for_each(|last| last.closed = closed);
            writes.into_iter().for_each(|pass| self.keep(pass, matches));
            self.found.reads.extend(read.map(|read| Pass { closed, ..read }));
        }
    }

    fn keep(&mut self, pass: Pass, matches: bool) {
        if matches { self.found.writes.push(pass) } else { wait(&mut self.waiting, pass) }
    }

    fn rename(&mut self, rename: Rename, settings: &Settings) {
        if !settings.checkpoint_files.matches(&rename.to) {
            return wait(&mut self.other_renames, rename);
        }
        if let Some(place) = self.waiting.iter().rposition(|pass| pass.path == rename.from) {
            self.found.writes.extend(self.waiting.remove(place));
        }
        self.found.renames.push(rename);
    }

    /// All passes, with those that are under way. Each list is in the order of time.
    pub fn so_far(&self) -> Passes {
        let mut all = self.found.clone();
        all.writes.extend(self.waiting.iter().cloned());
        all.renames.extend(self.other_renames.iter().cloned());
        for (writes, read) in self.open.values().map(OpenFile::passes) {
            all.writes.extend(writes);
            all.reads.extend(read);
        }
        [&mut all.writes, &mut all.reads]
            .into_iter()
            .for_each(|list| list.sort_by_key(|pass| (pass.span, pass.opening)));
        all
    }
}

fn wait<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == MOST_WAITING {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl OpenFile {
    /// Returns a pass that this call shows to have ended.
    fn add(&mut self, call: &Call, sample_room: usize) -> Option<Pass> {
        let event = &call.event;
        let is_posix = event.op.layer() == Layer::Posix;
        let latest = &mut self.again.as_mut().map_or(&mut self.write, |(round, _)| round).pass;
        match (event.op, event.op.direction()) {
            (Op::Fsync | Op::Fdatasync | Op::Close, _) | (_, Some(Direction::Write))
                if is_posix && event.result < 0 =>
            {
                let is_retried = |errno: &u64| [libc::EINTR, libc::EAGAIN].contains(&(*errno as i32));
                latest.error = latest.error.or(event.errno().filter(|errno| !is_retried(errno)));
            }
            _ if event.result < 0 => {}
            (_, Some(Direction::Write)) if is_posix => return self.write(call, sample_room),
            (_, Some(Direction::Read)) if is_posix && self.matches => self.read.add(call, sample_room),
            (_, Some(Direction::Write)) | (Op::MpiSync, _) => latest.surround(call),
            (_, Some(Direction::Read)) => self.read.surround(call),
            (Op::Fsync | Op::Fdatasync, _) if !latest.is_empty() && !latest.is_synced => {
                latest.sync_busy = latest.sync_busy.saturating_add(event.duration);
                (latest.is_synced, latest.span.1) = (true, latest.span.1.max(call.end()));
            }
            (Op::MpiOpen, _) if latest.is_empty() => {
                (latest.opened, self.read.opened) = (Some(call.start()), Some(call.start()))
            }
            (Op::Truncate, _) if event.size > 0 => {
                latest.range = latest.range.map(|(low, _)| (low.min(event.size), event.size))
            }
            _ => {}
        }
        if matches!(event.op, Op::Open | Op::Close | Op::Truncate | Op::Allocate) {
            latest.other_busy = latest.other_busy.saturating_add(event.duration);
        }
        None
    }

    /// A new pass has begun once half of the last one is written over. It began after the longest idle time since the
    /// last write to a new place.
    fn write(&mut self, call: &Call, sample_room: usize) -> Option<Pass> {
        let (offset, moved) = (call.event.offset, call.event.moved());
        let range = (self.matches && offset != NO_OFFSET && moved > 0).then(|| offset..offset.saturating_add(moved));
        let old_bytes = range.as_ref().map_or(0, |range| moved - self.write.new_bytes(range));
        let is_again = old_bytes > moved.min(self.write.covered_bytes) / 2;
        let idle = call.start().saturating_sub(self.again.as_ref().map_or(&self.write, |(round, _)| round).pass.span.1);
        if let Some((again, _)) = self.again.take_if(|(_, longest)| !is_again || idle > *longest) {
            self.write.pass.append(&again.pass);
        }
        if !is_again {
            self.write.add(call, range, sample_room);
            return None;
        }
        let (again, _) = self.again.get_or_insert_with(|| (self.write.next(), idle));
        again.add(call, range, sample_room);
        let (next, _) = self.again.take_if(|(again, _)| again.covered_bytes > self.write.covered_bytes / 2)?;
        Some(std::mem::replace(&mut self.write, next).pass)
    }

    fn empty(&mut self) -> Option<Pass> {
        self.again.take().into_iter().for_each(|(again, _)| self.write.pass.append(&again.pass));
        let next = (!self.write.pass.is_empty()).then(|| self.write.next());
        let ended = next.map(|next| std::mem::replace(&mut self.write, next).pass);
        self.write.pass.is_fresh = true;
        ended
    }

    fn passes(&self) -> (Vec<Pass>, Option<Pass>) {
        let rounds = [&self.write].into_iter().chain(self.again.as_ref().map(|(round, _)| round));
        let writes = rounds.filter(|round| !round.pass.is_empty()).map(|round| round.pass.clone());
        (writes.collect(), (self.read.transfer.tally.bytes > 0).then(|| self.read.clone()))
    }
}

impl Round {
    fn next(&self) -> Self {
        Self {
            pass: Pass { path: self.pass.path.clone(), opening: self.pass.opening, ..Pass::default() },
            ..Self::default()
        }
    }

    fn new_bytes(&self, range: &Range<u64>) -> u64 {
        self.covered.gaps(range).map(|gap| gap.end - gap.start).sum()
    }

    fn add(&mut self, call: &Call, range: Option<Range<u64>>, sample_room: usize) {
        if let Some(range) = range {
            self.covered_bytes += self.new_bytes(&range);
            self.covered.insert(range);
        }
        self.pass.add(call, sample_room);
    }
}

impl Pass {
    fn is_empty(&self) -> bool {
        self.transfer.tally.ops == 0
    }

    pub fn bytes(&self) -> u64 {
        self.transfer.tally.bytes
    }

    fn add(&mut self, call: &Call, sample_room: usize) {
        let (start, offset) = (call.start(), Some(call.event.offset).filter(|&offset| offset != NO_OFFSET));
        if self.is_empty() {
            self.span = (start, start);
        } else if self.bytes() <= PREAMBLE_BYTES
            && start.saturating_sub(self.span.1) > self.span.1.saturating_sub(self.span.0)
        {
            self.bulk_start = Some(start);
        }
        (self.span.1, self.is_synced) = (self.span.1.max(call.end()), false);
        self.reach(offset.map(|offset| (offset, offset.saturating_add(call.event.moved()))));
        self.samples.add(sample_room, call, offset, call.event.op.direction() == Some(Direction::Write));
        self.transfer.add(call);
    }

    fn reach(&mut self, range: Option<(u64, u64)>) {
        self.range = [self.range, range].into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    /// Takes a call of stdio or MPI-IO, if the last request was made inside it.
    fn surround(&mut self, call: &Call) {
        if !self.is_empty() && call.start() <= self.span.1 {
            self.span = (self.span.0.min(call.start()), self.span.1.max(call.end()));
        }
    }

    pub fn append(&mut self, later: &Self) {
        self.transfer.append(&later.transfer);
        self.reach(later.range);
        (self.span.1, self.closed, self.is_synced) = (self.span.1.max(later.span.1), later.closed, later.is_synced);
        self.sync_busy = self.sync_busy.saturating_add(later.sync_busy);
        self.other_busy = self.other_busy.saturating_add(later.other_busy);
        self.error = self.error.or(later.error);
    }
}
