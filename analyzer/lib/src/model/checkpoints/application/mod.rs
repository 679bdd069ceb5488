//! The checkpoints that an application writes itself, and its restarts from them.
//!
//! `names` finds the name that each written file ended up with. `shares` divides each process's writes into its shares
//! of checkpoints, `savers` gathers those of a rank's children, and `joining` puts them all together. `finish`,
//! `children` and `peers` tell from the `evidence` whether the last was finished,
//! and `left` what has become of the files since.

mod children;
mod describe;
mod evidence;
mod finish;
mod joining;
mod left;
mod names;
mod peers;
mod restarts;
mod savers;
mod shares;
mod traits;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use self::left::Aftermath;
use self::names::Renames;
use self::shares::Share;
pub use self::traits::APPLICATION;
use super::found::Found;
use super::judge::Judge;
use super::totals::add_up_restart;
use crate::checkpoint_files::CheckpointFiles;
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::report::{Checkpoint, Restart, elapsed};

/// Numbered from 1 in the order of time. A checkpoint of which the filters of `options` keep nothing is left empty.
pub fn find(job: &Job, options: &Options, judge: &mut Judge) -> Found {
    if options.checkpoint_files.is_empty() {
        return Found::default();
    }
    let renames = Renames::of(job, &options.checkpoint_files);
    let writers = job.processes().map(|(_, member)| shares::of(member, renames.pieces_of(member)));
    let mut writers: Vec<_> = writers.filter(|shares| !shares.is_empty()).collect();
    finish::settle(job, &mut writers);
    let mut joined = joining::join(savers::of(job, writers));
    joined.iter_mut().for_each(|together| peers::settle(&mut together.shares));
    joining::miss_newcomers(job, &mut joined);
    let mut checkpoints: Vec<Checkpoint> = Vec::new();
    for (place, together) in joined.iter().enumerate() {
        let mut checkpoint = describe::checkpoint(job, together, options);
        checkpoint.generation = place as u32 + 1;
        if let Some(last) = checkpoints.last().filter(|_| is_same_run(job, &joined[place - 1].shares, &together.shares))
        {
            let resumed = last.pause_start_s.zip(last.pause_s).map(|(start, pause)| start + pause);
            checkpoint.since_previous_s = elapsed(resumed, checkpoint.pause_start_s);
        }
        checkpoints.push(checkpoint);
    }
    let aftermath = Aftermath::of(job, &renames);
    judge.rule(&mut checkpoints, |place, checkpoint| aftermath.left_by(&joined[place], checkpoint.in_progress));
    let mut restarts = restarts::find(job, &joined, &renames, options);
    restarts.iter_mut().for_each(|restart| add_sizes(restart, &checkpoints));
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

/// What was written to the files that `restart` read. The size on disk counts only if nothing has replaced them since.
fn add_sizes(restart: &mut Restart, checkpoints: &[Checkpoint]) {
    let from = restart.images.iter().filter_map(|image| image.generation).min().unwrap_or(0);
    let later = checkpoints.iter().filter(|checkpoint| checkpoint.generation >= from);
    let images = later.flat_map(|checkpoint| checkpoint.images.iter().map(move |image| (checkpoint.generation, image)));
    let read: FxHashSet<_> = restart
        .images
        .iter()
        .flat_map(|image| [Some(image.path.clone()), image.written_as.clone()])
        .flatten()
        .collect();
    let (mut sizes, mut newest) = (FxHashMap::default(), FxHashMap::default());
    for (generation, image) in images.filter(|(_, image)| read.contains(&image.path)) {
        sizes.insert((generation, image.path.as_str()), image.stored_bytes);
        newest.insert(image.path.as_str(), image.start_s);
    }
    for image in &mut restart.images {
        image.bytes_written =
            image.generation.zip(image.written_as.as_deref()).and_then(|key| sizes.get(&key).copied());
        image.bytes_on_disk =
            image.bytes_on_disk.filter(|_| newest.get(&*image.path).is_none_or(|&start| start < image.start_s));
    }
    add_up_restart(restart);
}

/// The globs that match nothing that was read, written, or given a name.
pub fn unmatched(job: &Job, globs: &CheckpointFiles) -> Vec<String> {
    let (mut left, renames) = (BTreeSet::from_iter(0..globs.globs().len()), Renames::of(job, globs));
    for (_, member) in job.processes() {
        let (pieces, passes) = (renames.pieces_of(member), member.passes().writes.iter().chain(&member.passes().reads));
        for path in passes.map(|pass| &*pass.path).chain(pieces.iter().map(|piece| &*piece.path)) {
            globs.matching(path).iter().for_each(|place| _ = left.remove(place));
        }
    }
    left.into_iter().map(|place| globs.globs()[place].clone()).collect()
}
