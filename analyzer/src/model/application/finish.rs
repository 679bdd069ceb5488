//! Whether a process finished its last save.
//!
//! A close proves little, since a process may close its files on the way to dying. So the save is set beside those
//! before it, and beside what the process did next.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ckptrace_shared::metadata::Ending;
use rustc_hash::FxHashMap;

use super::children;
use super::peers::Signs;
use super::shares::{JITTER, Share};
use crate::model::job::{Job, Member};
use crate::model::summary::Sequel;
use crate::model::{State, paths};
use crate::read::Time;

/// The saves that the last one is set beside.
const RECENT: usize = 8;
/// A process that cleans up after an interruption has died by then.
pub const CLEANUP: Time = 10_000_000_000;
/// One that does not clean up has been seen dead by then.
const PROMPT: Time = 100_000_000;
/// A launcher that has lost a rank has ended by then. Slurm's takes half a minute.
const LINGERING: Time = 50_000_000_000;

const DIED_SOON: &str = "may be unfinished: its writer died right afterwards, and no earlier save tells its size";
pub const SMALLER: &str = "may be unfinished: the save is smaller than those before it";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Done,
    /// With the words that follow a file's name.
    Doubtful(&'static str),
    /// The process is still at it, or was when it died.
    Unfinished,
}

/// A save's size, beside the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// They follow a rule, and so does it.
    Exact,
    /// They follow a rule, and it falls short.
    Short,
    /// They vary, but not by so much.
    Low,
    Untold,
}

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
        let has_gone_on = member.aligned(member.passes.last_other_write).saturating_sub(last.end) > length.max(JITTER);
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

/// Those of `earlier` that have the same kinds of file as `last`.
pub fn alike<'a, 'b>(last: &Share, earlier: &[&'a Share<'b>]) -> Vec<&'a Share<'b>> {
    let names = shapes(last);
    earlier.iter().copied().filter(|share| shapes(share) == names).collect()
}

/// How many files of each kind of name a save has.
fn shapes(share: &Share) -> BTreeMap<String, usize> {
    let mut shapes = BTreeMap::new();
    share.paths().into_iter().for_each(|path| *shapes.entry(paths::shape(path)).or_default() += 1);
    shapes
}

/// Sizes follow a rule if they stay the same, or change by the same amount.
pub fn fit(earlier: &[u64], bytes: u64) -> Fit {
    let (sizes, bytes) = (Vec::from_iter(earlier.iter().map(|&size| i128::from(size))), i128::from(bytes));
    let Some((&least, &most)) = sizes.iter().min().zip(sizes.iter().max()) else { return Fit::Untold };
    match sizes[..] {
        [.., a, b] if bytes == 2 * b - a => Fit::Exact,
        [.., a, b] if a == b && bytes < b => Fit::Short,
        [.., a, b, c] if b - a == c - b && bytes < 2 * c - b => Fit::Short,
        _ if bytes < least - (most - least).max(least / 8) => Fit::Low,
        _ => Fit::Untold,
    }
}

/// The first thing that the process wrote after `share`, unless it saved again first.
fn sequel<'a>(share: &Share<'a>) -> Option<&'a Sequel> {
    let (passes, end) = (&share.member.passes, share.end.saturating_add(share.member.shift));
    let next = passes.sequels.get(passes.sequels.partition_point(|sequel| sequel.time < end))?;
    (next.follows <= end).then_some(next)
}

/// A line in a log differs by a few digits from save to save. What goes to stderr may as well be a traceback.
fn is_alike(a: &Sequel, b: &Sequel) -> bool {
    a.file == b.file && !a.is_stderr && !b.is_stderr && a.bytes.abs_diff(b.bytes) <= 1 + a.bytes / 8
}

/// How a process that did not end well went on from its last save.
pub struct Death {
    /// It lived this long afterwards.
    after: Time,
    /// Or less by this much, if only its launcher's end tells.
    lingering: Time,
    /// It ended through its own code, which may have closed the file.
    pub may_clean_up: bool,
    /// SIGKILL, which gives no time for that.
    is_sudden: bool,
}

impl Death {
    pub fn of(job: &Job, member: &Member, last: &Share, next: Option<&Sequel>) -> Self {
        let is_its = |runner: &&Member| {
            runner.host == member.host
                && (runner.identity.pid == member.identity.pid || member.rank.is_some())
                && (runner.identity.start..runner.fate.end).contains(&member.identity.start)
        };
        let runner = job.runners().rfind(is_its);
        let own_ending = runner.filter(|it| it.identity.pid == member.identity.pid).unwrap_or(member).fate.ending;
        let is_sudden = own_ending == Some(Ending::Signal(libc::SIGKILL as u8));
        let has_complained = member.aligned(member.passes.last_stderr_write) >= last.end;
        let now = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_nanos() as Time);
        let lived_until = match member.state {
            // A process may hang for good after its traceback.
            _ if next.is_some_and(|next| next.is_stderr) => member.fate.end,
            State::Running => now(),
            State::Killed => runner.map_or(member.fate.end, |runner| runner.fate.end),
            _ => member.fate.end,
        };
        let is_launchers = lived_until != member.fate.end
            && member.state == State::Killed
            && runner.is_some_and(|it| it.identity.pid != member.identity.pid);
        Self {
            lingering: if is_launchers { LINGERING } else { 0 },
            after: member.aligned(lived_until).saturating_sub(last.end),
            may_clean_up: member.state == State::Exited
                || member.state == State::Killed && has_complained && !is_sudden,
            is_sudden,
        }
    }

    /// It lived too long afterwards to have been dying during the save.
    pub fn has_lasted(&self) -> bool {
        self.after > CLEANUP + self.lingering
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_set_beside_the_earlier_ones() {
        for (earlier, bytes, due) in [
            (&[][..], 1, Fit::Untold),
            (&[80], 80, Fit::Untold),
            (&[80], 30, Fit::Low),
            (&[80, 80], 80, Fit::Exact),
            (&[80, 80], 79, Fit::Short),
            (&[80, 80], 81, Fit::Untold),
            (&[60, 70, 80], 90, Fit::Exact),
            (&[60, 70, 80], 80, Fit::Short),
            (&[80, 70, 60], 50, Fit::Exact),
            (&[83, 78, 80], 75, Fit::Untold),
            (&[83, 78, 80], 60, Fit::Low),
        ] {
            assert_eq!(fit(earlier, bytes), due, "{earlier:?} {bytes}");
        }
    }
}
