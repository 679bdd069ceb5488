//! Tells whether the program went on while a thread or a child wrote its save.
//!
//! At such a file's open and close, the tracer notes how much CPU time the main thread or the parent has had. One that
//! waits for the writer gains none in between.

use ckptrace_shared::metadata::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use super::shares::{Manner, Share};
use crate::model::job::{Job, Member};
use crate::model::report::Role;
use crate::model::summary::Look;
use crate::read::Time;

/// In less time, the scheduler decides who runs. Such a save is judged together with the program's others.
const TELLING: Time = 50_000_000;
/// The program went on if it ran at this part of its usual pace. It shares cores and locks with the writer.
const PART_OF_PACE: f64 = 1.0 / 3.0;

/// What the looks at one or more saves add up to.
#[derive(Clone, Copy, Default)]
struct Watch {
    elapsed: Time,
    ran: u64,
    /// The nanoseconds that it would have run at its usual pace.
    due: f64,
    saves: u32,
    /// The saves during which it slept by the clock, as one does that waits for nobody.
    slept: u32,
}

impl Watch {
    fn add(&mut self, other: Self) {
        (self.elapsed, self.ran) = (self.elapsed.saturating_add(other.elapsed), self.ran.saturating_add(other.ran));
        (self.due, self.saves, self.slept) = (self.due + other.due, self.saves + other.saves, self.slept + other.slept);
    }

    fn went_on(&self) -> bool {
        self.slept * 2 > self.saves || self.ran as f64 > self.due * PART_OF_PACE
    }
}

/// Settles the manner of every share. `writers` holds those of each process.
pub fn settle(job: &Job, writers: &mut [Vec<Share>]) {
    let watched: Vec<_> = writers.iter().flatten().map(|share| watch(job, share)).collect();
    let mut of_owners: FxHashMap<u64, Watch> = FxHashMap::default();
    watched.iter().flatten().for_each(|&(owner, watch)| of_owners.entry(owner.identity.stream).or_default().add(watch));
    let shares = writers.iter_mut().flat_map(|shares| std::iter::repeat(shares.len()).zip(shares));
    for ((saves, share), watched) in shares.zip(watched) {
        let Some((owner, watch)) = watched else { continue };
        if (if watch.elapsed >= TELLING { watch } else { of_owners[&owner.identity.stream] }).went_on() {
            // A child that stays for several saves is sent the data for each.
            share.manner = fork(owner, share)
                .filter(|_| saves == 1)
                .map_or(Manner::WentOn, |(start, end)| Manner::Forked(start, end));
        }
    }
}

/// The process that may have gone on during `share`, and what was seen of it. `None` if it wrote the share itself.
fn watch<'a>(job: &'a Job, share: &Share<'a>) -> Option<(&'a Member, Watch)> {
    let (member, mut watch, mut openings, mut last) =
        (share.member, Watch::default(), FxHashSet::default(), None::<Look>);
    for piece in &share.pieces {
        let [Some(first), Some(second)] = piece.pass.looks else { continue };
        // A file that stays open from save to save is open while the program computes.
        if first.is_parent == second.is_parent && member.aligned(first.time) >= share.start {
            let (elapsed, ran) = (second.time.saturating_sub(first.time), second.cpu.saturating_sub(first.cpu));
            watch.add(Watch { elapsed, ran, ..Watch::default() });
            watch.slept |= u32::from(second.is_asleep);
            last = Some(second);
            openings.insert(piece.pass.opening);
        }
    }
    let watched = share.pieces.iter().filter(|piece| openings.contains(&piece.pass.opening));
    let bytes = watched.map(|piece| piece.pass.bytes()).fold(0, u64::saturating_add);
    let last = last.filter(|_| bytes >= share.bytes() / 2)?;
    let owner = if last.is_parent { parent(job, member)? } else { member };
    let age = member.aligned(last.time).saturating_sub(owner.aligned(owner.identity.start));
    let pace = (last.cpu as f64 / age.max(1) as f64).min(1.0);
    Some((owner, Watch { due: watch.elapsed as f64 * pace, saves: 1, ..watch }))
}

/// The process that `child` is a helper of. A rank is none, whoever started it, and nor is another program.
fn parent<'a>(job: &'a Job, child: &'a Member) -> Option<&'a Member> {
    let mut ancestors = std::iter::successors(Some(child), |member| member.predecessor.map(|it| &job.members[it]));
    let parent = ancestors.by_ref().take(4).find(|member| member.identity.pid != child.identity.pid)?;
    (child.role != Role::Rank && parent.identity.program == child.identity.program).then_some(parent)
}

/// When `parent` forked the writer of `share`.
fn fork(parent: &Member, share: &Share) -> Option<(Time, Time)> {
    let (child, forks) = (share.member, &parent.passes().forks);
    let &(start, end) = forks[..forks.partition_point(|fork| fork.0 <= child.identity.start)].last()?;
    let is_its = child.identity.origin == Origin::Fork && !std::ptr::eq(parent, child);
    is_its.then(|| (parent.aligned(start), parent.aligned(end)))
}
