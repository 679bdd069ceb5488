//! Whether a restart whose images were read gave a job that ran, and from one state.

use std::path::Path;

use ckptrace_shared::metadata::Source;

use super::attempts::Attempt;
use crate::model::checkpoints::History;
use crate::{image, text};

/// Whether its processes say that they come from different checkpoints.
pub fn is_mixed(group: &[Attempt]) -> bool {
    let mut labels = group.iter().flat_map(|attempt| &attempt.restored).filter_map(|it| it.dmtcp.restored_from);
    labels.next().is_some_and(|first| labels.any(|label| label != first))
}

/// Whether the processes of `first` waited for `later`, which restores another checkpoint of the same job.
pub fn shares_barrier(history: &History, first: &Attempt, later: &Attempt) -> bool {
    let passed = first.restored.iter().map(|member| member.aligned(member.identity.start)).min();
    let mut origins = later.readings.values().filter_map(|reading| reading.origin);
    passed.is_some_and(|passed| later.start() < passed)
        && first.checkpoint.is_some_and(|place| origins.any(|(_, path)| history.image_in(path, place).is_some()))
}

/// Why the job may never have run. DMTCP holds each loaded process until all of the job's are there, and only then
/// does a restored tracer begin its stream.
pub fn doubt(history: &History, group: &[Attempt]) -> Option<String> {
    if group.iter().flat_map(|attempt| &attempt.restored).any(|member| member.identity.source == Source::Preload) {
        return None;
    }
    let readings = || group.iter().flat_map(|attempt| attempt.readings.values());
    let checkpoint = group.iter().find_map(|attempt| attempt.checkpoint).map(|place| &history.checkpoints[place]);
    let in_header = || image::identify(Path::new(readings().next()?.path))?.processes.map(u64::from);
    let is_observed = readings().any(|it| it.loader.is_some_and(|loader| loader.identity.source == Source::Observer));
    let given = readings().count() as u64;
    match checkpoint.map(|checkpoint| checkpoint.images.len() as u64).or_else(in_header) {
        Some(needed) if given < needed => {
            let needed = text::counted(needed, "image");
            Some(format!("it read {} of the checkpoint's {needed}, and DMTCP waits for the rest", text::count(given)))
        }
        Some(_) if checkpoint.is_none_or(|checkpoint| checkpoint.pause_start_s.is_none()) => None,
        _ => is_observed.then(|| "its images were read, but no process was seen to run again".into()),
    }
}
