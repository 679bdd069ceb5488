//! What a trace says a checkpoint and a restart cost.

use serde::Serialize;

use super::{FailureModel, Spread};
use crate::model::{Checkpoint, Checkpointer, Image, Report, Restart, RestartStatus};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CostBasis {
    /// How long the application stood still.
    Pause,
    /// From the first image's open to the last write, standing in for the pause.
    Duration,
}

impl CostBasis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Duration => "write time",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Costs {
    pub basis: CostBasis,
    /// Over the complete checkpoints.
    pub checkpoint: Spread,
    /// The part of it inside calls on the files.
    pub in_calls: Option<Spread>,
    pub incomplete_checkpoints: u64,
    /// Until the job ran again, or else until its last read, less what the observer added.
    pub restart: Option<Spread>,
    /// The estimate that was taken off the mean of `restart`.
    pub observer_s: Option<f64>,
    /// Restarts that were slowed by being observed, and do not say by how much.
    pub uncorrected_restarts: u64,
    /// Compute time between checkpoints.
    pub interval: Option<Spread>,
    /// The longest that a checkpoint went on being written in the background.
    pub forked_write_s: Option<f64>,
    pub synced: bool,
    /// `ckptrace job` syncs them while the job computes.
    pub synced_by_job: bool,
    /// Of the last complete checkpoint.
    pub checkpointer: Checkpointer,
    /// Complete checkpoints that are left out, because gzip has been turned on or off since.
    #[serde(skip)]
    pub unlike_checkpoints: u64,
    /// And those that have no pause, because the job stopped with them.
    #[serde(skip)]
    pub stops: u64,
}

impl Costs {
    /// `None` if no complete checkpoint has a known time.
    pub fn of(report: &Report) -> Option<Self> {
        Self::by(report, CostBasis::Pause).or_else(|| Self::by(report, CostBasis::Duration))
    }

    pub fn by(report: &Report, basis: CostBasis) -> Option<Self> {
        let cost = |checkpoint: &Checkpoint| match basis {
            CostBasis::Pause => checkpoint.pause_s,
            CostBasis::Duration => checkpoint.stand_in_s(),
        };
        let counts = |restart: &&Restart| restart.status == RestartStatus::Restored && restart.own_s().is_some();
        let restarts = || report.restarts.iter().filter(counts);
        let observer_s = restarts().filter_map(|restart| restart.observer_s).reduce(|sum, next| sum + next);
        let forked = complete(report).filter(|checkpoint| checkpoint.background);
        Some(Self {
            basis,
            checkpoint: Spread::of(like_the_last(report).filter_map(cost).filter(|&cost| cost > 0.0))?,
            in_calls: Spread::of(like_the_last(report).filter_map(|checkpoint| checkpoint.in_calls_s)),
            incomplete_checkpoints: (report.checkpoints.len() - complete(report).count()) as u64,
            restart: Spread::of(restarts().filter_map(Restart::own_s)),
            observer_s: observer_s.map(|sum| sum / restarts().count() as f64),
            uncorrected_restarts: restarts()
                .filter(|one| one.source.traits().has_images() && one.measured && one.observer_s.is_none())
                .count() as u64,
            interval: Spread::of(report.checkpoints.iter().filter_map(|c| c.since_previous_s).filter(|&gap| gap > 0.0)),
            forked_write_s: forked.filter_map(|checkpoint| checkpoint.duration_s).reduce(f64::max),
            synced: like_the_last(report).all(|checkpoint| checkpoint.synced),
            synced_by_job: like_the_last(report).any(|checkpoint| checkpoint.synced_by_job),
            checkpointer: complete(report).next_back()?.checkpointer,
            stops: like_the_last(report).filter(|it| it.is_of_stop() && cost(it).is_none()).count() as u64,
            unlike_checkpoints: (complete(report).count() - like_the_last(report).count()) as u64,
        })
    }

    /// Why [`Self::of`] gave nothing.
    pub fn why_unknown(report: &Report) -> &'static str {
        match (report.checkpoints.len(), complete(report).count()) {
            (0, _) => "it holds no checkpoint",
            (_, 0) => "it holds no complete checkpoint",
            _ if complete(report).any(|checkpoint| checkpoint.background) => {
                "its checkpoints were written in the background, and the trace does not show how long the program stood \
                 still to hand them over; time the program's call that saves, and give that as --cost"
            }
            _ if complete(report).any(|checkpoint| checkpoint.mapped) => {
                "its checkpoints were written through mappings, whose time is not seen; time a save, and give that as --cost"
            }
            _ => "its checkpoints have no times",
        }
    }

    /// With a restart time of zero if none was measured.
    pub fn model(&self, mtbf_s: f64) -> FailureModel {
        let restart_s = self.restart.map_or(0.0, |restart| restart.mean_s);
        FailureModel { cost_s: self.checkpoint.mean_s, mtbf_s, restart_s }
    }

    /// The value for `-i`. A forked checkpoint must be written before the next one starts.
    pub fn launch_interval(&self, model: &FailureModel) -> u32 {
        model.whole_seconds().max(self.forked_write_s.unwrap_or(0.0).ceil() as u32)
    }

    /// What a reader must know to trust the cost.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.basis == CostBasis::Duration {
            let truth = if self.forked_write_s.is_some() { "far shorter" } else { "longer" };
            caveats.push(format!("The time to write the images stands in for the pause, which is {truth}."));
        }
        if self.incomplete_checkpoints > 0 {
            let left_out = text::counted(self.incomplete_checkpoints, "incomplete checkpoint");
            caveats.push(format!("The cost leaves out {left_out}."));
        }
        if self.unlike_checkpoints > 0 {
            let left_out = text::counted(self.unlike_checkpoints, "checkpoint");
            caveats.push(format!("The cost leaves out {left_out} from before gzip was turned on or off."));
        }
        if self.stops > 0 {
            let left_out = text::counted(self.stops, "checkpoint");
            caveats.push(format!("The cost leaves out {left_out} with which the job stopped."));
        }
        if !self.synced && !self.synced_by_job {
            let file = self.checkpointer.traits().words.file;
            caveats.push(format!("The {file}s were not synced, so the cost may be the page cache's speed."));
        }
        if !self.checkpointer.traits().has_images() && self.restart.is_some() {
            caveats.push("The restart time is that of reading the files. The program's start-up comes on top.".into());
        }
        if let Some(write_s) = self.forked_write_s {
            let write = text::seconds(write_s);
            caveats.push(format!("Forked checkpoints wrote for up to {write}; no interval should be shorter."));
        }
        if let Some(observer_s) = self.observer_s {
            let added = text::seconds(observer_s);
            caveats.push(format!("The measured restart time leaves out an estimated {added} that the observer added."));
        }
        if self.uncorrected_restarts > 0 {
            let restarts = text::counted(self.uncorrected_restarts, "restart");
            caveats
                .push(format!("The trace does not say what observing added to {restarts}; untraced, it takes less."));
        }
        caveats
    }
}

pub(super) fn complete(report: &Report) -> impl DoubleEndedIterator<Item = &Checkpoint> {
    report.checkpoints.iter().filter(|checkpoint| checkpoint.complete)
}

/// The complete checkpoints that went through gzip if the last did, and not if it did not.
pub(super) fn like_the_last(report: &Report) -> impl DoubleEndedIterator<Item = &Checkpoint> {
    let compressed = report.last_complete().map(|last| last.compressed);
    complete(report).filter(move |checkpoint| Some(checkpoint.compressed) == compressed)
}

/// What gzip added to the pauses, after the time that it saved in writes.
pub(super) struct GzipLoss {
    pub checkpoints: f64,
    pub compressing_s: f64,
    pub lost_s: f64,
}

impl GzipLoss {
    /// `None` unless the job still uses gzip, and would clearly be quicker without.
    pub fn of(report: &Report) -> Option<Self> {
        let mut loss = Self { checkpoints: 0.0, compressing_s: 0.0, lost_s: 0.0 };
        for checkpoint in like_the_last(report).filter(|checkpoint| !checkpoint.forked) {
            let Some(spent_s) = compressing_s(checkpoint) else { continue };
            // A launcher's image shrinks most, which says little about the bulk of the bytes.
            let largest = checkpoint.images.iter().max_by_key(|image| image.stored_bytes)?;
            // The bytes that gzip saved would have taken this long, at the speed that the storage showed.
            let storage_s = largest.gzip_write_s.unwrap_or(0.0) + largest.fsync_s.unwrap_or(0.0);
            let saved_s = storage_s * (largest.logical_bytes as f64 / largest.stored_bytes.max(1) as f64 - 1.0);
            loss.checkpoints += 1.0;
            loss.compressing_s += spent_s;
            loss.lost_s += spent_s - saved_s;
        }
        (loss.lost_s >= 0.2 * loss.checkpoints.max(1.0) && loss.lost_s >= 0.25 * loss.compressing_s).then_some(loss)
    }
}

/// The longest that a process waited for its gzip, less that gzip's writes. It needs gzip to be traced.
///
/// An image's whole duration would also count DMTCP's scan for zero pages, which a plain checkpoint makes too.
pub(super) fn compressing_s(checkpoint: &Checkpoint) -> Option<f64> {
    let of_image = |image: &Image| Some(image.gzip_wait_s? - image.gzip_write_s.filter(|_| image.stored_measured)?);
    let times: Option<Vec<f64>> = checkpoint.images.iter().filter(|image| image.compressed).map(of_image).collect();
    times?.into_iter().reduce(f64::max).filter(|&seconds| seconds > 0.0)
}

/// The storage speed, for the whole job, below which gzip saves more time in writes than it takes to compress.
pub(super) fn gzip_pays_below<'a>(checkpoints: impl Iterator<Item = &'a Checkpoint>) -> Option<f64> {
    let saved_and_spent = checkpoints.filter_map(|checkpoint| {
        Some((checkpoint.logical_bytes.saturating_sub(checkpoint.stored_bytes) as f64, compressing_s(checkpoint)?))
    });
    saved_and_spent.reduce(|sum, next| (sum.0 + next.0, sum.1 + next.1)).map(|(bytes, seconds)| bytes / seconds)
}
