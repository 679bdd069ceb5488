//! Gives each written pass the name that its file was committed under, if that matches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::renames::{Move, Renames};
use crate::checkpoint_files::CheckpointFiles;
use crate::model::job::{Job, Member};
use crate::model::summary::Pass;
use crate::paths::{self, prefixes};
use crate::read::Time;

/// A file is renamed in its folder, that in another, and that into place.
pub const MOST_HOPS: usize = 4;
/// So many passes after a rename may be of the checkpoint that it made room for.
const NEIGHBOURS: usize = 32;

pub struct Piece<'a> {
    pub pass: &'a Pass,
    pub path: String,
    /// The last of the renames that gave it `path`.
    pub commit: Option<Move<'a>>,
    /// It has a temporary name that it never lost. `path` is where such files went before, if that is known.
    pub is_stranded: bool,
    /// It is a copy of a file that could not be renamed to it: when that was opened, by this writer's clock, and its pass.
    pub staged: Option<(Time, &'a Pass)>,
}

impl Piece<'_> {
    /// Nothing of an earlier file with its name is left in it.
    pub fn is_anew(&self) -> bool {
        self.pass.is_fresh || self.commit.is_some() && paths::is_temporary(&self.pass.path)
    }
}

pub fn bytes_of(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.pass.bytes()).fold(0, u64::saturating_add)
}

pub struct Naming<'a> {
    globs: &'a CheckpointFiles,
    pub renames: Renames<'a>,
    crossings: Renames<'a>,
    /// The passes over each path, with their starts on the aligned clock, in the order of those.
    written: FxHashMap<&'a str, Vec<(Time, &'a Pass, &'a Member)>>,
    /// When each path was emptied for a pass.
    emptied: FxHashMap<&'a str, Vec<Time>>,
    /// The patterns of the temporary names that the job has renamed.
    drafts: FxHashSet<String>,
}

impl<'a> Naming<'a> {
    pub fn of(job: &'a Job, globs: &'a CheckpointFiles) -> Self {
        let renames = Renames::of(job, |member| &member.passes().renames);
        let crossings = Renames::of(job, |member| &member.passes().crossings);
        let drafts = renames.sources().filter(|source| paths::is_temporary(source)).map(paths::pattern).collect();
        let staged: FxHashSet<_> = crossings.sources().collect();
        let mut all = Self { globs, renames, crossings, drafts, written: <_>::default(), emptied: <_>::default() };
        for (_, member) in job.processes() {
            for pass in &member.passes().writes {
                let start = member.aligned(pass.span.0);
                if pass.is_fresh {
                    all.emptied.entry(&pass.path).or_default().push(start);
                }
                if staged.contains(&*pass.path) {
                    all.written.entry(&pass.path).or_default().push((start, pass, member));
                }
            }
        }
        all.emptied.values_mut().for_each(|times| times.sort_unstable());
        all.written.values_mut().for_each(|passes| passes.sort_by_key(|it| it.0));
        all
    }

    pub fn pieces_of(&self, member: &'a Member) -> Vec<Piece<'a>> {
        member.passes().writes.iter().filter_map(|pass| self.piece(member, pass)).collect()
    }

    fn piece(&self, member: &Member, pass: &'a Pass) -> Option<Piece<'a>> {
        let (start, end) = (member.aligned(pass.span.0), member.aligned(pass.span.1));
        let emptied = self.emptied.get(&*pass.path).map_or(&[][..], Vec::as_slice);
        let replaced = emptied.get(emptied.partition_point(|&time| time <= end)).copied().unwrap_or(Time::MAX);
        if self.crossings.next(&pass.path, start).is_some_and(|it| it.time < replaced && it.rename.from == pass.path) {
            return None;
        }
        // A file that is written anew in a temporary folder goes with that all the same.
        let stays =
            |it: &Move| it.time < replaced || it.rename.from != pass.path && paths::is_temporary(&it.rename.from);
        let first = self.renames.next(&pass.path, start).filter(stays);
        let is_stranded = first.is_none() && !self.globs.matches(&pass.path);
        // For a stranded file, the way of the last one that had its name.
        let first = if is_stranded { self.renames.last(&pass.path, start) } else { first };
        let (mut path, mut commit, mut next) = (pass.path.to_string(), None, first);
        for _ in 0..MOST_HOPS {
            let Some(hop) = next else { break };
            let target = hop.applied_to(&path);
            let is_taken = !self.globs.matches(&path) || self.globs.matches(&target) && is_commit(&hop, &path, end);
            if !is_taken {
                break;
            }
            (next, path, commit) = (self.renames.next(&target, hop.time + 1), target, Some(hop));
        }
        self.globs.matches(&path).then(|| Piece {
            pass,
            commit: commit.filter(|_| !is_stranded),
            is_stranded: is_stranded || self.is_draft(&path),
            staged: self.staged(member, pass),
            path,
        })
    }

    fn is_draft(&self, path: &str) -> bool {
        let is_one = |above: &str| paths::is_temporary(above) && self.drafts.contains(&paths::pattern(above));
        !self.drafts.is_empty() && prefixes(path).any(is_one)
    }

    fn staged(&self, member: &Member, copy: &Pass) -> Option<(Time, &'a Pass)> {
        let start = member.aligned(copy.span.0);
        let crossing = self.crossings.arrival(&copy.path, start).filter(|it| std::ptr::eq(it.by, member))?;
        let passes = self.written.get(&*crossing.rename.from)?;
        let &(_, pass, by) = passes[..passes.partition_point(|it| it.0 < crossing.time)].last()?;
        let emptied = self.emptied.get(&*copy.path).map_or(&[][..], Vec::as_slice);
        let is_its_copy = emptied.get(emptied.partition_point(|&time| time < crossing.time)) == Some(&start);
        is_its_copy.then(|| (by.aligned(pass.opened.unwrap_or(pass.span.0)).saturating_add(member.shift), pass))
    }
}

/// A rename between two matching names puts a new file in place, or else moves an old one out of the next one's way.
fn is_commit(&Move { time, rename, by }: &Move, path: &str, written: Time) -> bool {
    if paths::is_temporary(&rename.from) && !paths::is_temporary(&rename.to) {
        return true;
    }
    let writes = &by.passes().writes;
    let place = writes.partition_point(|pass| by.aligned(pass.span.0) < time);
    let shape = paths::shape(path);
    let next = writes[place..].iter().take(NEIGHBOURS).find(|next| paths::shape(&next.path) == shape);
    let until_next = next.map_or(Time::MAX, |next| by.aligned(next.span.0).saturating_sub(time));
    // The name of an earlier save may be freed just after the next has been written beside it.
    let is_superseded = place > 0
        && writes[..place].iter().rev().take(NEIGHBOURS).any(|other| {
            by.aligned(other.span.0) > written.saturating_add(time.saturating_sub(written) / 2)
                && *rename.from == *path
                && paths::is_temporary(&other.path)
        });
    by.aligned(by.identity.start) < written && time.saturating_sub(written) < until_next && !is_superseded
}
