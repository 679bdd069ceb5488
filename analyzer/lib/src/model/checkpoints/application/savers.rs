//! Who takes part in checkpoints: a process, or a rank that starts new processes for each save.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rhythm::{gaps, usual_gap};
use super::shares::Share;
use crate::model::job::{Job, Member, ranks};
use crate::model::report::State;
use crate::read::Time;

/// One child of a save follows another within this time, where no longer gap shows the rhythm.
const HANDOVER: Time = 1_000_000_000;

pub struct Saver<'a> {
    /// In the order of time. Each has at least one share.
    pub saves: Vec<Vec<Share<'a>>>,
    /// On the aligned clock.
    pub span: (Time, Time),
    /// How it stands, unless it ended well.
    pub unfinished: Option<State>,
    /// Its last save has fewer processes than the one before.
    pub lacks_a_child: bool,
}

/// The processes that descend from one rank.
struct Family<'a> {
    /// The latest program of the process that the launcher started.
    head: &'a Member,
    span: (Time, Time),
    has_rank: bool,
}

/// `writers` holds the shares of each process.
pub fn of<'a>(job: &'a Job, writers: Vec<Vec<Share<'a>>>) -> Vec<Saver<'a>> {
    let mut families = FxHashMap::default();
    for (_, member) in job.processes() {
        let (start, end) = span(member);
        let new = Family { head: member, span: (start, end), has_rank: false };
        let family = families.entry(ranks::family_of(member)).or_insert(new);
        family.head = if member.identity.pid == family.head.identity.pid { member } else { family.head };
        family.span.1 = family.span.1.max(end);
        family.has_rank |= member.rank.is_some();
    }
    let mut by_family: BTreeMap<_, Vec<_>> = BTreeMap::new();
    writers
        .into_iter()
        .for_each(|shares| by_family.entry(ranks::family_of(shares[0].member)).or_default().push(shares));
    let mut savers = Vec::new();
    for (id, writers) in by_family {
        let family = &families[&id];
        let is_child = |member: &Member| member.identity.pid != family.head.identity.pid && !member.called_mpi;
        if family.has_rank && writers.iter().all(|shares| shares.len() == 1 && is_child(shares[0].member)) {
            savers.push(rank(family, writers.into_iter().flatten().collect()));
        } else {
            savers.extend(writers.into_iter().map(process));
        }
    }
    savers
}

fn span(member: &Member) -> (Time, Time) {
    (member.aligned(member.identity.start), member.aligned(member.fate.end))
}

fn unfinished(member: &Member) -> Option<State> {
    (!member.has_ended_well()).then_some(member.state)
}

fn process(shares: Vec<Share>) -> Saver {
    let member = shares[0].member;
    let saves = shares.into_iter().map(|share| vec![share]).collect();
    Saver { saves, span: span(member), unfinished: unfinished(member), lacks_a_child: false }
}

/// A save ends at a long gap between two children, or where a file is written anew.
fn rank<'a>(family: &Family, mut shares: Vec<Share<'a>>) -> Saver<'a> {
    shares.sort_by_key(|share| share.start);
    let gaps = gaps(family.span.0, shares.iter().map(|share| (share.start, share.end)));
    let long = (usual_gap(&gaps[1..]) / 5).max((gaps[0] / 5).min(HANDOVER));
    let (mut saves, mut written) = (Vec::<Vec<Share>>::new(), FxHashSet::default());
    for (share, gap) in shares.into_iter().zip(gaps) {
        let is_anew = share.pieces.iter().any(|piece| piece.pass.is_fresh && written.contains(&piece.path));
        if saves.is_empty() || gap > long || is_anew {
            saves.push(Vec::new());
            written.clear();
        }
        written.extend(share.pieces.iter().map(|piece| piece.path.clone()));
        saves.last_mut().expect("the first share began one").push(share);
    }
    let children = saves.last().into_iter().flatten().map(|share| share.member);
    let unfinished = [family.head].into_iter().chain(children).find_map(unfinished);
    let lacks_a_child = matches!(&saves[..], [.., before, last] if last.len() < before.len());
    Saver { saves, span: family.span, unfinished, lacks_a_child }
}
