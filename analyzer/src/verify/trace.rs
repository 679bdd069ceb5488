//! Sets images beside the trace of the job that wrote them.

use std::collections::{BTreeMap, BTreeSet};

use super::check::{CheckName, Checks, GO_BACK};
use super::sets::{Image, Set};
use crate::dmtcp;
use crate::model::Checkpoint;

/// The traced checkpoints that `set` may be. DMTCP's number repeats after a restart from an earlier one.
pub fn candidates<'a>(set: &Set, traced: &'a [Checkpoint]) -> Vec<&'a Checkpoint> {
    let (generation, processes) = (set.label().map(|(_, generation)| u64::from(generation)), set.processes());
    let is_candidate = |checkpoint: &&Checkpoint| {
        checkpoint.dmtcp_generation.is_none_or(|its| Some(its) == generation)
            && sizes(checkpoint).keys().any(|process| processes.contains(process))
    };
    traced.iter().filter(is_candidate).collect()
}

/// Uncompressed, by process, so that they hold however the files are named or compressed by now.
fn sizes(checkpoint: &Checkpoint) -> BTreeMap<&str, u64> {
    checkpoint.images.iter().filter_map(|it| Some((dmtcp::process_of_image(&it.path)?, it.logical_bytes))).collect()
}

pub fn check(set: &Set, candidates: &[&Checkpoint], checks: &mut Checks) {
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
            return checks.not_checked(CheckName::Trace, &image.path, detail);
        };
        if so_far.is_disjoint(&own) {
            let detail = format!(
                "By its size it is of the trace's checkpoint {its}, and others are of checkpoint {theirs}. DMTCP gave \
                 both one number, and would not notice. {GO_BACK}"
            );
            return checks.fail(CheckName::Trace, &image.path, detail);
        }
        so_far.retain(|number| own.contains(number));
    }
    if let Some(number) = common.and_then(|common| common.last().copied()) {
        checks.pass(CheckName::Trace, &set.folder, format!("The sizes are those of the trace's checkpoint {number}."));
    }
}
