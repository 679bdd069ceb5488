//! Finds the logs that other jobs append to as well. To cut such a log back would cut their lines off.
//!
//! The evidence is bytes that the job's writes cannot account for, or a change after the job's end.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ckptrace_shared::event::{Direction, Layer, Op};
use ckptrace_shared::journal::{Entry, Kind, WHOLE, flag};

use super::disk::found;
use super::journal::Journal;
use super::ledger::Ledger;
use crate::file_times::{Clocks, ROUNDING, SECOND, modified};
use crate::model::{BlindSpotKind, Options, Report, State, Trace, TraceEvent};
use crate::read::Time;
use crate::text;

/// In a journal that an undo has begun on, and so given files new times.
const BEGUN: &str = "begun";

/// A file that has only grown, as far as the journals tell, and what the trace has of it.
struct Log {
    path: PathBuf,
    items: Vec<usize>,
    /// When the first of the journals began.
    length: u64,
    now: Metadata,
    appends: bool,
    /// The latest open in the trace can write at any offset.
    may_seek: bool,
    /// The job's writes past `length` since then, and those below it at any time.
    new: Writes,
    old: Writes,
    /// The new ones up to the moment until which the trace is whole.
    certain: Writes,
}

#[derive(Default)]
struct Writes {
    bytes: u64,
    largest: u64,
    start: Option<u64>,
    end: u64,
    /// The job also changed the file's length or its identity in another way.
    is_muddled: bool,
    /// It may have left holes.
    has_sought: bool,
}

impl Writes {
    fn add(&mut self, offset: u64, bytes: u64) {
        self.bytes += bytes;
        self.largest = self.largest.max(bytes);
        self.start = self.start.into_iter().chain([offset]).min();
        self.end = self.end.max(offset + bytes);
    }
}

/// How far the trace can be trusted. Times are nanoseconds since the Unix epoch.
struct Witness {
    origin: Time,
    /// A little before the first of the journals began.
    begin: Time,
    /// `None` if every process has its end in the trace.
    whole_until: Option<Time>,
    lost_since: u64,
    lost_ever: u64,
    sees_all_writes: bool,
}

/// Drops the records of the shared logs among the files of `journals`, and returns those.
pub fn drop_records(ledger: &mut Ledger, journals: &[Journal], trace: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(first) = journals.first() else { return Ok(Vec::new()) };
    let mut logs = grown(ledger, journals, first.number);
    let begin = found(&first.folder.join(WHOLE)).map_or(0, |marker| modified(&marker) - ROUNDING);
    // Without a trace there is no evidence, and what is cut is still kept.
    let witness = if logs.is_empty() { None } else { read_trace(trace, begin, &mut logs).ok() };
    let mut shared = Vec::new();
    if let Some(witness) = witness {
        let has_own_times = journals.iter().all(|journal| !journal.folder.join(BEGUN).exists());
        let end = last_entry(trace).filter(|_| has_own_times && witness.whole_until.is_none());
        let mut clocks = Clocks::default();
        for log in logs.into_values() {
            let is_late = end.is_some_and(|end| modified(&log.now) > end + clocks.slack(&log.path, &log.now, false));
            if log.appends && is_late || witness.finds_others_bytes(&log) {
                log.items.into_iter().rev().try_for_each(|at| ledger.drop_item(at))?;
                shared.push(log.path);
            }
        }
    }
    // On a full disk the undo should still do what needs no room.
    _ = File::create(first.folder.join(BEGUN));
    Ok(shared)
}

/// By the trace's spelling of their paths.
fn grown(ledger: &Ledger, journals: &[Journal], since: u64) -> BTreeMap<String, Log> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    ledger.left(since).into_iter().for_each(|at| by_path.entry(&ledger.record(at).path).or_default().push(at));
    let steps = ledger.left(since).into_iter().map(|at| ledger.record(at));
    let steps = steps.filter(|record| matches!(record.kind, Kind::FolderMoved | Kind::FolderExchanged));
    let moved: HashSet<&Path> = steps.flat_map(|record| [&*record.path, &*record.other]).collect();
    let log = |(path, items): (&PathBuf, Vec<usize>)| {
        let (first, now) = (ledger.record(items[0]), found(path).filter(Metadata::is_file)?);
        let is_aliased = |journal: &Journal| found(&journal.entry(Entry::Aliased, now.ino())).is_some();
        // The trace has some of its writes under another name.
        if now.nlink() > 1 || path.ancestors().any(|it| moved.contains(it)) || journals.iter().any(is_aliased) {
            return None;
        }
        let has_only_grown = |&at: &usize| match ledger.record(at) {
            record if record.kind == Kind::Absent => record.has(flag::APPENDS) || !record.has(flag::READS),
            record => {
                let is_overwritten = found(&ledger.entry(at, Entry::Copy)).is_some();
                record.kind == Kind::File && record.has(flag::APPENDS) && record.inode == now.ino() && !is_overwritten
            }
        };
        let (length, appends) = (first.length, items.iter().any(|&at| ledger.record(at).has(flag::APPENDS)));
        let [new, old, certain] = Default::default();
        (now.len() > length && items.iter().all(has_only_grown)).then(|| {
            (
                text::from_path(path),
                Log { path: path.clone(), items, length, now, appends, may_seek: false, new, old, certain },
            )
        })
    };
    by_path.into_iter().filter_map(log).collect()
}

/// Whoever writes a process's end into the trace does so after that process has made its last change.
fn last_entry(trace: &Path) -> Option<Time> {
    fs::read_dir(trace).ok()?.filter_map(|entry| Some(modified(&entry.ok()?.metadata().ok()?))).max()
}

fn read_trace(folder: &Path, begin: Time, logs: &mut BTreeMap<String, Log>) -> anyhow::Result<Witness> {
    let trace = Trace::open(&[folder], &Options::default())?;
    let witness = Witness::of(trace.report(), begin);
    trace.for_each_event(|_, event| {
        if event.op.layer() == Layer::Posix && event.result >= 0 {
            for path in [event.original_path, event.target].into_iter().flatten() {
                logs.get_mut(path).into_iter().for_each(|log| witness.take(log, event));
            }
        }
        Ok(())
    })?;
    Ok(witness)
}

impl Witness {
    fn of(report: &Report, begin: Time) -> Self {
        let nanoseconds = |seconds: f64| (seconds * SECOND as f64) as Time;
        let origin = report.started_at.map_or(0, nanoseconds);
        let hides_writes = |kind| kind != BlindSpotKind::MappedFile;
        let mut witness = Self {
            origin,
            begin,
            whole_until: None,
            lost_since: 0,
            lost_ever: report.lost_events,
            sees_all_writes: !report.blind_spots.iter().any(|spot| hides_writes(spot.kind)),
        };
        for process in report.processes.iter() {
            // A process that lived at a checkpoint or a restart wrote out its events then.
            let last = origin + process.end_s.or(process.whole_until_s).or(process.start_s).map_or(0, nanoseconds);
            if last >= begin || process.state == State::Running {
                witness.lost_since += process.lost_events;
                if matches!(process.state, State::Incomplete | State::Running) {
                    witness.whole_until = witness.whole_until.into_iter().chain([last]).min();
                }
            }
        }
        witness
    }

    fn take(&self, log: &mut Log, event: &TraceEvent) {
        let time = self.origin + event.start_ns.unwrap_or(0);
        let is_since = time >= self.begin;
        match (event.op, event.op.direction(), event.offset) {
            (Op::Open, ..) => {
                let flags = event.size as i32;
                log.may_seek = flags & libc::O_APPEND == 0 && flags & libc::O_ACCMODE != libc::O_RDONLY;
                log.appends |= is_since && flags & libc::O_APPEND != 0;
            }
            (Op::Seek, _, Some(1..)) if log.may_seek => {
                log.old.is_muddled = true;
                log.new.has_sought |= is_since;
            }
            (Op::Write | Op::Writev | Op::CopyWrite, _, Some(offset)) => {
                if offset < log.length {
                    log.old.add(offset, event.moved);
                }
                if is_since && offset + event.moved > log.length {
                    log.new.add(offset, event.moved);
                    if self.whole_until.is_none_or(|until| time + event.duration_ns.unwrap_or(0) as Time <= until) {
                        log.certain.add(offset, event.moved);
                    }
                }
            }
            (Op::Map, ..) if event.aux != 1 => {}
            (Op::Truncate | Op::Allocate | Op::Map | Op::Rename | Op::Unlink, ..) | (_, Some(Direction::Write), _) => {
                log.old.is_muddled = true;
                log.new.is_muddled |= is_since;
            }
            _ => {}
        }
    }

    fn finds_others_bytes(&self, log: &Log) -> bool {
        let Log { length, new, old, certain, .. } = log;
        let largest = new.largest.max(old.largest);
        // A lost event may have been a write. In a log, that is about as long as the others.
        let exceeds = |span: u64, bytes: u64, lost: u64| match lost {
            0 => span > bytes,
            _ => log.appends && largest > 0 && span > bytes.saturating_add(lost.saturating_mul(2 * largest)),
        };
        let end = if self.whole_until.is_none() { log.now.len() } else { certain.end };
        // Where the job may have left holes, only what lies past its last write counts.
        let explained = if log.appends && !new.has_sought { new.bytes } else { new.bytes.max(new.end) };
        let since = (log.appends || new.bytes > 0) && exceeds(end.saturating_sub(*length), explained, self.lost_since);
        // If the last events are lost with a node, the log's past may still tell.
        let before = old.start.is_some_and(|start| exceeds(length - start, old.bytes, self.lost_ever));
        self.sees_all_writes && !new.is_muddled && (since || before && !old.is_muddled && self.whole_until.is_some())
    }
}
