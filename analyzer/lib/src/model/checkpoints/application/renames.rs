//! All the renames of a job, by the names that they took and gave.

use rustc_hash::FxHashMap;

use crate::model::job::{Job, Member};
use crate::model::summary::Rename;
use crate::paths::{self, prefixes};
use crate::read::Time;

#[derive(Clone, Copy)]
pub struct Move<'a> {
    /// On the aligned clock.
    pub time: Time,
    pub rename: &'a Rename,
    pub by: &'a Member,
}

impl Move<'_> {
    /// What it makes of `path`, which is its source or lies in that.
    pub fn applied_to(&self, path: &str) -> String {
        format!("{}{}", self.rename.to, &path[self.rename.from.len()..])
    }
}

/// In the order of time.
type Moves<'a> = FxHashMap<&'a str, Vec<Move<'a>>>;

#[derive(Default)]
pub struct Renames<'a> {
    by_source: Moves<'a>,
    by_target: Moves<'a>,
}

impl<'a> Renames<'a> {
    /// `list` gives those of one process.
    pub fn of(job: &'a Job, list: fn(&Member) -> &[Rename]) -> Self {
        let mut all = Self::default();
        for (_, by) in job.processes() {
            for rename in list(by) {
                let entry = Move { time: by.aligned(rename.time), rename, by };
                all.by_source.entry(&rename.from).or_default().push(entry);
                all.by_target.entry(&rename.to).or_default().push(entry);
            }
        }
        all.by_source.values_mut().chain(all.by_target.values_mut()).for_each(|list| list.sort_by_key(|it| it.time));
        all
    }

    pub fn sources(&self) -> impl Iterator<Item = &'a str> {
        self.by_source.keys().copied()
    }

    /// The first rename of `path` or of a folder above it, from `time` on.
    pub fn next(&self, path: &str, time: Time) -> Option<Move<'a>> {
        let firsts = prefixes(path).filter_map(|above| from(self.by_source.get(above)?, time).first());
        firsts.min_by_key(|it| it.time).copied()
    }

    /// The last rename of `path` or of a folder above it, before `time`.
    pub fn last(&self, path: &str, time: Time) -> Option<Move<'a>> {
        prefixes(path).filter_map(|above| last_before(&self.by_source, above, time)).max_by_key(|it| it.time)
    }

    /// As [`Self::next`], of the renames that can have moved a file of `writer`'s: when, and to what.
    pub fn next_on(&self, writer: &Member, path: &str, time: Time) -> Option<(Time, String)> {
        first_on(&self.by_source, writer, path, time).map(|it| (it.time, it.applied_to(path)))
    }

    /// When another file first took the place of `writer`'s at `path`, from `time` on.
    pub fn next_arrival_on(&self, writer: &Member, path: &str, time: Time) -> Option<Time> {
        first_on(&self.by_target, writer, path, time).map(|it| it.time)
    }

    /// The rename by which a file last got the name `path` before `time`.
    pub fn arrival(&self, path: &str, time: Time) -> Option<Move<'a>> {
        last_before(&self.by_target, path, time)
    }
}

fn from<'a, 'b>(list: &'b [Move<'a>], time: Time) -> &'b [Move<'a>] {
    &list[list.partition_point(|it| it.time < time)..]
}

fn first_on<'a>(moves: &Moves<'a>, writer: &Member, path: &str, time: Time) -> Option<Move<'a>> {
    let firsts = prefixes(path).filter_map(|above| {
        let later = from(moves.get(above)?, time);
        // Such a folder may be shared all the same, so another node's rename counts if this node makes none.
        let own = paths::is_node_local(path).then(|| later.iter().find(|it| it.by.host == writer.host)).flatten();
        own.or(later.first())
    });
    firsts.min_by_key(|it| it.time).copied()
}

fn last_before<'a>(moves: &Moves<'a>, path: &str, time: Time) -> Option<Move<'a>> {
    let list = moves.get(path)?;
    list[..list.partition_point(|it| it.time < time)].last().copied()
}
