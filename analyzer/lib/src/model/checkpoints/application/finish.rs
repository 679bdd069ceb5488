//! Whether a process finished its last save.
//!
//! A close proves little, since a process may close its files on the way to dying. So the save is set beside those
//! before it, and beside what the process did next.

use rustc_hash::FxHashMap;

use super::children;
use super::evidence::{Death, Fit, PROMPT, SMALLER, alike, fit};
use super::shares::{Finish, Share, Signs};
use crate::model::job::{Job, Member};
use crate::model::report::State;
use crate::model::summary::{JITTER, Sequel};
use crate::read::Time;

/// The saves that the last one is set beside.
const RECENT: usize = 8;

const DIED_SOON: &str = "may be unfinished: its writer died right afterwards, and no earlier save tells its size";

/// Settles the last share of each of `writers`. A process with no earlier save is set beside its forerunners.
pub fn settle(job: &Job, writers: &mut [Vec<Share>]) {
    let mut by_part: FxHashMap<_, Vec<&Share>> = FxHashMap::default();
    for shares in writers.iter() {
        // A forerunner's own last save may have been cut short.
        let trusted = shares.len() - usize::from(!shares[0].member.has_ended_well());
        by_part.entry(part(shares[0].member)).or_default().extend(&shares[trusted.saturating_sub(RECENT)..trusted]);
    }
    by_part.values_mut().for_each(|shares| shares.sort_by_key(|share| share.end));
    let (parents, outputs) = (children::parents_cut_off(job, writers), children::outputs_of_ranks(job));
    let finish = |shares: &Vec<Share>| {
        let (last, own) = shares.split_last().expect("a writer has a share");
        let (member, all) = (last.member, &by_part[&part(last.member)]);
        let forerunners = &all[..all.partition_point(|it| it.end < member.aligned(member.identity.start))];
        let parent = parents.get(&member.identity.stream);
        let borrows = own.len() < 2 && (!member.has_ended_well() || parent.is_some());
        let borrowed = forerunners.iter().copied().filter(|_| borrows);
        let mut earlier: Vec<_> = own.iter().rev().chain(borrowed.rev()).take(RECENT).collect();
        earlier.reverse();
        match parent {
            Some(parent) => (children::finish(job, last, parent, &earlier, &outputs), Signs::default()),
            None => of(job, last, own.len(), earlier),
        }
    };
    let finishes: Vec<_> = writers.iter().map(finish).collect();
    for (shares, (mut finish, mut signs)) in writers.iter_mut().zip(finishes) {
        let mut next_start = None;
        for share in shares.iter_mut().rev() {
            (share.finish, share.signs) = (std::mem::take(&mut finish), std::mem::take(&mut signs));
            let met = sequel(share).filter(|next| next.has_met).map(|next| share.member.aligned(next.time));
            share.signs.went_on = [met, next_start.replace(share.start)];
        }
    }
}

/// The same for the processes that take each other's place from run to run.
fn part(member: &Member) -> (&str, Option<u32>) {
    (&member.identity.program, member.rank)
}

/// `own` is the number of saves that the process itself made before `last`.
fn of(job: &Job, last: &Share, own: usize, earlier: Vec<&Share>) -> (Finish, Signs) {
    let (member, alike) = (last.member, alike(last, &earlier));
    let sizes: Vec<_> = alike.iter().map(|share| share.bytes()).collect();
    let (fit, next) = (fit(&sizes, last.bytes()), sequel(last));
    let is_habit = alike.last().and_then(|before| sequel(before)).zip(next).is_some_and(|(a, b)| is_alike(a, b));
    let is_unchanged = sizes.last() == Some(&last.bytes());
    if member.has_ended_well() {
        // A handler of SIGTERM may exit with 0 from the middle of a save.
        let is_small = matches!(fit, Fit::Short | Fit::Low);
        let finish = if is_small && !is_habit { Finish::Doubtful(SMALLER) } else { Finish::Done };
        return (finish, Signs { is_unchanged, ..Signs::default() });
    }
    if own > 0 && alike.is_empty() && earlier.last().is_some_and(|before| last.files() < before.files()) {
        return (Finish::Unfinished, Signs::default());
    }
    let death = Death::of(job, member, last, next);
    let is_as_long = sizes.last().is_some_and(|&before| last.bytes() >= before);
    let length = last.end.saturating_sub(last.start);
    let (has_lasted, has_paused) = (death.has_lasted(), death.after > PROMPT.max(length));
    let final_pieces: FxHashMap<_, _> = last.pieces.iter().map(|piece| (&piece.path, piece)).collect();
    let pieces = || final_pieces.values();
    let is_synced = pieces().all(|piece| piece.pass.is_synced);
    let is_running = member.state == State::Running;
    let has_met = next.is_some_and(|next| next.has_met);

    let open: Vec<_> = pieces().filter(|piece| piece.pass.closed.is_none()).collect();
    let stays_open = own == 0 || open.iter().all(|piece| piece.pass.opened.is_none());
    let complaint = next.filter(|next| next.is_stderr).map(|next| member.aligned(next.time));
    let sound_until = if death.may_clean_up { complaint.unwrap_or(last.end) } else { Time::MAX };
    let signs = Signs {
        is_unchanged,
        is_open: !open.is_empty(),
        has_closed_freely: open.is_empty() && !death.may_clean_up && !alike.is_empty(),
        sound_until: (fit != Fit::Short && stays_open).then_some(sound_until),
        ..Signs::default()
    };
    if signs.is_open {
        let has_gone_on =
            member.aligned(member.passes().last_other_write).saturating_sub(last.end) > length.max(JITTER);
        let finish = match fit {
            Fit::Exact if stays_open || !is_running => Finish::Done,
            _ if !stays_open => Finish::Unfinished,
            _ if has_gone_on || fit != Fit::Short && (is_synced || is_habit || has_met) => Finish::Done,
            Fit::Untold if own > 0 && (has_lasted || is_as_long && has_paused) => Finish::Done,
            _ if is_as_long && !is_running => Finish::Doubtful(DIED_SOON),
            _ => Finish::Unfinished,
        };
        return (finish, signs);
    }
    let is_committed = pieces().all(|piece| !piece.is_stranded && *piece.path != *piece.pass.path);
    // With no earlier save, nothing says how many files or ranks were still to come.
    let is_first = alike.is_empty();
    let is_cut_off = match () {
        _ if has_met => false,
        _ if death.may_clean_up => !is_synced,
        _ if is_running || next.is_some() => false,
        _ if is_first && member.rank.is_some() => true,
        _ => !has_paused && (is_first || !death.is_sudden),
    };
    let finish = match fit {
        _ if fit == Fit::Exact || is_committed || has_lasted => Finish::Done,
        Fit::Short if is_running || is_habit => Finish::Doubtful(SMALLER),
        Fit::Short => Finish::Unfinished,
        _ if is_habit => Finish::Done,
        Fit::Low if death.may_clean_up => Finish::Unfinished,
        Fit::Low if is_cut_off => Finish::Doubtful(SMALLER),
        _ if is_cut_off => Finish::Doubtful(DIED_SOON),
        _ => Finish::Done,
    };
    (finish, signs)
}

/// The first thing that the process wrote after `share`, unless it saved again first.
fn sequel<'a>(share: &Share<'a>) -> Option<&'a Sequel> {
    let (passes, end) = (&share.member.passes(), share.end.saturating_add(share.member.shift));
    let next = passes.sequels.get(passes.sequels.partition_point(|sequel| sequel.time < end))?;
    (next.follows <= end).then_some(next)
}

/// A line in a log differs by a few digits from save to save. What goes to stderr may as well be a traceback.
fn is_alike(a: &Sequel, b: &Sequel) -> bool {
    a.file == b.file && !a.is_stderr && !b.is_stderr && a.bytes.abs_diff(b.bytes) <= 1 + a.bytes / 8
}
