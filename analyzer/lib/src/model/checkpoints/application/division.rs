//! Says where one save of a process ends and the next begins.
//!
//! The rhythm comes first. What the files show then overrules it: their steps, a file that is written anew, one that
//! stays open, and a folder that is renamed as a whole.

use ckptrace_shared::metadata::{Origin, Standing};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Piece, bytes_of};
use super::rhythm::{self, Recurrence, middle};
use super::steps;
use crate::model::job::Member;
use crate::model::summary::{JITTER, Pass};
use crate::paths;
use crate::read::Time;

/// A file is of a save's bulk if it has this part of the largest. The others are manifests and markers, which a library
/// may write many times in one save.
const PART_OF_LARGEST: u64 = 16;

struct Division<'a> {
    pieces: &'a [Piece<'a>],
    patterns: Vec<String>,
    /// The idle time before each piece.
    gaps: Vec<Time>,
    least_bulk: u64,
    /// The process may have been started to write one save.
    is_helper: bool,
    /// Whether each piece begins a save.
    cuts: Vec<bool>,
}

/// For each of `pieces`, whether it begins a save.
pub fn cuts(member: &Member, pieces: &[Piece]) -> Vec<bool> {
    let least_bulk = pieces.iter().map(|piece| piece.pass.bytes()).max().unwrap_or(0) / PART_OF_LARGEST;
    let span = |piece: &Piece| {
        // An index may be written once, and stay open for the whole run.
        let open = piece.pass.opened.zip(piece.pass.closed).filter(|_| piece.pass.bytes() >= least_bulk);
        let (start, end) = open.unwrap_or(piece.pass.span);
        (piece.staged.map_or(start, |(staged, _)| staged.min(start)), end)
    };
    let gaps = rhythm::gaps(member.identity.start, pieces.iter().map(span));
    let patterns: Vec<_> = pieces.iter().map(|piece| paths::pattern(&piece.path)).collect();
    let is_helper = member.identity.origin == Origin::Fork
        || member.identity.standing == Standing::Helper
        || member.kind != ProgramKind::Application;
    let mut division = Division { pieces, patterns, gaps, least_bulk, is_helper, cuts: Vec::new() };
    division.cuts = rhythm::rests(&division.gaps, division.recurrence());
    division.keep_openings_whole();
    division.follow_steps();
    division.cut_at_repeats();
    cut_double(&mut division.cuts, pieces, &member.passes().reads);
    division.keep_folders_whole();
    division.cuts
}

impl Division<'_> {
    fn bulk(&self) -> impl Iterator<Item = (usize, &Piece<'_>)> {
        self.pieces.iter().enumerate().filter(|(_, piece)| piece.pass.bytes() >= self.least_bulk)
    }

    fn recurrence(&self) -> Recurrence {
        let paths: FxHashSet<_> = self.bulk().map(|(_, piece)| &piece.path).collect();
        match self.bulk().map(|(place, _)| &self.patterns[place]).collect::<FxHashSet<_>>().len() {
            _ if paths.len() < self.bulk().count() => Recurrence::OfPaths,
            kinds if kinds < paths.len() => Recurrence::OfKinds,
            _ => Recurrence::None,
        }
    }

    /// A program may take its time over one file. So a rest while a file is open ends a save only if the file is one that
    /// the program keeps from save to save.
    fn keep_openings_whole(&mut self) {
        let mut openings: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
        self.pieces.iter().enumerate().for_each(|(place, it)| openings.entry(it.pass.opening).or_default().push(place));
        let firsts = openings.values().map(|places| places[0]);
        let between_openings = middle(firsts.filter(|&first| first > 0 && self.cuts[first]).map(|it| self.gaps[it]));
        for places in openings.values() {
            let first = self.pieces[places[0]].pass;
            let waited =
                first.opened.map_or(0, |opened| first.bulk_start.unwrap_or(first.span.0).saturating_sub(opened));
            for pair in places.windows(2) {
                let Some(cut) = (pair[0] + 1..=pair[1]).find(|&place| self.cuts[place]) else { continue };
                let (before, pass, gap) = (self.pieces[pair[0]].pass, self.pieces[pair[1]].pass, self.gaps[cut]);
                // A library that fills a file in stripes reads it back for each.
                let is_striped = pass.read_back >= pass.bytes() / 2;
                let is_step = before.has_header || before.is_synced || pass.growth_past(pass.base).is_none();
                // A helper is started for one save, and so has no earlier rest to go by.
                let has_rested_before = !self.is_helper && (gap > self.gaps[0] / 2 || waited > gap / 2);
                let is_kept = match between_openings {
                    _ if pass.is_fresh => true,
                    Some(usual) => gap > usual / 2,
                    None => gap > JITTER && (has_rested_before || is_step && !is_striped),
                };
                if !is_kept {
                    self.cuts[cut..=pair[1]].fill(false);
                }
            }
        }
    }

    /// Files of two steps are of two saves, however close. Those of one step are of one, unless a full rest parts them.
    fn follow_steps(&mut self) {
        let steps = steps::of(self.pieces.iter().map(|piece| piece.path.as_str()), &self.patterns);
        let mut last_of_kind = FxHashMap::default();
        let pairs =
            self.bulk().filter_map(|(place, _)| Some((last_of_kind.insert(&self.patterns[place], place)?, place)));
        let changes: Vec<_> = pairs.filter(|&(earlier, later)| steps[earlier] != steps[later]).collect();
        // A number that changes within most saves counts files.
        let count = |save: &mut usize, &is_cut| {
            *save += usize::from(is_cut);
            Some(*save)
        };
        let saves: Vec<_> = self.cuts.iter().scan(0, count).collect();
        let mixed = changes.iter().filter(|&&(earlier, later)| saves[earlier] == saves[later]);
        let mixed: FxHashSet<_> = mixed.map(|&(_, later)| saves[later]).collect();
        if mixed.len() * 2 > saves.last().copied().unwrap_or(0) {
            return;
        }
        self.cut_between(changes);
        let is_same_step = |place: usize| !steps[place].is_empty() && steps[place] == steps[place - 1];
        let cuts = (1..self.cuts.len()).filter(|&place| self.cuts[place]);
        let (within, between): (Vec<_>, Vec<_>) = cuts.partition(|&place| is_same_step(place));
        let Some(rest) = middle(between.into_iter().map(|place| self.gaps[place])) else { return };
        within.into_iter().for_each(|place| self.cuts[place] = self.gaps[place] > rest / 3 * 2);
    }

    /// No file of the bulk is written whole twice in one save.
    fn cut_at_repeats(&mut self) {
        let mut last_of_path = FxHashMap::default();
        let pairs = self.pieces.iter().enumerate();
        let pairs = pairs.filter_map(|(place, piece)| Some((last_of_path.insert(&piece.path, place)?, place)));
        let is_repeat = |&(earlier, later): &(usize, usize)| {
            let (earlier, later) = (self.pieces[earlier].pass, self.pieces[later].pass);
            let growth = later.range.zip(earlier.range).map_or(u64::MAX, |(new, old)| new.1.saturating_sub(old.1));
            // Within one opening, MPI-IO's sieving and HDF5's fill values write the same places twice.
            let writes_over =
                later.opening != earlier.opening && later.bytes().saturating_sub(growth) > earlier.bytes() / 2;
            (later.is_fresh || writes_over) && earlier.bytes() >= self.least_bulk.max(later.bytes() / 8)
        };
        self.cut_between(pairs.filter(is_repeat).collect());
    }

    /// Parts each pair of pieces at the longest gap between them. The pairs are in the order of their later pieces.
    fn cut_between(&mut self, pairs: Vec<(usize, usize)>) {
        let (mut pairs, mut latest_cut) = (pairs.into_iter().peekable(), 0);
        for place in 0..self.pieces.len() {
            latest_cut = if self.cuts[place] { place } else { latest_cut };
            if let Some((earlier, _)) = pairs.next_if(|&(_, later)| later == place).filter(|it| it.0 >= latest_cut) {
                latest_cut = (earlier + 1..=place).max_by_key(|&between| self.gaps[between]).unwrap_or(place);
                self.cuts[latest_cut] = true;
            }
        }
    }

    /// The files that one rename of their folder puts in place are of one save.
    fn keep_folders_whole(&mut self) {
        let mut last_of_commit = FxHashMap::default();
        for (place, piece) in self.pieces.iter().enumerate() {
            let Some(commit) = piece.commit.filter(|commit| commit.rename.to.len() < piece.path.len()) else {
                continue;
            };
            if let Some(earlier) = last_of_commit.insert(std::ptr::from_ref(commit.rename), place) {
                self.cuts[earlier + 1..=place].fill(false);
            }
        }
    }
}

/// A run's last checkpoint may follow a periodic one at once. The last share then goes on past the usual pieces, with
/// as many bytes again. A copy of an older checkpoint is no such thing.
fn cut_double(cuts: &mut [bool], pieces: &[Piece], reads: &[Pass]) {
    let mut starts = (0..cuts.len()).filter(|&place| cuts[place]);
    let Some((last, before)) = starts.next_back().zip(starts.next_back()) else { return };
    let Some((periodic, rest)) = pieces[last..].split_at_checked(last - before) else { return };
    let usual = bytes_of(&pieces[before..last]);
    let is_one_file = |piece: &Piece| periodic.iter().any(|it| it.pass.opening == piece.pass.opening);
    let is_copy = reads.last().is_some_and(|read| read.span.1 > periodic[0].pass.span.0);
    let latest = bytes_of(periodic);
    if latest.abs_diff(usual) < usual / 2
        && bytes_of(rest) > latest / 4 * 3
        && !is_copy
        && !rest.first().is_some_and(is_one_file)
    {
        cuts[last + periodic.len()] = true;
    }
}
