//! Findings about the checkpoints that an application writes itself.

use crate::advice::{Costs, Finding, FindingKind};
use crate::model::{Checkpoint, Doubt, Report};
use crate::{checkpoint_files, paths, text};

/// Less than this is a header or an index.
const MUCH_BYTES: u64 = 1 << 20;

pub fn lookalikes(report: &Report) -> Option<Finding> {
    let recognition = report.recognition.as_ref()?;
    let (doubt, options) = (recognition.doubt?, checkpoint_files::as_options(&recognition.globs));
    let advice = match doubt {
        Doubt::Shards => "Give `summarize` the same option as this line, which reads the trace itself.",
        _ => "If they are, name them to see what each checkpoint costs, and how often to take one.",
    };
    Some(Finding {
        kind: FindingKind::LooksLikeCheckpoints,
        title: "Some files look like the program's own checkpoints".into(),
        evidence: format!(
            "The files {} are {}. They are not counted, because {}.",
            text::shell_line(&recognition.globs),
            recognition.reasons(),
            doubt.words()
        ),
        advice: advice.into(),
        command: format!("ckptrace report {}{options}", report.source_words()),
        seconds_at_stake: None,
    })
}

pub fn overwrites_only_copy(report: &Report) -> Option<Finding> {
    let overwriting: Vec<_> = report.checkpoints.iter().filter(|checkpoint| checkpoint.overwrites_previous).collect();
    let last = overwriting.last()?;
    let largest = last.images.iter().max_by_key(|image| image.stored_bytes)?;
    let exposed_s = overwriting.iter().map(|checkpoint| checkpoint.duration_s).sum::<Option<f64>>();
    let exposed = exposed_s.map(|seconds| format!(" For {} in all, no checkpoint was whole.", text::seconds(seconds)));
    Some(Finding {
        kind: FindingKind::OverwritesOnlyCopy,
        title: "Each save overwrites the only copy".into(),
        evidence: format!(
            "{} wrote over the one before, in {}.{}",
            text::counted(overwriting.len() as u64, "checkpoint"),
            largest.path,
            exposed.unwrap_or_default()
        ),
        advice: "A job that dies in a save then loses all its work. Write under another name and rename the file, or \
                 take turns between two names. Before you restart, check the file."
            .into(),
        command: super::verify_command(report, last),
        seconds_at_stake: None,
    })
}

pub fn staged_copy(report: &Report) -> Option<Finding> {
    let staged: Vec<_> = report.checkpoints.iter().filter(|checkpoint| checkpoint.staged_in.is_some()).collect();
    let last = staged.last()?;
    let (from, to) = (last.staged_in.as_deref()?, paths::folder(&last.images.first()?.path));
    // The copy takes the place of a rename.
    let copies_s = staged.iter().filter(|checkpoint| !checkpoint.background).map(|it| it.duration_s).sum();
    Some(Finding {
        kind: FindingKind::StagedCopy,
        title: "Checkpoints are written twice".into(),
        evidence: format!(
            "{} went to {from} first. That is on another file system than {to}, so the rename failed and {} copied.",
            text::counted(staged.len() as u64, "checkpoint"),
            if staged.len() == 1 { "it was" } else { "each was" },
        ),
        advice:
            "A copy takes time, and unlike a rename it can be cut short. Have the program make its temporary files \
                 beside the checkpoints; most take the folder from this variable."
                .into(),
        command: format!("export TMPDIR={}", text::shell_word(to)),
        seconds_at_stake: copies_s,
    })
}

/// Checkpoints repeat each other by their nature, so only what one save writes twice counts.
pub fn rewritten_in_a_save(report: &Report) -> Option<Finding> {
    let excess = |it: &Checkpoint| it.logical_bytes.saturating_sub(it.stored_bytes);
    let is_wasteful =
        |it: &&Checkpoint| !it.source.traits().has_images() && excess(it) >= it.stored_bytes.max(MUCH_BYTES);
    let wasteful: Vec<_> = report.checkpoints.iter().filter(is_wasteful).collect();
    let last = wasteful.last()?;
    let largest = last.images.iter().max_by_key(|image| image.logical_bytes)?;
    let read = Some(last.read_back_bytes).filter(|&bytes| bytes >= MUCH_BYTES);
    let read = read.map(|bytes| format!(" and read {}", text::bytes(bytes))).unwrap_or_default();
    let lost_s = |it: &&Checkpoint| Some(it.pause_s? * excess(it) as f64 / it.logical_bytes as f64);
    Some(Finding {
        kind: FindingKind::RedundantRequests,
        title: "A save writes the same bytes again".into(),
        evidence: format!(
            "Checkpoint {} wrote {}{read} to store {}, most of it in {}.",
            last.generation,
            text::bytes(last.logical_bytes),
            text::bytes(last.stored_bytes),
            largest.path
        ),
        advice:
            "Write each array in one call, or in the order in which the file stores it. In netCDF and HDF5, give it \
                 chunks of the shape that you write."
                .into(),
        command: format!("ckptrace report {} --checkpoint {} --images", report.trace_words(), last.generation),
        seconds_at_stake: wasteful.iter().map(lost_s).sum(),
    })
}

pub fn smaller_than_images(report: &Report) -> Option<Finding> {
    let source = |has_images| report.checkpoint_sources().into_iter().find(|it| it.traits().has_images() == has_images);
    let [images, own] = [source(true)?, source(false)?].map(|source| report.of_source(source));
    let (image_bytes, own_bytes) = (images.last_complete()?.stored_bytes, own.last_complete()?.stored_bytes);
    let (image_cost, own_cost) = (Costs::of(&images)?.checkpoint, Costs::of(&own)?.checkpoint);
    (image_bytes / 2 > own_bytes && image_cost.mean_s > own_cost.mean_s).then(|| Finding {
        kind: FindingKind::SmallerOwnCheckpoint,
        title: "The program's own checkpoints are cheaper than DMTCP's".into(),
        evidence: format!(
            "One takes {} and {}, where the images take {} and {}.",
            text::bytes(own_bytes),
            text::seconds(own_cost.mean_s),
            text::bytes(image_bytes),
            text::seconds(image_cost.mean_s),
        ),
        advice: "If the program can go on from its own, rely on those, and keep DMTCP for the end of the job's time."
            .into(),
        command: format!("ckptrace interval --trace {} --source application --mtbf 24h", report.trace_words()),
        seconds_at_stake: Some((image_cost.mean_s - own_cost.mean_s) * image_cost.count as f64),
    })
}
