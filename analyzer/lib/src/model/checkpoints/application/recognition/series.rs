//! Sorts the files that a job wrote into series: those whose names, or whose folders' names, differ only by numbers.

use std::collections::BTreeMap;

use ckptrace_shared::metadata::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use super::words::{self, Name};
use crate::model::checkpoints::application::names::MOST_HOPS;
use crate::model::summary::{Summary, Writing};
use crate::paths::{self, prefixes};
use crate::read::Time;

/// A rename that puts a file in place follows its last write within this time, unless the file's name is temporary.
const SOON: Time = 2_000_000_000;

/// The next writing of a path is looked for among so many.
const NEIGHBOURS: usize = 32;

/// A writing, under the name that its file was committed with.
#[derive(Clone)]
pub struct Written<'a> {
    pub writing: Writing,
    pub by: &'a Summary,
    pub path: String,
    /// The length of the part of `path` that the last rename gave it; 0 if there was none.
    pub renamed: usize,
    pub is_removed: bool,
    /// The length of the part of `path` that stands for one save: a folder, or all of it.
    pub unit: usize,
}

impl<'a> Written<'a> {
    pub fn unit(&self) -> &str {
        &self.path[..self.unit]
    }

    /// The same for the processes that take each other's place, from save to save or from run to run.
    pub fn part(&self) -> (&'a str, Option<u32>) {
        (&self.by.identity.program, self.by.identity.claimed_rank)
    }
}

/// In the order of time. There is at least one.
pub struct Series<'a>(pub Vec<Written<'a>>);

impl<'a> Series<'a> {
    pub fn example(&self) -> &str {
        self.0[0].unit()
    }

    /// A process that opens one file after another takes its time over each, so a rest in one of them ends no save.
    fn join_slow_files(&mut self) {
        let mut joined: Vec<Written> = Vec::new();
        let mut open = FxHashMap::default();
        for written in &self.0 {
            let file = (written.by.identity.stream, written.writing.key);
            let Some(&place) = open.get(&file).filter(|_| written.writing.continues) else {
                open.insert(file, joined.len());
                joined.push(written.clone());
                continue;
            };
            let (all, more) = (&mut joined[place].writing, &written.writing);
            all.range = (all.range.0.min(more.range.0), all.range.1.max(more.range.1));
            (all.span.1, all.bytes, all.is_synced) =
                (more.span.1, all.bytes.saturating_add(more.bytes), more.is_synced);
        }
        let mut ends = FxHashMap::default();
        let follows_another = |it: &Written<'a>| {
            let end: &mut Time = ends.entry((it.part(), paths::pattern(&it.path))).or_insert(Time::MAX);
            let is_of_one_run = it.by.identity.start < *end || it.by.identity.origin == Origin::Fork;
            std::mem::replace(end, it.writing.span.1) < it.writing.span.0 && is_of_one_run
        };
        if joined.iter().any(follows_another) {
            self.0 = joined;
        }
    }

    pub fn is_of_folders(&self) -> bool {
        self.0[0].unit < self.0[0].path.len()
    }
}

/// The renames and removals of each path, in the order of time.
type Changes<'a> = FxHashMap<&'a str, Vec<(Time, Option<&'a str>)>>;

/// By their [`key`]s.
pub fn all<'a>(summaries: &[&'a Summary]) -> BTreeMap<String, Series<'a>> {
    let mut changes = Changes::default();
    for change in summaries.iter().flat_map(|summary| &summary.survey().changes) {
        changes.entry(&change.from).or_default().push((change.time, change.to.as_deref()));
    }
    changes.values_mut().for_each(|list| list.sort_unstable());
    let writings = summaries.iter().flat_map(|&by| by.survey().writings.iter().map(move |writing| (by, writing)));
    let mut all: Vec<_> = writings.map(|(by, writing)| committed(by, writing, &changes)).collect();
    let drafts: FxHashSet<_> =
        changes.keys().filter(|it| paths::is_temporary(it)).map(|it| paths::pattern(it)).collect();
    let is_draft = |above: &str| paths::is_temporary(above) && drafts.contains(&paths::pattern(above));
    all.retain(|it| !paths::is_temporary(&it.path) && !prefixes(&it.path).any(is_draft));
    all.sort_by_key(|written| written.writing.span);
    let folders = folders_of_saves(&all);
    let mut series: BTreeMap<String, Series> = BTreeMap::new();
    for mut written in all {
        let is_unit = |folder: &&str| {
            folder.len() == written.renamed
                || words::is_one_file(folder)
                || is_numbered(folder) && folders.contains(&key(folder))
        };
        written.unit = prefixes(&written.path).skip(1).find(is_unit).map_or(written.path.len(), str::len);
        series.entry(key(written.unit())).or_insert(Series(Vec::new())).0.push(written);
    }
    series.values_mut().for_each(Series::join_slow_files);
    series
}

/// What the units of one series have in common. A name that is only a time, such as `0.25` or `1`, is one number.
pub fn key(unit: &str) -> String {
    if is_bare_number(unit) { paths::pattern(paths::folder(unit)) + "/0" } else { paths::pattern(unit) }
}

pub fn is_bare_number(path: &str) -> bool {
    is_numbered(path) && paths::base(path).parse::<f64>().is_ok()
}

pub fn is_numbered(path: &str) -> bool {
    paths::base(path).contains(|c: char| c.is_ascii_digit())
}

fn committed<'a>(by: &'a Summary, writing: &Writing, changes: &Changes) -> Written<'a> {
    let mut written = Written {
        writing: writing.clone(),
        by,
        path: writing.path.to_string(),
        renamed: 0,
        is_removed: false,
        unit: 0,
    };
    let (writings, mut time) = (&by.survey().writings, writing.span.0);
    let later = &writings[writings.partition_point(|it| it.span.0 <= writing.span.1)..];
    let next_save = later.iter().take(NEIGHBOURS).find(|it| it.path == writing.path).map_or(Time::MAX, |it| it.span.0);
    for _ in 0..=MOST_HOPS {
        let path = &written.path;
        let next = |above: &str| {
            let list = changes.get(above)?;
            list.get(list.partition_point(|it| it.0 < time)).map(|&(time, to)| (time, above.len(), to))
        };
        let Some((when, length, to)) = prefixes(path).filter_map(next).min() else { break };
        let waited = when.saturating_sub(writing.span.1);
        // A rename that is nearer to the next save makes room for that.
        let is_soon = waited < SOON && (length < path.len() || waited < next_save.saturating_sub(when));
        let is_commit = |to: &&str| {
            !words::is_backup(to) && (paths::is_temporary(&path[..length]) || is_soon && !paths::is_temporary(to))
        };
        let Some(to) = to.filter(is_commit) else {
            written.is_removed = true;
            break;
        };
        (written.path, written.renamed, time) = (format!("{to}{}", &path[length..]), to.len(), when + 1);
    }
    written
}

/// The keys of the numbered folders that each hold one save: a program is busy in each for a short while, and then goes
/// on to another. The folders of ranks, or of whole runs, are not like that.
fn folders_of_saves(all: &[Written]) -> FxHashSet<String> {
    let mut lives: FxHashMap<_, (Time, Time, Time)> = FxHashMap::default();
    for written in all {
        for folder in prefixes(paths::folder(&written.path)).filter(|folder| is_numbered(folder)) {
            let (start, end) = written.writing.span;
            let life = lives.entry((written.part(), folder)).or_insert((start, end, written.by.identity.start));
            life.1 = life.1.max(end);
        }
    }
    let mut kinds: FxHashMap<_, Vec<_>> = FxHashMap::default();
    lives
        .into_iter()
        .for_each(|((part, folder), life)| kinds.entry((part, key(folder))).or_default().push((life, folder)));
    let holds_saves = |lives: &[((Time, Time, Time), &str)]| {
        let busy =
            lives.iter().fold(0, |sum: Time, ((start, end, _), _)| sum.saturating_add(end.saturating_sub(*start)));
        let (first, last) = (lives.iter().map(|it| it.0.2).min(), lives.iter().map(|it| it.0.1).max());
        let is_brief = first.zip(last).is_some_and(|(first, last)| busy <= last.saturating_sub(first) / 2);
        is_brief && (lives.len() > 1 || Name::of_folder(paths::base(lives[0].1)) >= Name::State)
    };
    kinds.into_iter().filter(|(_, lives)| holds_saves(lives)).map(|((_, key), _)| key).collect()
}
