//! One history of all the checkpoints and restarts of a job.

use std::path::Path;
use std::sync::Arc;

use super::found::Found;
use super::judge::{Judge, Reach};
use crate::model::job::{ImageOwners, Job};
use crate::model::options::Options;
use crate::model::report::{Checkpoint, Restart};
use crate::text;

pub struct History {
    /// The checkpoints that pass the filters, with the files that do. They are numbered as without the filters.
    pub checkpoints: Vec<Checkpoint>,
    pub restarts: Vec<Restart>,
    pub owners: ImageOwners,
    /// The globs of the program's own checkpoints that match no file.
    pub unmatched_globs: Vec<String>,
}

/// The clocks of `job` must be aligned.
///
/// `traces` are the trace directories, and `reach` says how far back the files are compared with the disk.
pub fn history(job: &Job, traces: &[impl AsRef<Path>], options: &Options, reach: Reach) -> History {
    let mut judge = Judge::new(traces, reach);
    let trace = traces.first().map_or("DIR".into(), |trace| text::from_path(trace.as_ref()));
    let (of_images, owners) = super::dmtcp::find(job, &trace, options, &mut judge);
    let Found { mut checkpoints, mut restarts } = of_images.merge(super::application::find(job, options, &mut judge));

    let keeps = |start_s, has_images: bool| options.keeps_time(start_s) && (has_images || !options.filters_files());
    checkpoints.retain(|it| keeps(it.start_s.or(it.pause_start_s), !it.images.is_empty()));
    restarts.retain(|it| keeps(it.start_s, !it.images.is_empty()));
    let launch = Arc::new(super::dmtcp::commands(job, &checkpoints));
    checkpoints.iter_mut().for_each(|checkpoint| checkpoint.launch = launch.clone());
    History {
        checkpoints,
        restarts,
        owners,
        unmatched_globs: super::application::unmatched(job, &options.checkpoint_files),
    }
}
