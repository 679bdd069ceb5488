//! Recognises which of a job's files are its own checkpoints. `docs/reference/own-checkpoints.md` states the method.
//!
//! `series` sorts the written files, `signs` weighs each series, and this module chooses among them. The result is a
//! list of `globs`, so that a user can see the choice, and make another in the same terms.

mod globs;
mod series;
mod signs;
mod words;

use rustc_hash::{FxHashMap, FxHashSet};

use self::series::{Series, Written};
use self::signs::{Habit, Verdict, Weight};
use self::words::Name;
use crate::lists::sorted;
use crate::model::report::{Doubt, Recognition, Sign};
use crate::model::summary::{JITTER, Summary};
use crate::paths::{self, prefixes};
use crate::read::Time;

/// With more series than this, the program gives every file a name of its own, and the user must say which count.
const MOST_GLOBS: usize = 32;

struct Candidate<'a> {
    key: &'a str,
    series: &'a Series<'a>,
    weight: Weight,
}

/// `None` if no file looks like a checkpoint.
pub fn recognise<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Option<Recognition> {
    let summaries: Vec<_> = summaries.collect();
    let (all, first_reads) = (series::all(&summaries), first_reads(&summaries));
    let candidate = |(key, series): (&'_ String, &'_ Series)| {
        let first_read = |written: &Written| first_reads.get(&(written.by.identity.stream, key.clone())).copied();
        Weight::of(series, first_read)
    };
    let mut candidates: Vec<_> =
        all.iter().map(|it| Candidate { key: it.0, series: it.1, weight: candidate(it) }).collect();
    // A copy of the last checkpoint but one is no new checkpoint.
    if candidates.iter().any(|it| it.weight.verdict > Verdict::No && !words::is_backup(it.key)) {
        candidates.iter_mut().filter(|it| words::is_backup(it.key)).for_each(|it| it.weight.name = Name::Foreign);
    }
    let eligible = || candidates.iter().filter(|it| it.weight.name > Name::Foreign);
    let best = eligible().filter(|it| it.weight.verdict > Verdict::No).max_by_key(|it| (it.rank(), it.weight.bytes))?;
    let is_chosen = |other: &&Candidate| other.key == best.key || other.goes_with(best);
    let chosen: Vec<_> = eligible().filter(is_chosen).collect();
    let keys: FxHashSet<_> = chosen.iter().map(|it| it.key).collect();
    let has_rival = eligible().any(|other| !keys.contains(other.key) && other.rank() == best.rank());

    let read = summaries.iter().flat_map(|summary| &summary.survey().readings).map(|(path, _)| path.as_str());
    let is_foreign = |path: &&str| {
        !paths::is_temporary(path)
            && !words::is_backup(path)
            && !prefixes(path)
                .any(|it| paths::is_temporary(it) && series::is_numbered(it) || keys.contains(&*series::key(it)))
    };
    let written = all.iter().filter(|(key, _)| !keys.contains(key.as_str())).map(|(_, series)| &*series.0[0].path);
    let others = sorted(sorted(read.chain(written)).into_iter().filter(is_foreign));
    let globs: Vec<_> = chosen.iter().take(MOST_GLOBS).map(|it| globs::of(it.series, &others)).collect();
    let has_images = |summary: &&Summary| !summary.dmtcp.episodes.is_empty() || summary.dmtcp.restored_from.is_some();
    let doubt = match () {
        _ if summaries.iter().any(has_images) => Some(Doubt::OtherCheckpoints),
        _ if best.weight.verdict < Verdict::Yes => Some(Doubt::FewSigns),
        _ if has_rival || chosen.len() > MOST_GLOBS => Some(Doubt::Rivals),
        _ if globs.iter().any(|(_, is_clean)| !is_clean) => Some(Doubt::NoGlob),
        _ => None,
    };
    let signs = sorted(chosen.iter().flat_map(|it| it.weight.signs.iter().copied()));
    Some(Recognition { globs: sorted(globs.into_iter().map(|(glob, _)| glob)), signs, doubt })
}

/// When each stream first read a file of a series, or one in a folder of it.
fn first_reads(summaries: &[&Summary]) -> FxHashMap<(u64, String), Time> {
    let mut first_reads = FxHashMap::default();
    for summary in summaries.iter().filter(|summary| !summary.survey().writings.is_empty()) {
        for (path, time) in &summary.survey().readings {
            let is_unit =
                |above: &&str| above.len() == path.len() || series::is_numbered(above) || words::is_one_file(above);
            for unit in prefixes(path).filter(is_unit) {
                first_reads.entry((summary.identity.stream, series::key(unit))).or_insert(*time);
            }
        }
    }
    first_reads
}

impl Candidate<'_> {
    /// A run that goes on from the files says most, then their name, and then the number of other signs.
    fn rank(&self) -> impl Ord + use<> {
        let weight = &self.weight;
        let is_of_its_own = weight.habit != Habit::AddedTo;
        (
            weight.verdict,
            weight.name == Name::Checkpoint,
            weight.has(Sign::Resumed),
            is_of_its_own,
            weight.name,
            weight.signs.len(),
        )
    }

    /// Whether its files are checkpoints too, given that those of `best` are.
    fn goes_with(&self, best: &Self) -> bool {
        let (ours, theirs) = (&self.weight, &best.weight);
        let [our_unit, their_unit] = [self, best].map(|it| it.series.example());
        let is_beside = paths::pattern(paths::folder(our_unit)) == paths::pattern(paths::folder(their_unit));
        let is_like = ours.name >= Name::Plain && (ours.habit == theirs.habit || ours.saves.len() == 1);
        // A final model beside the checkpoints is a result. A last save under another name has their size.
        let has_their_size = ours.bytes.abs_diff(theirs.bytes) <= theirs.bytes / 10;
        let is_named = ours.name == Name::Checkpoint
            && ours.verdict == Verdict::Yes
            && (ours.saves.len() > 1 || has_their_size || theirs.saves.len() == 1);
        let has_their_stem = words::first_word(paths::base(our_unit)) == words::first_word(paths::base(their_unit));
        let is_in_their_folder = Name::of_folder(paths::base(paths::folder(their_unit))) == Name::Checkpoint;
        let is_part = is_like
            && is_beside
            && (has_their_stem
                || is_in_their_folder
                || ours.name >= Name::State
                || ours.verdict == Verdict::Yes && ours.name == theirs.name)
            && (ours.habit != Habit::AddedTo || ours.verdict == Verdict::Yes)
            && self.coincides(best);
        // Two files that are written in turn.
        let is_twin = is_beside
            && ours.name == theirs.name
            && has_their_size
            && theirs.habit == Habit::Rewritten
            && is_like
            && ours.habit != Habit::AddedTo
            && (ours.saves.len() > 1 || theirs.saves.len() == 2);
        let is_of_another_job = ours.verdict == Verdict::Yes
            && paths::base(self.key) == paths::base(best.key)
            && !series::is_bare_number(their_unit);
        is_named || is_part || is_twin || is_of_another_job
    }

    /// Whether it is written with nearly every save of `best`, and at no other time.
    fn coincides(&self, best: &Self) -> bool {
        let (ours, theirs) = (&self.weight.saves, &best.weight.saves);
        let period = theirs[theirs.len() - 1].0.saturating_sub(theirs[0].0) / (theirs.len() as Time - 1).max(1);
        let slack = (period / 5).max(JITTER);
        let is_with_one = |&(start, end): &(Time, Time)| {
            let next = theirs.get(theirs.partition_point(|it| it.1.saturating_add(slack) < start));
            next.is_some_and(|it| it.0.saturating_sub(slack) <= end)
        };
        let shared = ours.iter().filter(|save| is_with_one(save)).count();
        shared > 0 && shared + 1 >= ours.len().max(theirs.len()) && (shared > 1 || theirs.len() < 3)
    }
}
