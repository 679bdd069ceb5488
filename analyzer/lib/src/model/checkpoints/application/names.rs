//! Gives each written pass the name that its file was committed under, if that matches.

use rustc_hash::FxHashMap;

use crate::checkpoint_files::CheckpointFiles;
use crate::model::job::{Job, Member};
use crate::model::summary::{Pass, Rename};
use crate::paths::{self, prefixes};
use crate::read::Time;

/// A file is renamed into its folder, and that into place.
const MOST_HOPS: usize = 3;
/// So many passes after a rename may be of the checkpoint that it made room for.
const NEIGHBOURS: usize = 32;

pub struct Piece<'a> {
    pub pass: &'a Pass,
    pub path: String,
    /// It has a temporary name that it never lost. `path` is where such files went before.
    pub is_stranded: bool,
}

/// On the aligned clock, in the order of time.
type Moves<'a> = FxHashMap<&'a str, Vec<(Time, &'a Rename, &'a Member)>>;

pub struct Renames<'a> {
    globs: &'a CheckpointFiles,
    by_source: Moves<'a>,
    by_target: Moves<'a>,
    /// When each path was emptied for a pass.
    emptied: FxHashMap<&'a str, Vec<Time>>,
}

impl<'a> Renames<'a> {
    pub fn of(job: &'a Job, globs: &'a CheckpointFiles) -> Self {
        let (by_source, by_target, emptied) = Default::default();
        let mut all = Self { globs, by_source, by_target, emptied };
        for (_, member) in job.processes() {
            for rename in &member.passes().renames {
                let entry = (member.aligned(rename.time), rename, member);
                all.by_source.entry(&rename.from).or_default().push(entry);
                all.by_target.entry(&rename.to).or_default().push(entry);
            }
            for pass in member.passes().writes.iter().filter(|pass| pass.is_fresh) {
                all.emptied.entry(&pass.path).or_default().push(member.aligned(pass.span.0));
            }
        }
        all.by_source.values_mut().chain(all.by_target.values_mut()).for_each(|list| list.sort_by_key(|it| it.0));
        all.emptied.values_mut().for_each(|times| times.sort_unstable());
        all
    }

    pub fn pieces_of(&self, member: &'a Member) -> Vec<Piece<'a>> {
        member.passes().writes.iter().filter_map(|pass| self.piece(member, pass)).collect()
    }

    fn piece(&self, member: &Member, pass: &'a Pass) -> Option<Piece<'a>> {
        let (start, end) = (member.aligned(pass.span.0), member.aligned(pass.span.1));
        let emptied = self.emptied.get(&*pass.path).map_or(&[][..], Vec::as_slice);
        let replaced = emptied.get(emptied.partition_point(|&time| time <= end)).copied().unwrap_or(Time::MAX);
        let first = self.next(&pass.path, start).filter(|&(time, ..)| time < replaced);
        if self.globs.matches(&pass.path) {
            let commit =
                first.filter(|(time, path, by)| self.globs.matches(path) && is_commit(by, &pass.path, *time, end));
            return Some(Piece { pass, path: commit.map_or(pass.path.to_string(), |it| it.1), is_stranded: false });
        }
        let is_stranded = first.is_none();
        // For a stranded file, the way of the last one that had its name.
        let last =
            || prefixes(&pass.path).filter_map(|above| Some(last_before(&self.by_source, above, start)?.0)).max();
        let first = first.or_else(|| self.next(&pass.path, last()?));
        let hops = std::iter::successors(first, |(time, path, _)| self.next(path, time + 1)).take(MOST_HOPS);
        hops.map(|(_, path, _)| path).find(|path| self.globs.matches(path)).map(|path| Piece {
            pass,
            path,
            is_stranded,
        })
    }

    /// The first rename of `path` or of a folder above it, from `time` on: when, to what, and by whom.
    fn next(&self, path: &str, time: Time) -> Option<(Time, String, &'a Member)> {
        let renames = prefixes(path).filter_map(|above| {
            let list = self.by_source.get(above)?;
            Some((list.get(list.partition_point(|it| it.0 < time))?, above.len()))
        });
        let (&(time, rename, by), end) = renames.min_by_key(|(entry, _)| entry.0)?;
        Some((time, format!("{}{}", rename.to, &path[end..]), by))
    }

    /// As [`Self::next`], of the renames that can have moved a file of `writer`'s.
    pub fn next_on(&self, writer: &Member, path: &str, time: Time) -> Option<(Time, String)> {
        let (time, rename, end) = first_on(&self.by_source, writer, path, time)?;
        Some((time, format!("{}{}", rename.to, &path[end..])))
    }

    /// When another file first took the place of `writer`'s at `path`, from `time` on.
    pub fn next_arrival_on(&self, writer: &Member, path: &str, time: Time) -> Option<Time> {
        first_on(&self.by_target, writer, path, time).map(|(time, ..)| time)
    }

    /// When a file last got the name `path` before `time`, and the name that it had until then.
    pub fn arrival(&self, path: &str, time: Time) -> Option<(Time, &'a str)> {
        last_before(&self.by_target, path, time).map(|(time, rename)| (time, rename.from.as_str()))
    }
}

/// A rename between two matching names puts a new file in place, or else moves an old one out of the next one's way.
fn is_commit(renamer: &Member, path: &str, time: Time, written: Time) -> bool {
    let writes = &renamer.passes().writes;
    let place = writes.partition_point(|pass| renamer.aligned(pass.span.0) < time);
    let shape = paths::shape(path);
    let next = writes[place..].iter().take(NEIGHBOURS).find(|next| paths::shape(&next.path) == shape);
    let until_next = next.map_or(Time::MAX, |next| renamer.aligned(next.span.0).saturating_sub(time));
    renamer.aligned(renamer.identity.start) < written && time.saturating_sub(written) < until_next
}

/// With the length of the part of `path` that the rename names.
fn first_on<'a>(moves: &Moves<'a>, writer: &Member, path: &str, time: Time) -> Option<(Time, &'a Rename, usize)> {
    let firsts = prefixes(path).filter_map(|above| {
        let list = moves.get(above)?;
        let later = &list[list.partition_point(|it| it.0 < time)..];
        // Such a folder may be shared all the same, so another node's rename counts if this node makes none.
        let own = paths::is_node_local(path).then(|| later.iter().find(|it| it.2.host == writer.host)).flatten();
        own.or(later.first()).map(|&(time, rename, _)| (time, rename, above.len()))
    });
    firsts.min_by_key(|it| it.0)
}

fn last_before<'a>(moves: &Moves<'a>, path: &str, time: Time) -> Option<(Time, &'a Rename)> {
    let list = moves.get(path)?;
    list[..list.partition_point(|it| it.0 < time)].last().map(|&(time, rename, _)| (time, rename))
}
