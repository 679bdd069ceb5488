//! The checkpoints that DMTCP takes, alone or under MANA, and the restarts from them.
//!
//! `generations` finds which marks and images belong to one checkpoint. `describe` gives each checkpoint its figures,
//! from its `images` and the phases of each `pause`. `left` tells the judge what it left on disk.

mod commands;
mod describe;
mod generations;
mod images;
mod left;
mod pause;
mod restarts;
mod scripts;
mod traits;

pub use self::commands::find as commands;
use self::describe::Checkpoints;
pub use self::traits::{DMTCP, MANA};
use super::found::Found;
use super::judge::Judge;
use super::totals::add_up_restart;
use crate::model::job::{ImageOwners, Job, clock_offsets};
use crate::model::options::Options;

/// Puts the hosts of `job` on one clock, by the barriers of its checkpoints.
pub fn align_clocks(job: &mut Job) {
    let generations = generations::find(job);
    let barriers: Vec<_> =
        generations.iter().filter_map(|participants| generations::barrier(job, participants)).collect();
    job.align(clock_offsets(job, &barriers));
}

/// `trace` is the directory to name in commands.
pub fn find(job: &Job, trace: &str, options: &Options, judge: &mut Judge) -> (Found, ImageOwners) {
    let mut known = Checkpoints::of(job, generations::find(job));
    left::rule(job, &mut known.checkpoints, judge);
    let mut restarts = restarts::find(job, &known, trace);
    let owners = ImageOwners::of(&known.checkpoints, &restarts);

    let is_kept = |rank, path: &str| options.keeps_rank(rank) && options.keeps_path(path);
    for restart in &mut restarts {
        restart.images.retain(|image| is_kept(image.rank, &image.path));
        add_up_restart(restart);
    }
    let checkpoints = known.with_images(|image| is_kept(image.rank, &image.path));
    (Found { checkpoints, restarts }, owners)
}
