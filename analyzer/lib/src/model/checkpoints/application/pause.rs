//! How long one of the application's checkpoints stopped it, and where that time went.

use rustc_hash::FxHashMap;

use super::shares::{Manner, Share};
use crate::model::checkpoints::phases::Split;
use crate::model::job::{Job, ranks};
use crate::model::report::{Checkpoint, Phase, PhaseName, latest, seconds};
use crate::model::summary::{JITTER, Pass};
use crate::paths;
use crate::read::Time;

/// `is_in_step`: the writers of `shares` wait for each other.
pub fn add(job: &Job, shares: &[&Share], is_in_step: bool, checkpoint: &mut Checkpoint) {
    let bytes =
        |wanted: fn(&Share) -> bool| shares.iter().filter(|it| wanted(it)).map(|it| it.bytes() as f64).sum::<f64>();
    checkpoint.background = bytes(|share| share.manner != Manner::Waited) > bytes(|_| true) / 2.0;
    checkpoint.mapped =
        shares.iter().flat_map(|share| &share.pieces).any(|piece| piece.pass.mapped > piece.pass.transfer.tally.bytes);
    (checkpoint.pause_s, checkpoint.in_calls_s) = (None, None);
    checkpoint.bandwidth = checkpoint.bandwidth.filter(|_| !checkpoint.mapped);
    let longest = shares.iter().max_by_key(|share| share.end.saturating_sub(share.start));
    let Some(longest) = longest else { return };
    if !checkpoint.background && !checkpoint.mapped {
        let in_calls = |share: &&Share| {
            let [writing, syncing] = busy(share);
            share.member.busy(writing.saturating_add(syncing).min(share.end.abs_diff(share.start)))
        };
        checkpoint.in_calls_s = latest(shares.iter().map(in_calls));
    }
    if !longest.member.identity.has_starts() {
        return;
    }
    let all = span(shares.iter().copied());
    // A rank's children write in turn, while it waits.
    let family = |share: &Share| ranks::family_of(share.member);
    let stall = match () {
        _ if checkpoint.background => forks(shares),
        _ if checkpoint.mapped => None,
        _ if is_in_step => Some(all),
        _ => Some(span(shares.iter().copied().filter(|share| family(share) == family(longest)))),
    };
    checkpoint.pause_start_s = Some(seconds(stall.unwrap_or(all).0.saturating_sub(job.origin)));
    let Some((start, end)) = stall else { return };
    let worked = if checkpoint.background { 0 } else { work_within(longest) };
    let end = end.saturating_sub(worked);
    checkpoint.pause_s = Some(seconds(end.saturating_sub(start)));
    if checkpoint.staged_in.is_some() && !checkpoint.background && end > start {
        checkpoint.bandwidth = Some(checkpoint.stored_bytes as f64 / seconds(end - start));
    }
    if !checkpoint.background {
        checkpoint.phases = phases(longest, (start, end), worked);
        let its_paths = longest.paths();
        checkpoint.phases_of = checkpoint.images.iter().position(|image| its_paths.contains(&*image.path));
    }
}

/// The time in which the program went on between two files of different kinds, each of which it saves at a point of its
/// own in a step. The gap is then far longer than their writing, and has other output in it.
fn work_within(share: &Share) -> Time {
    let bounds = |pass: &Pass| (pass.opened.unwrap_or(pass.span.0), pass.closed.unwrap_or(pass.span.1));
    let (member, sequels) = (share.member, &share.member.passes().sequels);
    let writing = share
        .pieces
        .iter()
        .map(|it| bounds(it.pass))
        .fold(0, |sum: Time, it| sum.saturating_add(it.1.abs_diff(it.0) as Time));
    let work = share.pieces.windows(2).filter_map(|pair| {
        let (from, until) = (bounds(pair[0].pass).1, bounds(pair[1].pass).0);
        let has_output = sequels.get(sequels.partition_point(|it| it.time < from)).is_some_and(|it| it.time < until);
        let is_long =
            until.saturating_sub(from) > writing.saturating_mul(10).max(JITTER) && member.aligned(until) <= share.end;
        let are_apart = || pair[1].staged.is_none() && paths::pattern(&pair[0].path) != paths::pattern(&pair[1].path);
        (has_output && is_long && are_apart()).then(|| until - from)
    });
    work.sum()
}

fn span<'a>(shares: impl Iterator<Item = &'a Share<'a>>) -> (Time, Time) {
    shares.fold((Time::MAX, Time::MIN), |(start, end), it| (start.min(it.start), end.max(it.end)))
}

/// The longest that any parent was at its forks, if all of `shares` are of forked children.
fn forks(shares: &[&Share]) -> Option<(Time, Time)> {
    let mut of_parents: FxHashMap<_, (Time, Time)> = FxHashMap::default();
    for share in shares {
        let Manner::Forked(start, end) = share.manner else { return None };
        let all = of_parents.entry(share.member.identity.predecessor).or_insert((start, end));
        *all = (all.0.min(start), all.1.max(end));
    }
    of_parents.into_values().max_by_key(|&(start, end)| (end.saturating_sub(start), start))
}

/// The nanoseconds in writes and in syncs. A program may sync its other files for a checkpoint, and its folder.
fn busy(share: &Share) -> [u64; 2] {
    let passes = || share.pieces.iter().flat_map(|it| [Some(it.pass), it.staged.map(|(_, pass)| pass)]).flatten();
    let sum = |of: fn(&Pass) -> u64| passes().map(of).fold(0, u64::saturating_add);
    let (member, syncs) = (share.member, &share.member.passes().syncs);
    let [first, end] = [share.start, share.end].map(|time| syncs.partition_point(|it| member.aligned(it.1) <= time));
    let during = syncs.get(first..end).unwrap_or_default().iter().map(|&(start, end)| end.abs_diff(start));
    let commits = share.pieces.iter().filter_map(|piece| piece.commit).filter(|it| std::ptr::eq(it.by, member));
    let renaming = commits.map(|it| it.rename.end.saturating_sub(it.rename.time).max(0) as u64).max().unwrap_or(0);
    [
        sum(|pass| pass.transfer.tally.busy.saturating_add(pass.other_busy)).saturating_add(renaming),
        sum(|pass| pass.sync_busy).max(during.fold(0, u64::saturating_add)),
    ]
}

/// They follow `share`, whose process was longest at it.
fn phases(share: &Share, (start, end): (Time, Time), worked: Time) -> Vec<Phase> {
    use PhaseName::*;
    let (mut split, [writing, syncing]) = (Split::new(&PhaseName::OF_APPLICATION, start, end), busy(share));
    split.until(share.start, Wait);
    split.until(share.end.saturating_sub(worked), Pack);
    split.shift(syncing, Pack, Sync);
    split.shift(writing, Pack, Write);
    split.finish(Wait)
}
