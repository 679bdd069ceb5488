//! Weighs one series: how it was written, and which signs of a checkpoint it shows.

use ckptrace_shared::metadata::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use super::series::{Series, Written};
use super::words::{self, Name};
use crate::model::checkpoints::application::rhythm::{self, Recurrence, middle};
use crate::model::checkpoints::disk;
use crate::model::report::Sign;
use crate::model::summary::JITTER;
use crate::paths;
use crate::read::Time;

/// Without a telling name, a smaller save is more likely a lock or a note.
const LEAST_BYTES: u64 = 16 << 10;
/// Less than this, added to a file at a time, is more likely a frame or a record.
const LEAST_ADDED_BYTES: u64 = 256 << 10;
/// A program has computed for at least this long before a save, unless it makes many.
const LEAST_COMPUTING: Time = 100_000_000;

/// So many saves show a rhythm, however short the rests between them.
const MANY_SAVES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    No,
    Perhaps,
    Yes,
}

/// How the saves of a series treat its files.
#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// Each writes files of its own.
    Numbered,
    Rewritten,
    AddedTo,
    /// Each changes a small part, as a database does.
    Updated,
}

pub struct Weight {
    pub verdict: Verdict,
    pub name: Name,
    pub signs: Vec<Sign>,
    pub habit: Habit,
    /// The saves of the process that wrote most, and of those that took its place.
    pub saves: Vec<(Time, Time)>,
    /// The size of the middle one.
    pub bytes: u64,
}

impl Weight {
    /// `first_read` says when a process first read a file of the series.
    pub fn of(series: &Series, first_read: impl Fn(&Written) -> Option<Time>) -> Self {
        let (own, name) = (of_main_writer(series), name(series));
        let habit = habit(&own);
        let gaps = gaps(&own);
        let rests =
            rhythm::rests(&gaps, if habit == Habit::Numbered { Recurrence::OfKinds } else { Recurrence::OfPaths });
        let mut rests = rests.into_iter().skip(1);
        // The files of one folder are one save, however slowly they come.
        let is_one_folder =
            |a: &Written, b: &Written| series.is_of_folders() && habit == Habit::Numbered && a.unit() == b.unit();
        let saves: Vec<_> = own.chunk_by(|a, b| rests.next() != Some(true) || is_one_folder(a, b)).collect();
        let span =
            |save: &&[&Written]| (save[0].writing.span.0, save.iter().fold(0, |end, it| it.writing.span.1.max(end)));
        let sizes: Vec<_> =
            saves.iter().map(|save| save.iter().fold(0, |sum, it| it.writing.bytes.saturating_add(sum))).collect();
        let (spans, bytes) = (Vec::from_iter(saves.iter().map(span)), middle(sizes.iter().copied()).unwrap_or(0));
        // The last of two may have been cut off.
        let bytes = if sizes.len() == 2 { sizes[0] } else { bytes };

        let length = middle(spans.iter().map(|&(start, end)| end.saturating_sub(start))).unwrap_or(0);
        let idle = rhythm::gaps(own[0].by.identity.start, spans.iter().copied());
        let rest = middle(idle[1..].iter().copied()).unwrap_or_else(|| idle[0].min(since_input(own[0])));
        let is_alike = |pair: &[u64]| pair[0].abs_diff(pair[1]) <= pair[0].max(pair[1]) / 2;
        let alike = sizes.windows(2).filter(|pair| is_alike(pair)).count();
        // A compiler starts a program for each file, where a job saves again and again, or forks for it.
        let is_one_run = |pair: &[&[&Written]]| {
            std::ptr::eq(pair[0][0].by, pair[1][0].by) || pair[1][0].by.identity.origin == Origin::Fork
        };
        let is_periodic =
            alike > 0 && alike * 2 >= sizes.len() - 1 && rest >= length && saves.windows(2).any(is_one_run);

        let mostly = |holds: fn(&Written) -> bool| {
            let bytes = |it: &&Written| it.writing.bytes as f64;
            own.iter().filter(|it| holds(it)).map(bytes).sum::<f64>() * 2.0 > own.iter().map(bytes).sum()
        };
        let is_resumed = |save: &&[&Written]| {
            let start = save[0].writing.span.0;
            first_read(save[0]).is_some_and(|read| start.saturating_sub(read) > LEAST_COMPUTING.max(length))
        };
        let is_scratch = series.0.iter().all(|it| it.is_removed);
        let ranks: FxHashSet<_> = series.0.iter().filter_map(|it| it.by.identity.claimed_rank).collect();
        let mut first_saves = saves.chunk_by(|a, b| std::ptr::eq(a[0].by, b[0].by)).map(|of_process| &of_process[0]);
        let signs = [
            (Sign::Named, name == Name::Checkpoint),
            (Sign::Resumed, matches!(habit, Habit::Numbered | Habit::Rewritten) && first_saves.any(is_resumed)),
            (Sign::Periodic, is_periodic),
            (Sign::Renamed, mostly(|it| it.renamed > 0)),
            (Sign::Synced, mostly(|it| it.writing.is_synced)),
            (Sign::Replacing, saves.len() > 1 && (habit == Habit::Rewritten || own[0].is_removed && !is_scratch)),
            (Sign::AllRanks, ranks.len() > 1),
        ];
        let signs = signs.into_iter().filter_map(|(sign, holds)| holds.then_some(sign)).collect();
        let mut weight = Self { verdict: Verdict::No, name, signs, habit, saves: spans, bytes };
        let has_computed = if saves.len() > 1 {
            rest >= LEAST_COMPUTING.max(length / 4) || saves.len() >= MANY_SAVES && rest / 2 >= length
        } else {
            rest >= LEAST_COMPUTING.max(length) && !(name == Name::Checkpoint && follows_other_files(own[0], bytes))
        };
        if !words::is_tool(&own[0].by.identity.program) {
            weight.verdict = weight.judge(words::is_container(paths::base(series.example())), is_scratch, has_computed);
        }
        // Frames of text come as regularly as checkpoints do.
        let has_only_rhythm =
            name == Name::Plain && weight.signs.iter().all(|it| matches!(it, Sign::Periodic | Sign::AllRanks));
        if weight.verdict == Verdict::Yes && has_only_rhythm && is_text(&own) {
            weight.verdict = Verdict::Perhaps;
        }
        weight
    }

    pub fn has(&self, sign: Sign) -> bool {
        self.signs.contains(&sign)
    }

    fn judge(&self, is_container: bool, is_scratch: bool, has_computed: bool) -> Verdict {
        let (saves, is_named) = (self.saves.len(), self.has(Sign::Named));
        let least_bytes = match self.habit {
            Habit::Numbered | Habit::Rewritten if is_named && saves > 1 => 1,
            Habit::AddedTo if !is_named => LEAST_ADDED_BYTES,
            _ => LEAST_BYTES,
        };
        let is_fit = match self.habit {
            _ if is_named => true,
            Habit::Numbered | Habit::Rewritten => !is_scratch,
            Habit::AddedTo => is_container || self.name == Name::State,
            Habit::Updated => false,
        };
        let is_supported = self.name == Name::State || self.signs.len() > 1;
        match self.name {
            _ if !is_fit || self.bytes < least_bytes => Verdict::No,
            Name::Foreign => Verdict::No,
            // Saves in the background may follow each other with no rest.
            Name::Checkpoint if has_computed || self.has(Sign::Renamed) && self.has(Sign::Synced) => Verdict::Yes,
            Name::Checkpoint => Verdict::Perhaps,
            Name::Output if self.has(Sign::Resumed) && self.has(Sign::Periodic) => Verdict::Perhaps,
            Name::Output => Verdict::No,
            _ if self.has(Sign::Resumed) && has_computed => Verdict::Yes,
            _ if self.has(Sign::Periodic) && has_computed && (saves > 2 || is_supported) => Verdict::Yes,
            _ if self.has(Sign::Periodic) || saves > 1 && has_computed && self.name == Name::State => Verdict::Perhaps,
            _ => Verdict::No,
        }
    }
}

/// The wait between two runs says nothing of the rhythm within them.
fn gaps(own: &[&Written]) -> Vec<Time> {
    let mut gaps = rhythm::gaps(own[0].by.identity.start, own.iter().map(|it| it.writing.span));
    let is_within = |place: &usize| std::ptr::eq(own[place - 1].by, own[*place].by);
    let (within, between): (Vec<_>, Vec<_>) = (1..own.len()).partition(is_within);
    if let Some(longest) = within.into_iter().map(|place| gaps[place]).max().filter(|&gap| gap > JITTER) {
        between.into_iter().for_each(|place| gaps[place] = gaps[place].min(longest));
    }
    gaps
}

/// Whether the process of `written` was busy with as many `bytes` of other files just before, as an unpacker is.
fn follows_other_files(written: &Written, bytes: u64) -> bool {
    let (writings, start) = (&written.by.survey().writings, written.writing.span.0);
    let earlier = writings[..writings.partition_point(|it| it.span.0 < start)].iter().rev();
    let recent = earlier.take_while(|it| start.saturating_sub(it.span.0) < LEAST_COMPUTING);
    recent.fold(0, |sum, it| it.bytes.saturating_add(sum)) >= bytes / 2
}

/// How long before `written` its process last began on a new kind of input.
fn since_input(written: &Written) -> Time {
    let (readings, start) = (&written.by.survey().readings, written.writing.span.0);
    readings.iter().rfind(|(_, time)| *time < start).map_or(Time::MAX, |(_, time)| start.saturating_sub(*time))
}

/// Whether the largest file that is still there begins with text.
fn is_text(own: &[&Written]) -> bool {
    let largest = own.iter().filter(|it| !it.is_removed).max_by_key(|it| it.writing.bytes);
    let start = largest.and_then(|it| disk::start_of(&it.path)).unwrap_or_default();
    !start.is_empty() && start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

fn of_main_writer<'a>(series: &'a Series) -> Vec<&'a Written<'a>> {
    let mut bytes: FxHashMap<_, u64> = FxHashMap::default();
    for written in &series.0 {
        let sum = bytes.entry(written.part()).or_default();
        *sum = sum.saturating_add(written.writing.bytes);
    }
    let main = bytes.into_iter().max_by_key(|&(part, bytes)| (bytes, part)).map(|(part, _)| part);
    series.0.iter().filter(|written| Some(written.part()) == main).collect()
}

/// Of a folder, the files in it have a say too.
fn name(series: &Series) -> Name {
    let unit = series.example();
    let (own, above) = (Name::of(paths::base(unit)), Name::of_folder(paths::base(paths::folder(unit))));
    let largest = series.0.iter().max_by_key(|written| written.writing.bytes);
    let inner = largest.filter(|_| series.is_of_folders()).map_or(Name::Plain, |it| Name::of(paths::base(&it.path)));
    let is_marked =
        || series.is_of_folders() && series.0.iter().any(|it| Name::of(paths::base(&it.path)) == Name::Checkpoint);
    match (own, inner) {
        (Name::Checkpoint | Name::Foreign, _) => own,
        (_, Name::Foreign) => inner,
        _ if is_marked() && own != Name::Output => Name::Checkpoint,
        (Name::Output, _) | (_, Name::Output) => Name::Output,
        _ if above == Name::Checkpoint => above,
        _ => own.max(inner),
    }
}

/// By what most of the bytes did.
fn habit(own: &[&Written]) -> Habit {
    const HABITS: [Habit; 4] = [Habit::Numbered, Habit::Rewritten, Habit::AddedTo, Habit::Updated];
    let (mut lengths, mut bytes) = (FxHashMap::default(), [0.0; 4]);
    for Written { path, writing, by, .. } in own {
        let ((low, high), length) = (writing.range, lengths.get(path).copied());
        let habit = match length {
            Some(length) if high > length && high - length >= writing.bytes / 4 * 3 => Habit::AddedTo,
            Some(_) if writing.bytes < (high - low) / 2 => Habit::Updated,
            Some(_) if low > 0 && writing.bytes < high / 2 && by.identity.claimed_rank.is_none() => Habit::Updated,
            Some(_) => Habit::Rewritten,
            None => Habit::Numbered,
        };
        lengths.insert(path, high);
        bytes[habit as usize] += writing.bytes as f64;
    }
    // The first writing of each file tells nothing.
    bytes[Habit::Numbered as usize] /= 4.0;
    HABITS.into_iter().max_by(|&a, &b| bytes[a as usize].total_cmp(&bytes[b as usize])).unwrap_or(Habit::Numbered)
}
