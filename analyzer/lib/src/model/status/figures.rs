//! A job's status, as every output gets it. A name that ends in `_at` is in seconds since the Unix epoch.

use serde::Serialize;

use crate::model::report::{CheckpointSource, Custody, Fault, OnDisk, Recognition, Role};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// Unknown if the processes that have not ended are all on other nodes.
    pub running: Option<bool>,
    /// If `ckptrace job` made the trace.
    pub job: Option<Supervised>,
    /// The time of the last event.
    pub last_seen_at: Option<f64>,
    /// The last complete checkpoint.
    pub last_checkpoint: Option<LastCheckpoint>,
    /// The newest that is whole on disk.
    pub whole_checkpoint: Option<LastCheckpoint>,
    /// From that checkpoint, a later restart or the start, until now or the job's end. If none is whole, but the last
    /// complete one may be, it counts from that.
    pub work_at_risk_s: Option<f64>,
    pub in_progress: Option<InProgress>,
    /// A later one that will never be complete.
    pub failed_checkpoint: Option<FailedCheckpoint>,
    /// For each file system that the last checkpoint is on, and that this node can see.
    pub room: Vec<Room>,
    /// As in a report.
    pub recognition: Option<Recognition>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Supervised {
    /// The program's, once it has ended.
    pub exit_status: Option<u8>,
    /// It was stopped with a last checkpoint, which still holds all its work.
    pub all_saved: bool,
    /// Has the job go on, unless it runs or has ended with 0.
    pub resume_command: Option<String>,
}

impl Status {
    /// Why no checkpoint that is whole on disk was finished within `max_age_s`. `None` if one was.
    pub fn why_unprotected(&self, max_age_s: f64) -> Option<String> {
        let too_old = |whole: &LastCheckpoint| match whole.age_s {
            Some(age_s) if age_s <= max_age_s => None,
            Some(age_s) => Some(format!("Checkpoint {} is whole, but {} old.", whole.generation, text::seconds(age_s))),
            None => Some(format!("Checkpoint {} is whole, but the trace does not tell its age.", whole.generation)),
        };
        let age = match &self.whole_checkpoint {
            Some(whole) => Some(too_old(whole)?),
            None => None,
        };
        let fault = match &self.last_checkpoint {
            Some(last) if last.on_disk == OnDisk::Whole => None,
            Some(last) => Some(format!("Checkpoint {} {}.", last.generation, last.verdict())),
            None => Some("No checkpoint is complete.".into()),
        };
        Some(Vec::from_iter(fault.into_iter().chain(age)).join(" "))
    }
}

impl LastCheckpoint {
    pub fn verdict(&self) -> String {
        self.on_disk.verdict(&self.faults, self.faulty_files)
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
    /// The images that are not at their paths now.
    pub images_gone: u64,
    pub folder: Option<String>,
    pub on_disk: OnDisk,
    pub custody: Option<Custody>,
    pub faults: Vec<Fault>,
    pub faulty_files: u64,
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
    /// Its bytes in the writes that have returned, and then in the last complete checkpoint.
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
    /// The free space as the file system tells it, which is without a user's quota.
    pub available_bytes: u64,
    /// An estimate: what the last checkpoint stored there, less what one in progress already has.
    pub needed_bytes: u64,
    pub fits: bool,
}
