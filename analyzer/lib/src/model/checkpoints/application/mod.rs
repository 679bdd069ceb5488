//! The checkpoints that an application writes itself, and its restarts from them.
//!
//! `recognition` says which files those are, unless the user has. `names` finds the name that each written file ended
//! up with. `shares` divides each process's writes into its shares of checkpoints, `savers` gathers those of a rank's
//! children, and `joining` puts them all together. `background` and `pause` tell what each cost. `finish`, `children`
//! and `peers` tell from the `evidence` whether the last was finished, and `left` what has become of the files since.

mod background;
mod children;
mod describe;
mod division;
mod evidence;
mod finish;
mod joining;
mod left;
mod names;
mod pause;
mod peers;
mod recognition;
mod renames;
mod restarts;
mod rhythm;
mod savers;
mod shares;
mod steps;
mod traits;
mod unseen_renames;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::left::Aftermath;
use self::names::Naming;
pub use self::recognition::recognise;
use self::shares::Share;
pub use self::traits::APPLICATION;
pub use self::unseen_renames::add_unseen_renames;
use super::found::Found;
use super::judge::Judge;
use crate::checkpoint_files::{self, CheckpointFiles};
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::report::{Checkpoint, elapsed};

pub fn find(job: &Job, options: &Options, judge: &mut Judge) -> Found {
    if options.checkpoint_files.is_empty() {
        return Found::default();
    }
    let naming = Naming::of(job, &options.checkpoint_files);
    let writers = job.processes().map(|(_, member)| shares::of(member, naming.pieces_of(member)));
    let mut writers: Vec<_> = writers.filter(|shares| !shares.is_empty()).collect();
    background::settle(job, &mut writers);
    finish::settle(job, &mut writers);
    let mut joined = joining::join(job, savers::of(job, writers));
    joined.iter_mut().for_each(|together| peers::settle(&mut together.shares));
    joining::miss_newcomers(job, &mut joined);
    let aftermath = Aftermath::of(job, &naming.renames);
    let (mut checkpoints, mut last_of_job) = (Vec::<Checkpoint>::new(), FxHashMap::default());
    for (place, together) in joined.iter().enumerate() {
        let mut checkpoint = describe::checkpoint(job, together, &aftermath, options);
        (checkpoint.generation, checkpoint.recognised) = (place as u32 + 1, options.are_recognised);
        checkpoint.is_of_other_job = together.job > 0;
        if let Some(before) = last_of_job.insert(together.job, place) {
            let last = &checkpoints[before];
            let resumed = last.pause_start_s.map(|start| start + last.pause_s.unwrap_or(0.0));
            let is_same_run = is_same_run(job, &joined[before].shares, &together.shares);
            checkpoint.since_previous_s = elapsed(resumed, checkpoint.pause_start_s).filter(|_| is_same_run);
            checkpoint.overwrites_previous = aftermath.is_overwritten_by(&joined[before], together);
        }
        checkpoints.push(checkpoint);
    }
    judge.rule(&mut checkpoints, |place, checkpoint| aftermath.left_by(&joined[place], checkpoint.in_progress));
    let restarts = restarts::find(job, &joined, &checkpoints, &naming.renames, options);
    Found { checkpoints, restarts }
}

/// Whether one process wrote in both, or forked a writer of each.
fn is_same_run(job: &Job, earlier: &[Share], later: &[Share]) -> bool {
    let (next, start) = (later[0].member, earlier[0].start);
    let forker =
        next.predecessor.map(|place| &job.members[place]).filter(|it| it.identity.program == next.identity.program);
    [Some(next), forker].into_iter().flatten().any(|it| {
        it.aligned(it.identity.start) <= start && it.aligned(it.fate.end) >= next.aligned(next.identity.start)
    })
}

/// The globs that match nothing that was read, written, or given a name.
pub fn unmatched(job: &Job, globs: &CheckpointFiles) -> Vec<String> {
    let is_meant = |&place: &usize| !globs.globs()[place].eq_ignore_ascii_case(checkpoint_files::NONE);
    let (mut left, naming) = (BTreeSet::from_iter((0..globs.globs().len()).filter(is_meant)), Naming::of(job, globs));
    for (_, member) in job.processes() {
        if left.is_empty() {
            break;
        }
        let (pieces, passes) = (naming.pieces_of(member), member.passes().writes.iter().chain(&member.passes().reads));
        for path in passes.map(|pass| &*pass.path).chain(pieces.iter().map(|piece| &*piece.path)) {
            globs.matching(path).iter().for_each(|place| _ = left.remove(place));
        }
    }
    left.into_iter().map(|place| globs.globs()[place].clone()).collect()
}
