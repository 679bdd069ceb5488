//! Tells the rests between a program's saves from the gaps within them, by the rhythm of the whole run.

use crate::model::summary::JITTER;
use crate::read::Time;

/// A gap is a rest if it is at least this part of the usual one.
const PART_OF_USUAL: Time = 5;
/// Where saves may be few, the time before the first is a measure too. Start-up can be far longer than a step.
const PART_OF_START_UP: Time = 200;
/// Less than this lies between the files of a tight loop.
const LEAST_REST: Time = 200_000;

/// The idle time before each of `spans`, which are in the order of their starts.
pub fn gaps(mut reached: Time, spans: impl Iterator<Item = (Time, Time)>) -> Vec<Time> {
    let gap = |(start, end): (Time, Time)| {
        let gap = start.saturating_sub(reached);
        reached = reached.max(end);
        gap
    };
    spans.map(gap).collect()
}

/// Half of all idle time is spent in gaps at least this long.
pub fn usual_gap(gaps: &[Time]) -> Time {
    let mut gaps: Vec<_> = gaps.iter().map(|&gap| gap.max(0)).collect();
    gaps.sort_unstable();
    let mut left = gaps.iter().fold(0, |sum, gap| gap.saturating_add(sum)) / 2;
    gaps.into_iter()
        .rfind(|gap| {
            left -= gap;
            left <= 0
        })
        .unwrap_or(0)
}

/// What the names of the files say of their number of saves.
#[derive(Clone, Copy, PartialEq)]
pub enum Recurrence {
    /// No kind of name comes twice, so they may all be of one save.
    None,
    OfKinds,
    /// A file is written again, so there are several saves whatever came before the first.
    OfPaths,
}

/// Whether each of `gaps` is a rest. The first, which follows the process's start, always is.
pub fn rests(gaps: &[Time], recurrence: Recurrence) -> Vec<bool> {
    let Some((&lead, between)) = gaps.split_first() else { return Vec::new() };
    let by_lead = match recurrence {
        Recurrence::None => lead / PART_OF_USUAL,
        Recurrence::OfKinds => lead / PART_OF_START_UP,
        Recurrence::OfPaths => 0,
    };
    let by_rhythm = usual_gap(between) / PART_OF_USUAL;
    let longer_than = |least: Time| Vec::from_iter([true].into_iter().chain(between.iter().map(|&gap| gap > least)));
    // The scheduler makes gaps too, but not at every so many files.
    let fine = longer_than(by_rhythm.max(by_lead).max(LEAST_REST));
    match usual_count(&fine) {
        Some(count) => mended(fine, count),
        None => longer_than(by_rhythm.max(by_lead).max(JITTER)),
    }
}

/// The number of files of each save, if there are several saves and four in five have the same.
fn usual_count(rests: &[bool]) -> Option<usize> {
    let mut counts: Vec<_> = rests.chunk_by(|_, is_rest| !is_rest).map(<[_]>::len).collect();
    counts.sort_unstable();
    let alike = counts.chunk_by(|a, b| a == b).max_by_key(|alike| alike.len())?;
    (alike.len() >= 3 && alike.len() * 5 >= counts.len() * 4).then_some(alike[0])
}

/// Joins the parts of a save of so many files that the scheduler has held up.
fn mended(mut rests: Vec<bool>, count: usize) -> Vec<bool> {
    let mut start = 0;
    while start + count <= rests.len() {
        if rests.get(start + count).is_none_or(|&is_rest| is_rest) {
            rests[start + 1..start + count].fill(false);
        }
        start += 1 + rests[start + 1..].iter().take_while(|&&is_rest| !is_rest).count();
    }
    rests
}

/// The lower of two middle values.
pub fn middle<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let place = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(place).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saves_are_counted_at_any_pace() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (saves, files, rest) = (random.usize(3..30), random.usize(1..20), 1_000_000 << random.u32(..22));
            let mut gap = |place| match place % files {
                0 => random.i64(rest..2 * rest),
                _ => random.i64(0..rest / 30),
            };
            let gaps: Vec<_> = (0..saves * files).map(&mut gap).collect();
            let due: Vec<_> = (0..gaps.len()).map(|place| place % files == 0).collect();
            assert_eq!(rests(&gaps, Recurrence::OfKinds), due, "{seed}");
        }
    }

    #[test]
    fn a_save_that_is_held_up_stays_one() {
        let gap = |place| if place % 5 == 0 || place == 22 { 1_000_000 } else { 10_000 };
        let due = Vec::from_iter((0..100).map(|place| place % 5 == 0));
        assert_eq!(rests(&Vec::from_iter((0..100).map(gap)), Recurrence::OfPaths), due);
    }

    #[test]
    fn the_schedulers_gaps_in_one_save_are_no_rests() {
        let gap = |place| if [0, 17, 60, 211, 215].contains(&place) { 8_000_000 } else { 10_000 };
        assert_eq!(rests(&Vec::from_iter((0..300).map(gap)), Recurrence::OfKinds).iter().filter(|&&it| it).count(), 1);
    }
}
