//! A job's status, as every output gets it. A name that ends in `_at` is in seconds since the Unix epoch.

use serde::Serialize;

use crate::model::{CheckpointSource, Role};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// Unknown if the processes that have not ended are all on other nodes.
    pub running: Option<bool>,
    /// The last event.
    pub last_seen_at: Option<f64>,
    /// The last complete one.
    pub last_checkpoint: Option<LastCheckpoint>,
    /// From that checkpoint, a later restart or the start, until now or the job's end.
    pub work_at_risk_s: Option<f64>,
    pub in_progress: Option<InProgress>,
    /// A later one that will never be complete.
    pub failed_checkpoint: Option<FailedCheckpoint>,
    /// For each file system that the last checkpoint is on, and that this node can see.
    pub room: Vec<Room>,
    pub warnings: Vec<String>,
}

impl Status {
    /// Whether a checkpoint that is still there was finished within `max_age_s`.
    pub fn is_protected(&self, max_age_s: f64) -> bool {
        let is_recent = |last: &LastCheckpoint| last.images_gone == 0 && last.age_s.is_some_and(|age| age <= max_age_s);
        self.last_checkpoint.as_ref().is_some_and(is_recent)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LastCheckpoint {
    pub generation: u32,
    pub source: CheckpointSource,
    pub finished_at: Option<f64>,
    pub age_s: Option<f64>,
    pub stored_bytes: u64,
    pub images: u64,
    /// Those that are not at their paths now.
    pub images_gone: u64,
    pub folder: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InProgress {
    pub generation: u32,
    pub started_at: Option<f64>,
    pub elapsed_s: Option<f64>,
    pub images_begun: u64,
    pub images_written: u64,
    pub stored_bytes: u64,
    pub slowest: Option<Writer>,
}

/// A process that has yet to finish its image.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Writer {
    pub role: Role,
    pub rank: Option<u32>,
    pub host: String,
    pub pid: u32,
    /// In the writes that have returned, and in the last complete checkpoint.
    pub logical_bytes: u64,
    pub last_logical_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailedCheckpoint {
    pub generation: u32,
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Room {
    pub folder: String,
    /// As the file system tells it, which is without a user's quota.
    pub available_bytes: u64,
    /// An estimate: what the last checkpoint stored there, less what one in progress already has.
    pub needed_bytes: u64,
    pub fits: bool,
}
