//! Sets images beside the trace of the job that wrote them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::check::{CheckName, Checks, GO_BACK};
use super::sets::{Image, Set};
use crate::dmtcp;
use crate::model::{Checkpoint, Report};

/// The traced checkpoints that `set` may be. DMTCP's number repeats after a restart from an earlier one.
pub fn candidates<'a>(set: &Set, traced: &'a Report) -> Vec<&'a Checkpoint> {
    let (generation, processes) = (set.label().map(|(_, generation)| u64::from(generation)), set.processes());
    let is_candidate = |checkpoint: &&Checkpoint| {
        checkpoint.dmtcp_generation.is_none_or(|its| Some(its) == generation)
            && sizes(checkpoint).keys().any(|process| processes.contains(process))
    };
    traced.checkpoints.iter().filter(is_candidate).collect()
}

/// Uncompressed, by process, so that they hold however the files are named or compressed by now.
fn sizes(checkpoint: &Checkpoint) -> BTreeMap<&str, u64> {
    checkpoint.images.iter().filter_map(|it| Some((dmtcp::process_of_image(&it.path)?, it.logical_bytes))).collect()
}

/// Returns the traced checkpoint that `set` is. `origin` is when the trace starts, in seconds since the Unix epoch.
pub fn check<'a>(
    set: &Set,
    candidates: &[&'a Checkpoint],
    origin: Option<f64>,
    checks: &mut Checks,
) -> Option<&'a Checkpoint> {
    let sizes: Vec<_> = candidates.iter().map(|checkpoint| (checkpoint.generation, sizes(checkpoint))).collect();
    let sources = |image: &Image| {
        let (process, bytes) = image.process().zip(image.needs().map(|needs| needs.logical_bytes))?;
        let fitting = sizes.iter().filter(|(_, sizes)| sizes.get(process) == Some(&bytes));
        Some(fitting.map(|&(number, _)| number).collect::<BTreeSet<_>>())
    };
    let mut common: Option<BTreeSet<u32>> = None;
    for (image, own) in set.images.iter().filter_map(|image| Some((image, sources(image)?))) {
        let so_far = common.get_or_insert_with(|| own.clone());
        let (Some(its), Some(theirs)) = (own.last(), so_far.last()) else {
            let detail =
                "The trace has no checkpoint in which this process wrote an image of this generation and size.";
            checks.not_checked(CheckName::Trace, &image.path, detail);
            return None;
        };
        if so_far.is_disjoint(&own) {
            let detail = format!(
                "By its size it is of the trace's checkpoint {its}, and others are of checkpoint {theirs}. DMTCP gave \
                 both one number, and would not notice. {GO_BACK}"
            );
            checks.fail(CheckName::Trace, &image.path, detail);
            return None;
        }
        so_far.retain(|number| own.contains(number));
    }
    // Of those that DMTCP gave one number and that have the same sizes, the time tells.
    let distance = |checkpoint: &Checkpoint| Some((origin? + checkpoint.start_s? - set.taken() as f64 / 1e9).abs());
    let common = common?;
    let fitting = candidates.iter().rev().filter(|checkpoint| common.contains(&checkpoint.generation));
    let checkpoint = fitting.min_by(|a, b| distance(a).partial_cmp(&distance(b)).unwrap_or(Ordering::Equal))?;
    let detail = format!("The sizes are those of the trace's checkpoint {}.", checkpoint.generation);
    checks.pass(CheckName::Trace, &set.folder, detail);
    Some(checkpoint)
}
