//! Divides what one process wrote into its shares of checkpoints.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::division;
use super::names::{Piece, bytes_of};
use crate::lists::pushed;
use crate::model::job::Member;
use crate::model::report::State;
use crate::model::summary::{JITTER, Pass};
use crate::read::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Done,
    /// With the words that follow a file's name.
    Doubtful(&'static str),
    /// The process is still at it, or was when it died.
    Unfinished,
}

/// What the program did while a share was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Waited,
    /// It went on beside a thread or a child. How long it took to hand that the data is not seen.
    WentOn,
    /// It went on beside a copy of itself, and stood still only for the fork: from and until, on the aligned clock.
    Forked(Time, Time),
}

/// Times are on the aligned clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs {
    /// When the process wrote its next output after meeting the others, and when it began its next save.
    pub went_on: [Option<Time>; 2],
    /// It is as large as the save before.
    pub is_unchanged: bool,
    pub is_open: bool,
    /// It has all its usual files, and did not close them on its way to dying.
    pub has_closed_freely: bool,
    /// Until then its process showed no sign of dying. `None` if the share itself shows that it is unfinished.
    pub sound_until: Option<Time>,
}

pub struct Share<'a> {
    pub member: &'a Member,
    pub pieces: Vec<Piece<'a>>,
    /// On the aligned clock.
    pub start: Time,
    pub end: Time,
    pub finish: Finish,
    pub signs: Signs,
    /// Later writes that only closed its files.
    pub patches: Vec<&'a Pass>,
    pub manner: Manner,
}

impl Share<'_> {
    pub fn bytes(&self) -> u64 {
        bytes_of(&self.pieces)
    }

    pub fn paths(&self) -> BTreeSet<&str> {
        self.pieces.iter().map(|piece| piece.path.as_str()).collect()
    }

    pub fn files(&self) -> usize {
        self.paths().len()
    }

    /// Whether `piece` is not all that it was to be. A process that was cut off was at its last file.
    pub fn leaves_unfinished(&self, piece: &Piece) -> bool {
        let is_last = self.pieces.last().is_some_and(|last| std::ptr::eq(last, piece));
        piece.is_stranded
            || piece.pass.error.is_some()
            || self.finish == Finish::Unfinished && (piece.pass.closed.is_none() || is_last)
    }
}

pub fn of<'a>(member: &'a Member, pieces: Vec<Piece<'a>>) -> Vec<Share<'a>> {
    let cuts = division::cuts(member, &pieces);
    let mut shares: Vec<Share> = Vec::new();
    for (piece, is_cut) in pieces.into_iter().zip(cuts) {
        let new = || {
            let (pieces, finish, signs, patches, manner) = Default::default();
            Share { member, pieces, start: Time::MAX, end: Time::MIN, finish, signs, patches, manner }
        };
        match shares.last_mut().filter(|_| !is_cut) {
            Some(last) => last,
            None => pushed(&mut shares, new()),
        }
        .pieces
        .push(piece);
    }
    let kept_open = kept_open(&shares);
    drop_patches(&mut shares, &kept_open, matches!(member.state, State::Exited | State::Replaced));
    let mut resumed = member.identity.start;
    for share in &mut shares {
        for piece in &share.pieces {
            let (start, end) = bounds(piece.pass, kept_open.contains(&piece.pass.opening), resumed);
            let start = piece.staged.map_or(start, |(staged, _)| staged.min(start));
            (share.start, share.end) = (share.start.min(member.aligned(start)), share.end.max(member.aligned(end)));
        }
        share.end = share.end.max(committed(share, member.aligned(resumed)));
        resumed = share.end.saturating_add(member.shift);
    }
    shares
}

/// The end of the process's own renames that finish `share`. One that comes after much computing is no part of it.
fn committed(share: &Share, resumed: Time) -> Time {
    let patience = (share.start.saturating_sub(resumed) / 5).max(JITTER);
    let commits = share.pieces.iter().filter_map(|piece| piece.commit).filter(|it| std::ptr::eq(it.by, share.member));
    let soon = commits.filter(|commit| commit.time.saturating_sub(share.end) < patience);
    soon.map(|commit| share.member.aligned(commit.rename.end).max(commit.time)).max().unwrap_or(Time::MIN)
}

/// The openings that reach over several shares.
fn kept_open(shares: &[Share]) -> BTreeSet<u64> {
    let (mut first_share, mut kept) = (FxHashMap::default(), BTreeSet::new());
    for (place, share) in shares.iter().enumerate() {
        let next_start = shares.get(place + 1).map_or(Time::MAX, |next| next.pieces[0].pass.span.0);
        for Piece { pass, .. } in &share.pieces {
            if *first_share.entry(pass.opening).or_insert(place) != place || pass.closed > Some(next_start) {
                kept.insert(pass.opening);
            }
        }
    }
    kept
}

/// A file format that is kept open lays out its header at the start, and touches it up when it is closed at last.
/// Neither is a checkpoint.
fn drop_patches(shares: &mut Vec<Share>, kept_open: &BTreeSet<u64>, has_ended: bool) {
    if let [first, second, ..] = &shares[..]
        && first.bytes() < second.bytes() / 64
        && first.pieces.iter().all(|piece| kept_open.contains(&piece.pass.opening))
    {
        shares.remove(0);
    }
    shares.dedup_by(|share, before| {
        let is_closing =
            |piece: &Piece| kept_open.contains(&piece.pass.opening) && (piece.pass.closed.is_some() || has_ended);
        let is_patch = share.bytes() < before.bytes() / 64 && share.pieces.iter().any(is_closing);
        before.patches.extend(share.pieces.iter().map(|piece| piece.pass).filter(|_| is_patch));
        is_patch
    });
}

/// From the open to the close. For a file that is kept open, or was opened long before, from write to write.
fn bounds(pass: &Pass, is_kept_open: bool, resumed: Time) -> (Time, Time) {
    let first_write = pass.bulk_start.unwrap_or(pass.span.0);
    let opened = pass.opened.unwrap_or(pass.span.0);
    // Gathering the data takes less than the computing before it. A file that is never closed gets no such benefit.
    let computing = if pass.closed.is_some() { opened.saturating_sub(resumed) } else { 0 };
    let was_early =
        first_write.saturating_sub(opened) > computing.max(pass.span.1.saturating_sub(first_write)).max(JITTER);
    match is_kept_open {
        true if pass.opened.is_none() => pass.span,
        false if !was_early => (opened, pass.closed.unwrap_or(pass.span.1)),
        _ => (first_write, pass.span.1),
    }
}
