//! Follows one stream through its files, and keeps its passes over those that may be the application's checkpoints.

use std::collections::VecDeque;

use ckptrace_shared::event::{Direction, FileKind, Layer, Op, mapped};
use rustc_hash::FxHashMap;

use super::passes::{Cut, Pass, Passes, Rename, Sequel};
use super::rounds::OpenFile;
use super::settings::Settings;
use crate::read::{Call, Names, Time};
use crate::{dmtcp, paths};

/// A file may get a matching name only later, from another process. So many of the latest wait for that.
const MOST_WAITING: usize = 16_384;

#[derive(Default)]
pub struct PassTracker {
    found: Passes,
    /// The passes over files whose names do not match, and may yet.
    waiting: VecDeque<Pass>,
    other_renames: VecDeque<Rename>,
    /// When a folder last got a name under which its files match.
    last_folder_rename: Time,
    syncs: VecDeque<(Time, Time)>,
    forks: VecDeque<(Time, Time)>,
    /// The open files, by the keys of their paths.
    open: FxHashMap<u64, OpenFile>,
    descriptors: FxHashMap<u64, u64>,
    openings: u64,
    /// The start of the last write to a matching file, and whether its sequel is still to come.
    last_save: (Time, bool),
    /// The tick of that write or of its close. `None` once MPI is finalized, which a dying process does too.
    last_tick: Option<u64>,
}

impl PassTracker {
    /// `asked` is when the program asked for `call`.
    pub fn add(&mut self, call: &Call, asked: Time, names: &Names, settings: &Settings) {
        let event = &call.event;
        self.last_tick = self.last_tick.filter(|_| event.op != Op::MpiFinalize);
        match event.op {
            Op::Fsync | Op::Fdatasync | Op::SyncRange | Op::SyncAll => {
                wait(&mut self.syncs, (call.start(), call.end()))
            }
            Op::Mapped if event.aux & mapped::WRITABLE == 0 => return self.note_estimate(call, names),
            Op::Fork => wait(&mut self.forks, (call.start(), call.end())),
            _ => {}
        }
        let is_on_file =
            event.op.layer() != Layer::Mark && !matches!(event.op, Op::Exec | Op::Spawn) || event.op == Op::CpuTime;
        let Some(name) = names.get(event.file).filter(|_| is_on_file) else { return };
        let (key, succeeded) = (name.path_key, event.result >= 0);
        if name.is_pipe() {
            return self.note_sequel(call, key, event.aux == 1);
        }
        let matches = || settings.checkpoint_files.matches(name.path) && !dmtcp::may_be_image(name.path);
        let opens = event.op == Op::Open && succeeded;
        let empties = opens && event.size & (libc::O_TRUNC | libc::O_EXCL) as u64 != 0
            || event.op == Op::Truncate && event.size == 0;
        let moves_data = event.op.layer() == Layer::Posix && event.op.direction().is_some();
        if (opens || moves_data) && !self.open.contains_key(&key) {
            let (matches, appends) = (matches(), opens && event.size & libc::O_APPEND as u64 != 0);
            self.openings += 1;
            let opened = opens.then_some(call.start());
            let first = Pass { path: name.path.into(), opening: self.openings, opened, ..Pass::default() };
            let is_ignored = name.kind == FileKind::Device || appends && !matches;
            self.open.insert(key, OpenFile::new(first, matches, is_ignored));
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
            Op::Rename if succeeded || event.errno() == Some(libc::EXDEV as u64) => {
                let Some(to) = names.get(event.aux) else { return };
                let rename = Rename { time: call.start(), end: call.end(), from: name.path.into(), to: to.path.into() };
                return if succeeded { self.rename(rename, settings) } else { self.cross(rename) };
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
            let (mut ended, matches) =
                (Vec::from_iter((empties && succeeded).then(|| file.empty()).flatten()), file.matches);
            file.add(call, asked, settings.sample_room, &mut ended);
            ended.into_iter().for_each(|pass| self.keep(pass, matches));
        }
        if event.op == Op::Close {
            self.release(event.aux, call);
        }
    }

    /// A mapping can outlast its descriptor, so its pass may have ended.
    fn note_estimate(&mut self, mark: &Call, names: &Names) {
        let Some(name) = names.get(mark.event.file) else { return };
        let open = self.open.get_mut(&name.path_key).map(OpenFile::read_pass);
        let mut passes = open.into_iter().chain(self.found.reads.iter_mut().rev().take(MOST_WAITING));
        if let Some(pass) = passes.find(|pass| pass.mapped > 0 && pass.path == name.path) {
            pass.touched = Some(pass.touched.unwrap_or(0).saturating_add(mark.event.size));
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
            Some(file) if !file.is_written() => {}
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
        let (globs, since) = (&settings.checkpoint_files, self.last_folder_rename);
        if globs.matches(&rename.to) {
            self.take_up(&rename.from);
        } else if globs.matches_all_in(&rename.to) {
            let recent = self.waiting.iter().rev().take_while(|pass| pass.span.1 >= since).count();
            let is_inside = |pass: &Pass| paths::is_under(&pass.path, &rename.from);
            let (inside, others): (Vec<_>, Vec<_>) =
                self.waiting.drain(self.waiting.len() - recent..).partition(is_inside);
            self.waiting.extend(others);
            self.found.writes.extend(inside);
            self.last_folder_rename = rename.time;
        } else {
            return wait(&mut self.other_renames, rename);
        }
        self.found.renames.push(rename);
    }

    fn cross(&mut self, rename: Rename) {
        self.take_up(&rename.from);
        self.found.crossings.push(rename);
    }

    /// Keeps the last pass over `path` for good.
    fn take_up(&mut self, path: &str) {
        if let Some(place) = self.waiting.iter().rposition(|pass| pass.path == path) {
            self.found.writes.extend(self.waiting.remove(place));
        }
    }

    /// All passes, with those that are under way. Each list is in the order of time.
    pub fn so_far(&self) -> Passes {
        let mut all = self.found.clone();
        all.writes.extend(self.waiting.iter().cloned());
        (all.syncs, all.forks) = (self.syncs.clone().into(), self.forks.clone().into());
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
