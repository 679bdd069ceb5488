//! What each restart read.

use serde::Serialize;

use super::phase::Phase;
use super::process::Role;
use super::requests::{ImageBurst, Sample};
use super::source::CheckpointSource;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Restart {
    /// Counts from 1.
    pub number: u32,
    pub source: CheckpointSource,
    /// The checkpoint that it restored, if that is in the trace and all its images are of that one.
    pub generation: Option<u32>,
    /// Its images were of different checkpoints.
    pub mixed: bool,
    pub status: RestartStatus,
    /// Why the job may not have run, although its images were read.
    pub doubt: Option<String>,
    /// The exit status and the signal of the process that failed.
    pub exit_status: Option<u8>,
    pub signal: Option<u8>,
    /// Set if DMTCP let the job go on, and it then failed at once.
    pub early_exit: Option<EarlyExit>,
    /// What `verify` finds wrong now, if it [went wrong](Self::went_wrong). The commands fill it in.
    pub causes: Vec<String>,
    /// The images that it was told to read, unless a later checkpoint has replaced one.
    #[serde(skip)]
    pub given: Vec<String>,
    /// Every image was measured.
    pub measured: bool,
    /// Why not, and what to type next time.
    pub reason: Option<String>,
    pub command: Option<String>,
    /// The start of `dmtcp_restart`, or the application's first open.
    pub start_s: Option<f64>,
    /// From `start_s` to the last image's last read. Unknown unless measured.
    pub duration_s: Option<f64>,
    /// From `start_s` until DMTCP let the last traced process go on.
    pub until_running_s: Option<f64>,
    /// The phases add up to `until_running_s`. There are none where that is unknown.
    pub phases: Vec<Phase>,
    /// An estimate of what the observer added to both: the most that it added to any image.
    pub observer_s: Option<f64>,
    pub bytes_read: u64,
    pub logical_bytes: u64,
    /// The length of the program's mappings of its files. When it read through those is not seen.
    pub mapped_bytes: u64,
    /// How much of them it used.
    pub estimated_mapped_bytes: Option<u64>,
    /// What the restored checkpoint stored in these images.
    pub bytes_written: Option<u64>,
    /// The size of the files that have their paths now.
    pub bytes_on_disk: Option<u64>,
    /// `bytes_read` a second, over `duration_s`. A restart that failed has none.
    pub bandwidth: Option<f64>,
    pub hosts: Vec<String>,
    pub unobserved_hosts: Vec<String>,
    pub images: Vec<RestartImage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct EarlyExit {
    pub exit_status: Option<u8>,
    pub signal: Option<u8>,
    /// How long the job ran.
    pub after_s: f64,
}

impl Restart {
    /// Whether it failed, or its job did at once.
    pub fn went_wrong(&self) -> bool {
        self.status == RestartStatus::Failed || self.early_exit.is_some()
    }

    /// Whether it mapped more than it read, so that its times say little.
    pub fn is_mapped(&self) -> bool {
        self.mapped_bytes > self.bytes_read
    }

    /// What it cost the job itself: the time until that ran again, or else until its last read, less the observer's.
    pub fn own_s(&self) -> Option<f64> {
        Some(
            (self.until_running_s.or(self.duration_s).filter(|_| !self.is_mapped())? - self.observer_s.unwrap_or(0.0))
                .max(0.0),
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RestartStatus {
    Restored,
    Failed,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RestartImage {
    pub path: String,
    /// The checkpoint that wrote it, and the path that it had then, if that is in the trace.
    pub generation: Option<u32>,
    pub written_as: Option<String>,
    pub role: Role,
    pub rank: Option<u32>,
    pub host: String,
    /// The pid of the restored process.
    pub pid: Option<u32>,
    pub program: String,
    pub status: RestartStatus,
    /// The reads of `mtcp_restart` were seen. If not, the counts hold only what the preload saw.
    pub measured: bool,
    pub reason: Option<String>,
    pub compressed: bool,
    /// Reads of the image file itself: compressed bytes under gzip, format probes included.
    pub reads: u64,
    pub bytes_read: u64,
    /// The bytes of both bursts.
    pub logical_bytes: u64,
    pub mapped_bytes: u64,
    pub estimated_mapped_bytes: Option<u64>,
    /// What its checkpoint stored.
    pub bytes_written: Option<u64>,
    /// The size of the file that has this path now, unless a later checkpoint replaced it.
    pub bytes_on_disk: Option<u64>,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub duration_s: Option<f64>,
    /// Time in reads of the file, by whichever process.
    pub read_s: Option<f64>,
    /// Time in reads of gzip's pipe; 0 if not compressed.
    pub gzip_wait_s: Option<f64>,
    /// An estimate of what the observer added: its start, and the stops that it made.
    pub observer_s: Option<f64>,
    pub observer_stops: Option<u64>,
    /// Header, then memory if measured.
    pub bursts: Vec<ImageBurst>,
    /// A selection of the logical reads.
    #[serde(skip)]
    pub samples: Vec<Sample>,
}
