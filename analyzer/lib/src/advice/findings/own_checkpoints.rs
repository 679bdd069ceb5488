//! Findings about the checkpoints that an application writes itself.

use crate::advice::{Costs, Finding, FindingKind, lookalikes};
use crate::model::Report;
use crate::text;

pub fn lookalikes(report: &Report) -> Option<Finding> {
    let groups = Some(lookalikes::groups(report)).filter(|_| report.checkpoint_files.is_empty())?;
    let (first, versions) = (groups.first()?, groups.iter().map(|group| group.versions).sum());
    let others = if groups.len() > 1 { format!(" and {} like it", groups.len() - 1) } else { String::new() };
    let bytes = text::bytes(groups.iter().map(|group| group.totals.bytes_written).sum());
    Some(Finding {
        kind: FindingKind::LooksLikeCheckpoints,
        title: "Some files look like the program's own checkpoints".into(),
        evidence: format!(
            "The job wrote {bytes} in {}, as {}{others}.",
            text::counted(versions, "whole file"),
            first.name
        ),
        advice: "If they are, name them to see what each checkpoint costs, and how often to take one.".into(),
        command: format!("ckptrace report {}{}", report.source_words(), lookalikes::options(report)),
        seconds_at_stake: None,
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
