//! The checkpoint that a job is in.

use rustc_hash::FxHashMap;

use super::figures::{InProgress, Writer};
use crate::model::job::{Job, Member};
use crate::model::report::{Checkpoint, Image, Role, earliest, seconds};
use crate::paths;

/// Until DMTCP has stopped and prepared the `living`, their checkpoint is not among the `checkpoints`.
pub fn of(
    job: &Job,
    living: &[&Member],
    checkpoints: &[Checkpoint],
    under_way: Option<&Checkpoint>,
    now: f64,
) -> Option<InProgress> {
    let stopping = living.iter().filter_map(|member| Some((member, member.dmtcp.episodes.last()?)));
    let stopping = stopping.filter(|(_, episode)| episode.label.is_none() && episode.resume.is_none());
    let stopping_s = earliest(stopping.map(|(member, episode)| job.moment(member, episode.start)));
    let started_at = on_clock(job, under_way.and_then(|it| it.pause_start_s.or(it.start_s)).or(stopping_s));
    let images = under_way.map_or(&[][..], |checkpoint| &checkpoint.images);
    (under_way.is_some() || stopping_s.is_some()).then(|| InProgress {
        generation: under_way.map_or(checkpoints.len() as u32 + 1, |checkpoint| checkpoint.generation),
        started_at,
        elapsed_s: started_at.map(|start| (now - start).max(0.0)),
        images_begun: images.len() as u64,
        images_written: images.iter().filter(|image| image.is_closed).count() as u64,
        stored_bytes: under_way.map_or(0, |checkpoint| checkpoint.stored_bytes),
        slowest: slowest(images, checkpoints.iter().rfind(|checkpoint| checkpoint.complete)),
    })
}

/// Of the unfinished images, that of a rank if there is one, and the one with most left by the last checkpoint's sizes.
fn slowest(images: &[Image], last: Option<&Checkpoint>) -> Option<Writer> {
    let earlier = last.iter().flat_map(|last| &last.images);
    let sizes: FxHashMap<_, _> = earlier.map(|image| (paths::base(&image.path), image.logical_bytes)).collect();
    let expected = |image: &Image| sizes.get(paths::base(&image.path)).copied();
    let left = |image: &Image| i128::from(expected(image).unwrap_or(0)) - i128::from(image.logical_bytes);
    let unfinished = images.iter().filter(|image| !image.complete);
    let image = unfinished.max_by_key(|image| (!image.is_closed, image.role == Role::Rank, left(image)))?;
    Some(Writer {
        role: image.role,
        rank: image.rank,
        host: image.host.clone(),
        pid: image.pid,
        logical_bytes: image.logical_bytes,
        last_logical_bytes: expected(image),
    })
}

/// `moment` in seconds since the Unix epoch, if the trace has dates.
pub fn on_clock(job: &Job, moment: Option<f64>) -> Option<f64> {
    let is_dated = job.members.iter().any(|member| member.identity.has_starts());
    moment.filter(|_| is_dated).map(|moment| seconds(job.origin) + moment)
}
