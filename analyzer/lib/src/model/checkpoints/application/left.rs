//! What each of the application's saves left on disk, for the judge: it follows each file through all that the job did
//! to it afterwards.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::evidence::CLEANUP;
use super::joining::Together;
use super::names::Piece;
use super::renames::Renames;
use super::shares::{Finish, Share};
use crate::model::checkpoints::judge::{Saved, Written};
use crate::model::job::{Job, Member};
use crate::model::report::{OnDisk, State};
use crate::model::summary::{Cut, Pass};
use crate::paths;
use crate::read::Time;

/// A file is followed through no more changes, since each of thousands of saves may add to one file.
const MOST_STEPS: usize = 64;
/// A file that is cut to length this soon after its last write is being finished.
const TRIMMING: Time = 1_000_000_000;
const ADDED_TO: (OnDisk, &str) = (OnDisk::Unknown, "was added to by many later saves");
const UNFLUSHED: &str = "may not be readable: it was neither flushed nor closed";
const TOUCHED_UP: &str = "was written to again as its writer died";

#[derive(Clone, Copy)]
enum Change<'a> {
    Write(&'a Pass),
    /// The new length, and when the call ended on the aligned clock.
    Resize(u64, Time),
    Removal,
}

/// A path, with its host if every node has its own.
type Place<'a> = (&'a str, Option<usize>);

pub struct Aftermath<'a> {
    renames: &'a Renames<'a>,
    /// On the aligned clock, in the order of time.
    changes: FxHashMap<Place<'a>, Vec<(Time, Change<'a>, &'a Member)>>,
}

/// One file, as far as it has been followed. Times are on the aligned clock.
struct Course {
    saved: Saved,
    range: (u64, u64),
    written: Written,
    last_write: Time,
}

fn place<'a>(path: &'a str, member: &Member) -> Place<'a> {
    (path, paths::is_node_local(path).then_some(member.host))
}

impl<'a> Aftermath<'a> {
    pub fn of(job: &'a Job, renames: &'a Renames<'a>) -> Self {
        let mut changes: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (_, member) in job.processes() {
            let writes = member.passes().writes.iter().map(|pass| (&pass.path, pass.span.0, Change::Write(pass)));
            let cuts = member.passes().cuts.iter();
            let change =
                |cut: &Cut| cut.length.map_or(Change::Removal, |it| Change::Resize(it, member.aligned(cut.end)));
            let cuts = cuts.map(|cut| (&cut.path, cut.time, change(cut)));
            for (path, time, change) in writes.chain(cuts) {
                changes.entry(place(path, member)).or_default().push((member.aligned(time), change, member));
            }
        }
        changes.values_mut().for_each(|list| list.sort_by_key(|it| it.0));
        Self { renames, changes }
    }

    fn changes_of<'b>(&'b self, path: &'b str, member: &Member) -> &'b [(Time, Change<'b>, &'b Member)] {
        let changes: &'b FxHashMap<Place<'b>, Vec<_>> = &self.changes;
        changes.get(&place(path, member)).map_or(&[], Vec::as_slice)
    }

    /// Whether the file of `pass` was removed before `end`.
    pub fn removes(&self, member: &Member, pass: &Pass, end: Time) -> bool {
        let (changes, start) = (self.changes_of(&pass.path, member), member.aligned(pass.span.0));
        let later = changes[changes.partition_point(|it| it.0 <= start)..].iter().take(MOST_STEPS);
        later.take_while(|it| it.0 < end).any(|it| matches!(it.1, Change::Removal))
    }

    /// How long the file of `pass` was before it, as far as the job had written it.
    pub fn length_before(&self, member: &Member, pass: &Pass) -> u64 {
        let (changes, start) = (self.changes_of(&pass.path, member), member.aligned(pass.span.0));
        let earlier = changes[..changes.partition_point(|it| it.0 < start)].iter().rev().take(MOST_STEPS);
        let reaches = earlier.map_while(|it| match it.1 {
            Change::Write(earlier) => Some(earlier.range.map_or(0, |range| range.1)),
            _ => None,
        });
        reaches.fold(pass.base, u64::max)
    }

    /// Whether `later` writes over the largest file of `earlier` in place, so that for a while neither is whole.
    pub fn is_overwritten_by(&self, earlier: &Together, later: &Together) -> bool {
        let pieces = earlier.shares.iter().flat_map(|share| share.pieces.iter().map(move |piece| (share, piece)));
        let Some((share, largest)) = pieces.max_by_key(|(_, it)| (!is_alias(&it.path), it.pass.bytes())) else {
            return false;
        };
        let (member, (low, high)) = (share.member, largest.pass.range.unwrap_or((0, 1)));
        let moved_away = self.renames.next_on(member, &largest.path, share.end + 1).map_or(Time::MAX, |it| it.0);
        let is_over = |by: &Member, pass: &Pass| {
            let overlaps = pass.range.is_none_or(|it| it.0 < high && low < it.1) && pass.growth_past(high).is_none();
            *pass.path == *largest.path && (pass.is_fresh || overlaps) && by.aligned(pass.span.0) < moved_away
        };
        later.shares.iter().any(|share| share.pieces.iter().any(|piece| is_over(share.member, piece.pass)))
    }

    pub fn left_by(&self, together: &Together, is_under_way: bool) -> Vec<Saved> {
        let mut files: BTreeMap<Place, Vec<(&Share, &Piece)>> = BTreeMap::new();
        for share in &together.shares {
            share
                .pieces
                .iter()
                .for_each(|it| files.entry(place(&it.path, share.member)).or_default().push((share, it)));
        }
        let end = together.shares.iter().map(|share| share.end).max().unwrap_or(Time::MIN);
        let mut left: Vec<_> =
            files.into_values().filter_map(|writers| self.file(writers, end, is_under_way)).collect();
        // A second name for the newest save moves on to the next, which takes nothing from this one.
        let is_alias = |file: &Saved| file.known == Some(Saved::REPLACED) && is_alias(&file.name);
        let largest_alias = left.iter().filter(|file| is_alias(file)).map(|file| file.bytes).max();
        if largest_alias
            .is_some_and(|bytes| left.iter().any(|file| file.known.is_none() && file.bytes >= bytes / 10 * 9))
        {
            left.retain(|file| !is_alias(file));
        }
        left
    }

    /// `None` for a file that the save itself removed before its `end`.
    fn file(&self, mut writers: Vec<(&Share, &Piece)>, end: Time, is_under_way: bool) -> Option<Saved> {
        writers.sort_by_key(|(share, piece)| share.member.aligned(piece.pass.span.0));
        let &(share, last) = writers.last()?;
        let member = share.member;
        // A process that empties the file again leaves nothing of what it wrote before.
        let is_anew =
            |(by, piece): &(&Share, &Piece)| std::ptr::eq(*by, share) && piece.is_anew() && piece.pass.base == 0;
        let passes = writers[writers.iter().rposition(is_anew).unwrap_or(0)..].iter().map(|(_, piece)| piece.pass);
        let ranges = passes.map(|pass| pass.range.unwrap_or((0, pass.bytes())));
        let range = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let until = writers.iter().map(|(by, piece)| by.member.aligned(finished(piece.pass))).max()?;
        let is_out_of_date = |(_, piece): &(&Share, &Piece)| piece.pass.closed.is_none() && !piece.pass.has_header;
        let is_unflushed = !member.has_ended_well() && is_indexed(&last.path) && writers.iter().all(is_out_of_date);
        let saved = Saved {
            name: last.path.clone(),
            path: last.pass.path.to_string(),
            host: member.identity.host.to_string(),
            bytes: range.1,
            doubt: writers
                .iter()
                .find_map(|(by, _)| if let Finish::Doubtful(why) = by.finish { Some(why) } else { None })
                .or(is_unflushed.then_some(UNFLUSHED)),
            ..Saved::default()
        };
        let from = member.aligned(last.pass.span.0);
        let mut course = Course {
            saved,
            range,
            last_write: member.aligned(last.pass.transfer.end().unwrap_or(last.pass.span.0)),
            written: Written { from, until, named: until },
        };
        let is_kept = self.follow(&mut course, share, end);
        // The write in which a process is killed is not in its trace. In a file that it adds to, that spoils nothing.
        let adds = last.pass.closed.is_none() && last.pass.growth_past(last.pass.base).is_some();
        if adds && member.state == State::Killed && member.fate.lost > 0 {
            course.written.until = course.written.until.max(member.aligned(member.fate.end).saturating_add(CLEANUP));
        }
        let Course { mut saved, written: Written { from, until, named }, .. } = course;
        let [from, until, named] = [from, until, named.max(until)].map(|time| time.saturating_add(member.shift));
        saved.written = member.has_dates().then_some(Written { from, until, named });
        if let Some((by, _)) = writers.iter().find(|(by, piece)| by.leaves_unfinished(piece)) {
            saved.known = saved.known.or(Some(match by.member.state {
                _ if is_under_way => Saved::UNDER_WAY,
                State::Incomplete => Saved::OUT_OF_SIGHT,
                _ => Saved::UNFINISHED,
            }));
        }
        is_kept.then_some(saved)
    }

    /// Returns whether the file outlasted the `end` of its checkpoint.
    fn follow(&self, course: &mut Course, share: &Share, end: Time) -> bool {
        let (member, mut time) = (share.member, course.written.from);
        for _ in 0..MOST_STEPS {
            let path = &course.saved.path.clone();
            let changes = self.changes_of(path, member);
            let change = changes.get(changes.partition_point(|it| it.0 <= time));
            let departure = self.renames.next_on(member, path, time + 1);
            let arrival = self.renames.next_arrival_on(member, path, time + 1);
            let times = [change.map(|it| it.0), departure.as_ref().map(|it| it.0), arrival];
            let Some(next) = times.into_iter().flatten().min() else { return true };
            time = next;
            match (change.filter(|it| it.0 == time), departure.filter(|it| it.0 == time)) {
                (_, Some((_, to))) => (course.saved.path, course.written.named) = (to, time),
                (Some((_, Change::Removal, _)), _) if time < end => return false,
                (Some(&(_, change, by)), _) if course.outlasts(time, change, by, share) => {}
                _ => {
                    course.saved.known = Some(Saved::REPLACED);
                    return true;
                }
            }
        }
        course.saved.known = Some(ADDED_TO);
        true
    }
}

impl Course {
    /// Takes a `change` that `by` made at `time`, and says whether what `share` wrote is still there.
    fn outlasts(&mut self, time: Time, change: Change, by: &Member, share: &Share) -> bool {
        let (low, high) = self.range;
        let until = match change {
            // The disk tells whether somebody has put it back.
            Change::Removal => return true,
            // The save's own range takes in a cut between its writes, such as Fortran makes after the first record.
            Change::Resize(length, end) if length >= high || time < self.last_write => end,
            Change::Resize(length, end) if length > low && time.saturating_sub(self.written.until) < TRIMMING => {
                (self.saved.bytes, self.range.1) = (length, length);
                end
            }
            Change::Resize(..) => return false,
            Change::Write(pass) if share.patches.iter().any(|patch| std::ptr::eq(*patch, pass)) => {
                self.saved.doubt = self.saved.doubt.or((!by.has_ended_well()).then_some(TOUCHED_UP));
                by.aligned(finished(pass))
            }
            // A format that stays open touches up its header at the close, whichever save was the last.
            Change::Write(pass) if is_closing_patch(pass, by, high - low) => by.aligned(finished(pass)),
            // A format that is added to brings its header up to date.
            Change::Write(pass) if pass.growth_past(high).is_some() => {
                let has_gone_on = by.has_ended_well() || by.passes().last_other_write > pass.span.1;
                let is_last = by.passes().writes.last().is_some_and(|last| std::ptr::eq(last, pass));
                let is_cut_off = is_last && !has_gone_on && by.state != State::Running && pass.closed.is_none();
                let touches_it = pass.range.is_some_and(|range| range.0 < high);
                self.saved.doubt = self.saved.doubt.or((is_cut_off && touches_it).then_some(TOUCHED_UP));
                by.aligned(finished(pass))
            }
            Change::Write(pass) if pass.is_fresh || pass.range.is_none_or(|it| it.0 < high && low < it.1) => {
                return false;
            }
            Change::Write(pass) => by.aligned(finished(pass)),
        };
        self.written.until = self.written.until.max(until);
        true
    }
}

/// Such a file's data cannot be found until its header says where that is.
fn is_indexed(path: &str) -> bool {
    [".h5", ".hdf5", ".hdf", ".nc", ".nc4"].iter().any(|ending| path.ends_with(ending))
}

fn is_closing_patch(pass: &Pass, by: &Member, bytes: u64) -> bool {
    pass.opened.is_none() && !pass.is_fresh && pass.closed.is_some() && by.has_ended_well() && pass.bytes() < bytes / 64
}

fn is_alias(path: &str) -> bool {
    let first_word = paths::base(path).split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    ["last", "latest", "best", "current"].contains(&first_word)
}

fn finished(pass: &Pass) -> Time {
    pass.closed.unwrap_or(pass.span.1).max(pass.span.1)
}
