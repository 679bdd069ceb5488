//! Divides what one process wrote into its shares of checkpoints.
//!
//! Files of one checkpoint follow each other closely, by the measure of the process's own idle times. No file is written
//! whole twice in one.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::names::Piece;
use crate::lists::pushed;
use crate::model::job::Member;
use crate::model::report::State;
use crate::model::summary::Pass;
use crate::paths;
use crate::read::Time;

/// The scheduler alone can put this much between two files.
pub const JITTER: Time = 20_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Done,
    /// With the words that follow a file's name.
    Doubtful(&'static str),
    /// The process is still at it, or was when it died.
    Unfinished,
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
    let mut cuts = cuts(member.identity.start, &pieces);
    cut_double(&mut cuts, &pieces, &member.passes().reads);
    let mut shares: Vec<Share> = Vec::new();
    for (piece, is_cut) in pieces.into_iter().zip(cuts) {
        let new = || {
            let (pieces, finish, signs, patches) = Default::default();
            Share { member, pieces, start: Time::MAX, end: Time::MIN, finish, signs, patches }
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
        for pass in share.pieces.iter().map(|piece| piece.pass) {
            let (start, end) = bounds(pass, kept_open.contains(&pass.opening), resumed);
            (share.start, share.end) = (share.start.min(member.aligned(start)), share.end.max(member.aligned(end)));
        }
        resumed = share.end.saturating_add(member.shift);
    }
    shares
}

/// The openings that reach over several shares.
fn kept_open(shares: &[Share]) -> BTreeSet<u64> {
    let mut first_share = FxHashMap::default();
    let openings = shares
        .iter()
        .enumerate()
        .flat_map(|(place, share)| share.pieces.iter().map(move |it| (it.pass.opening, place)));
    openings.filter(|&(opening, place)| *first_share.entry(opening).or_insert(place) != place).map(|it| it.0).collect()
}

/// A file format that is kept open touches up its header when it is closed at last. That is no checkpoint.
fn drop_patches(shares: &mut Vec<Share>, kept_open: &BTreeSet<u64>, has_ended: bool) {
    shares.dedup_by(|share, before| {
        let is_closing =
            |piece: &Piece| kept_open.contains(&piece.pass.opening) && (piece.pass.closed.is_some() || has_ended);
        let is_patch = share.bytes() < before.bytes() / 64 && share.pieces.iter().all(is_closing);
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

/// For each piece, whether it begins a share.
fn cuts(process_start: Time, pieces: &[Piece]) -> Vec<bool> {
    let gaps = gaps(process_start, pieces.iter().map(|it| it.pass.opened.zip(it.pass.closed).unwrap_or(it.pass.span)));
    let repeats = repeats(pieces);
    // With a single checkpoint, only the time before it shows what a long gap is.
    let lead = gaps.first().filter(|_| repeats.is_empty()).map_or(0, |lead| lead / 200);
    let long = (usual_gap(gaps.get(1..).unwrap_or_default()) / 5).max(lead);
    let is_cut = |place: usize| {
        let (before, piece) = (&pieces[place - 1], &pieces[place]);
        let longer =
            [before, piece].map(|it| it.pass.span.1.saturating_sub(it.pass.span.0)).into_iter().fold(0, Time::max);
        let patience = if paths::shape(&before.path) == paths::shape(&piece.path) { 10 } else { 100 };
        gaps[place] > long.min(longer.saturating_mul(patience).max(JITTER)).max(0)
    };
    let mut cuts: Vec<_> = (0..pieces.len()).map(|place| place == 0 || is_cut(place)).collect();
    let mut latest_cut = 0;
    let mut repeats = repeats.into_iter().peekable();
    for place in 0..pieces.len() {
        latest_cut = if cuts[place] { place } else { latest_cut };
        if let Some((earlier, _)) = repeats.next_if(|&(_, later)| later == place).filter(|it| it.0 >= latest_cut) {
            latest_cut = (earlier + 1..=place).max_by_key(|&between| gaps[between]).unwrap_or(place);
            cuts[latest_cut] = true;
        }
    }
    cuts
}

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

/// The places of two pieces of which the later writes the file of the earlier anew, in the order of the later.
fn repeats(pieces: &[Piece]) -> Vec<(usize, usize)> {
    let mut last_of_path = FxHashMap::default();
    let pairs =
        pieces.iter().enumerate().filter_map(|(place, piece)| Some((last_of_path.insert(&piece.path, place)?, place)));
    let is_repeat = |&(earlier, later): &(usize, usize)| {
        let (earlier, later) = (pieces[earlier].pass, pieces[later].pass);
        let growth = later.range.zip(earlier.range).map_or(u64::MAX, |(new, old)| new.1.saturating_sub(old.1));
        // Within one opening, MPI-IO's sieving and HDF5's fill values write the same places twice.
        let writes_over =
            later.opening != earlier.opening && later.bytes().saturating_sub(growth) > earlier.bytes() / 2;
        (later.is_fresh || writes_over) && earlier.bytes() >= later.bytes() / 8
    };
    pairs.filter(is_repeat).collect()
}

/// A run's last checkpoint may follow a periodic one at once. The last share then goes on past the usual pieces, with
/// as many bytes again. A copy of an older checkpoint is no such thing.
fn cut_double(cuts: &mut [bool], pieces: &[Piece], reads: &[Pass]) {
    let mut starts = (0..cuts.len()).filter(|&place| cuts[place]);
    let Some((last, before)) = starts.next_back().zip(starts.next_back()) else { return };
    let Some((periodic, rest)) = pieces[last..].split_at_checked(last - before) else { return };
    let usual = bytes_of(&pieces[before..last]);
    let is_copy = reads.last().is_some_and(|read| read.span.1 > periodic[0].pass.span.0);
    let latest = bytes_of(periodic);
    if latest.abs_diff(usual) < usual / 2 && bytes_of(rest) > latest / 4 * 3 && !is_copy {
        cuts[last + periodic.len()] = true;
    }
}

fn bytes_of(pieces: &[Piece]) -> u64 {
    pieces.iter().map(|piece| piece.pass.bytes()).sum()
}
