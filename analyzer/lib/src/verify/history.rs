//! What a trace knows of a job's files before and after one checkpoint.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use ckptrace_shared::event::{Direction, Layer, Op};
use rangemap::RangeSet;

use crate::model::{Checkpoint, Process, State, Trace, TraceEvent};
use crate::{dmtcp, text};

/// Nanoseconds from the start of the trace.
type Time = i64;

#[derive(Debug, Default)]
pub struct History {
    /// By DMTCP's name for the process.
    pub held: BTreeMap<String, Vec<Held>>,
    /// By the name that the job used.
    pub uses: BTreeMap<String, Use>,
    /// The files that were open at the checkpoint, with the time of their last change then.
    pub modified: BTreeMap<String, i64>,
    /// No event after the checkpoint is missing.
    pub is_whole: bool,
    pub is_running: bool,
}

/// A descriptor that a process had at the checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Held {
    pub number: i32,
    /// The kernel's, unless a filter hid it.
    pub name: Option<String>,
    /// In a regular file, the position and the length.
    pub extent: Option<(u64, u64)>,
    /// The process opened, read or wrote it.
    pub is_used: bool,
}

/// How the job came to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Approach {
    /// It needs the file to be there.
    Existing,
    /// It makes the file if need be, and keeps what is in it.
    Keeping,
    Appending,
    /// It needs the file not to be there.
    Exclusive,
    /// What the file held does not matter.
    Fresh,
    Removing,
    /// It found no such file.
    Missing,
}

#[derive(Clone, Debug, Default)]
pub struct Use {
    /// How often it was opened for what it held, before the checkpoint.
    pub readings: u32,
    pub was_written: bool,
    /// The job moved bytes to or from it, so it was no folder.
    pub was_file: bool,
    /// By a process on this host.
    pub was_used_here: bool,
    last_before: Option<(Time, Approach)>,
    first_after: Option<(Time, Approach)>,
    first_read: Option<Time>,
    /// That read found something.
    pub had_content: bool,
    first_change: Option<Time>,
    /// The rest is of the time after the checkpoint.
    pub written: RangeSet<u64>,
    /// Where the job itself cut it.
    pub lowest_cut: Option<u64>,
    /// The job unlinked it, moved it away or moved another file over it.
    pub is_replaced: bool,
    /// When the job or a restart of it last changed it, in nanoseconds since the Unix epoch.
    pub last_change: Option<i64>,
}

impl Use {
    pub fn was_removed(&self) -> bool {
        matches!(self.last_before, Some((_, Approach::Removing | Approach::Missing)))
    }

    pub fn next_approach(&self) -> Option<Approach> {
        self.first_after.map(|(_, approach)| approach)
    }

    /// After the checkpoint, and before anything changed it.
    pub fn is_read_next(&self) -> bool {
        self.first_read.is_some_and(|read| self.first_change.is_none_or(|change| read < change))
    }

    pub fn is_changed(&self) -> bool {
        self.first_change.is_some()
    }

    /// Whether the job changed any of the first `length` bytes after the checkpoint.
    pub fn changes_within(&self, length: u64) -> bool {
        length > 0 && (self.written.overlaps(&(0..length)) || self.lowest_cut.is_some_and(|cut| cut < length))
    }

    pub fn approach(&mut self, time: Time, is_after: bool, approach: Approach) {
        if is_after {
            self.first_after = self.first_after.into_iter().chain([(time, approach)]).min();
        } else {
            self.last_before = self.last_before.max(Some((time, approach)));
        }
    }

    pub fn read(&mut self, time: Time, found_bytes: bool) {
        if self.first_read.is_none_or(|first| time < first) {
            self.had_content = found_bytes;
        }
        self.first_read = self.first_read.into_iter().chain([time]).min();
    }

    pub fn change(&mut self, time: Time) {
        self.first_change = self.first_change.into_iter().chain([time]).min();
    }
}

impl History {
    /// `None` if the trace has no times. `processes` are DMTCP's names for those of `checkpoint`.
    pub fn of(trace: &Trace, checkpoint: &Checkpoint, processes: &BTreeSet<&str>) -> Result<Option<Self>> {
        let moment = checkpoint.images.iter().filter_map(|image| image.start_s).reduce(f64::min);
        let Some((moment, origin)) = moment.zip(trace.report().started_at) else { return Ok(None) };
        let is_ours = |it: &&Checkpoint| names(it).any(|(name, _)| processes.contains(name));
        let mut reader = Reader {
            history: Self { is_whole: true, ..Self::default() },
            moment: nanoseconds(moment),
            origin: nanoseconds(origin),
            host: nix::unistd::gethostname()?.to_string_lossy().into_owned(),
            ..Reader::default()
        };
        for each in trace.report().checkpoints.iter().filter(is_ours) {
            for (name, image) in names(each) {
                let name = (each.generation == checkpoint.generation).then(|| name.to_owned());
                let writers = reader.writers.entry((image.host.clone(), image.pid)).or_default();
                writers.extend(image.start_s.map(|start| (start, name)));
            }
        }
        trace.for_each_event(|process, event| {
            reader.take(process, event);
            Ok(())
        })?;
        reader.leave();
        Ok(Some(reader.history))
    }

    pub fn use_of(&self, path: &Path) -> Option<&Use> {
        self.uses.get(&text::from_path(path))
    }
}

fn names(checkpoint: &Checkpoint) -> impl Iterator<Item = (&str, &crate::model::Image)> {
    checkpoint.images.iter().filter_map(|image| Some((dmtcp::process_of_image(&image.path)?, image)))
}

fn nanoseconds(seconds: f64) -> i64 {
    (seconds * 1e9) as i64
}

/// A host and a process id.
type Place = (String, u32);

/// A trace may also hold the job's script, and other jobs. The job is the processes that wrote its images, those that
/// were restored from them, and the descendants of both.
#[derive(Default)]
struct Reader {
    history: History,
    moment: Time,
    /// Since the Unix epoch.
    origin: i64,
    /// This one.
    host: String,
    /// When each wrote an image, and under which name if it is of this checkpoint.
    writers: HashMap<Place, Vec<(f64, Option<String>)>>,
    /// Of the latest process with each id.
    is_member: HashMap<Place, bool>,
    /// DMTCP's stamps of the job's coordinators.
    stamps: BTreeSet<u64>,
    stream: Stream,
}

#[derive(Default)]
struct Stream {
    id: String,
    is_member: bool,
    is_here: bool,
    /// DMTCP's name for it, and when it began its image of this checkpoint.
    image: Option<(String, Time)>,
    /// DMTCP's thread, while it holds the application.
    paused_by: Option<u32>,
    held: Vec<Held>,
    modified: Vec<(String, i64)>,
    used: BTreeSet<String>,
}

impl Reader {
    fn enter(&mut self, process: &Process, first: &TraceEvent) {
        self.leave();
        let place = (process.host.clone(), process.pid);
        let is_alive = |time: f64| process.start_s <= Some(time) && process.end_s.is_none_or(|end| time <= end);
        let images: Vec<_> = self.writers.get(&place).into_iter().flatten().filter(|it| is_alive(it.0)).collect();
        let is_member = |pid| self.is_member.get(&(process.host.clone(), pid)) == Some(&true);
        let is_member = !images.is_empty()
            || match process.origin {
                "restart" => first.op == Op::Restart && self.stamps.contains(&first.aux),
                "exec" => is_member(process.pid) || is_member(process.parent),
                _ => is_member(process.parent),
            };
        let image = images.iter().find_map(|(start, name)| Some((name.clone()?, nanoseconds(*start))));
        self.is_member.insert(place, is_member);
        let is_here = process.host == self.host;
        self.stream = Stream { id: process.stream.clone(), is_member, is_here, image, ..Stream::default() };
        if is_member && process.end_s.is_none_or(|end| nanoseconds(end) >= self.moment) {
            self.history.is_running |= process.state == State::Running;
            self.history.is_whole &= process.lost_events == 0
                && matches!(process.state, State::Exited | State::Killed | State::Replaced | State::Running);
        }
    }

    fn leave(&mut self) {
        let Stream { image, mut held, modified, used, .. } = std::mem::take(&mut self.stream);
        if let Some((name, _)) = image.filter(|_| !held.is_empty()) {
            for held in &mut held {
                held.is_used = held.name.as_ref().is_some_and(|it| used.contains(it.trim_end_matches(" (deleted)")));
            }
            self.history.held.insert(name, held);
            self.history.modified.extend(modified);
        }
    }

    fn take(&mut self, process: &Process, event: &TraceEvent) {
        if process.stream != self.stream.id {
            self.enter(process, event);
        }
        let Some(time) = event.start_ns.filter(|_| self.stream.is_member) else { return };
        match event.original_path {
            _ if event.op.layer() == Layer::Mark => self.mark(event, time),
            Some(path) if !dmtcp::belongs_to_checkpoint(path) && !dmtcp::is_scratch(path) => {
                self.call(path, event, time)
            }
            _ => {}
        }
    }

    fn mark(&mut self, event: &TraceEvent, time: Time) {
        let stream = &mut self.stream;
        let is_before_image = stream.image.as_ref().is_some_and(|&(_, start)| time <= start);
        match event.op {
            Op::Suspended | Op::Restart => stream.paused_by = Some(event.thread),
            Op::Resume | Op::Running => stream.paused_by = None,
            Op::Precheckpoint => {
                stream.paused_by = Some(event.thread);
                self.stamps.insert(event.aux);
                if is_before_image {
                    (stream.held, stream.modified) = Default::default();
                }
            }
            Op::Held if is_before_image => {
                let (name, extent) = (event.original_path.map(String::from), event.offset.map(|at| (at, event.size)));
                stream.modified.extend(name.clone().filter(|_| extent.is_some()).map(|name| (name, event.aux as i64)));
                stream.held.push(Held { number: event.result as i32, name, extent, is_used: false });
            }
            _ => {}
        }
    }

    fn call(&mut self, path: &str, event: &TraceEvent, time: Time) {
        let (is_after, end) = (time > self.moment, self.origin + time + event.duration_ns.unwrap_or(0) as i64);
        let is_dmtcps = self.stream.paused_by == Some(event.thread);
        let is_use = event.op == Op::Open || event.op.direction().is_some();
        if is_use && !is_dmtcps && self.stream.image.is_some() && !self.stream.used.contains(path) {
            self.stream.used.insert(path.into());
        }
        let is_missing = event.op == Op::Open && event.result == -i64::from(libc::ENOENT);
        if event.op.layer() != Layer::Posix || !path.starts_with('/') || event.result < 0 && !is_missing {
            return;
        }
        if let Some(target) = event.target.filter(|_| !is_dmtcps) {
            let over = self.history.uses.entry(target.into()).or_default();
            over.approach(time, is_after, Approach::Fresh);
            over.note_change(time, is_after, end);
            over.is_replaced |= is_after;
            over.was_used_here |= self.stream.is_here;
        }
        if !self.history.uses.contains_key(path) {
            self.history.uses.insert(path.into(), Use::default());
        }
        let Some(file) = self.history.uses.get_mut(path) else { return };
        file.was_used_here |= self.stream.is_here;
        file.was_file |= event.op.direction().is_some() && event.moved > 0;
        match (event.op, event.op.direction()) {
            // A restart cuts files back, which is no change of the job's but moves their times.
            (Op::Truncate, _) if is_dmtcps && is_after => file.last_change = file.last_change.max(Some(end)),
            _ if is_dmtcps => {}
            (Op::Open, _) if is_missing => file.approach(time, is_after, Approach::Missing),
            (Op::Open, _) => file.note_open(time, is_after, end, event.size as i32),
            (Op::Unlink | Op::Rename, _) => {
                file.approach(time, is_after, Approach::Removing);
                file.note_change(time, is_after, end);
                file.is_replaced |= is_after;
            }
            (Op::Truncate, _) => file.note_cut(time, is_after, end, event.size),
            (Op::Map, _) if event.aux == 1 => file.note_write(time, is_after, end, event.offset, event.size),
            (Op::Allocate, _) => file.note_write(time, is_after, end, event.offset, event.size),
            (_, Some(Direction::Write)) => file.note_write(time, is_after, end, event.offset, event.moved),
            (Op::Map, _) if is_after => file.read(time, true),
            (_, Some(Direction::Read)) if is_after => file.read(time, event.moved > 0),
            _ => {}
        }
    }
}

impl Use {
    fn note_open(&mut self, time: Time, is_after: bool, end: i64, flags: i32) {
        let has = |flag| flags & flag == flag;
        let approach = match () {
            _ if has(libc::O_TMPFILE) => return,
            _ if has(libc::O_CREAT | libc::O_EXCL) => Approach::Exclusive,
            _ if has(libc::O_TRUNC) => Approach::Fresh,
            _ if has(libc::O_APPEND) => Approach::Appending,
            _ if has(libc::O_CREAT) => Approach::Keeping,
            _ => Approach::Existing,
        };
        self.approach(time, is_after, approach);
        self.readings += u32::from(!is_after && approach == Approach::Existing && !has(libc::O_WRONLY));
        if matches!(approach, Approach::Exclusive | Approach::Fresh) {
            self.note_cut(time, is_after, end, 0);
        } else if has(libc::O_CREAT) && is_after {
            self.last_change = self.last_change.max(Some(end));
        }
    }

    fn note_change(&mut self, time: Time, is_after: bool, end: i64) {
        self.was_written |= !is_after;
        if is_after {
            self.change(time);
            self.last_change = self.last_change.max(Some(end));
        }
    }

    fn note_cut(&mut self, time: Time, is_after: bool, end: i64, length: u64) {
        self.note_change(time, is_after, end);
        self.lowest_cut = self.lowest_cut.into_iter().chain(is_after.then_some(length)).min();
    }

    fn note_write(&mut self, time: Time, is_after: bool, end: i64, offset: Option<u64>, length: u64) {
        self.note_change(time, is_after, end);
        if let Some(range) = offset.map(|at| at..at.saturating_add(length)).filter(|it| is_after && !it.is_empty()) {
            self.written.insert(range);
        }
    }
}
