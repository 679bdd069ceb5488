//! What `verify` concludes.

use serde::Serialize;

use super::check::Check;
use crate::model::CheckpointSource;

#[derive(Debug, Serialize)]
pub struct Verdict {
    /// So is every checkpoint.
    pub ok: bool,
    /// The folder of the newest checkpoint that passed.
    pub newest_sound: Option<String>,
    /// The `path` of that one.
    pub newest_sound_path: Option<String>,
    /// It restarts from that one.
    pub command: Option<String>,
    /// The newest first.
    pub checkpoints: Vec<VerifiedCheckpoint>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct VerifiedCheckpoint {
    pub folder: String,
    /// Its folder, or its first file if the folder does not tell it from others.
    pub path: String,
    pub files: Vec<String>,
    pub source: CheckpointSource,
    /// No check failed. A program's own must also be known to be whole.
    pub ok: bool,
    /// How many checks are in doubt.
    pub doubts: u64,
    /// DMTCP's own number, or the trace's for a program's own.
    pub generation: Option<u32>,
    pub images: u64,
    pub stored_bytes: u64,
    /// When its last image was modified, in seconds since the Unix epoch.
    pub written_at: Option<f64>,
    pub command: Option<String>,
}
