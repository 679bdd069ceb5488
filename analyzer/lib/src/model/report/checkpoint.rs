//! What each checkpoint wrote, and what it cost.

use std::sync::Arc;

use serde::Serialize;

use super::commands::Commands;
use super::on_disk::{Custody, Fault, OnDisk};
use super::phase::{Phase, PhaseName, time_in};
use super::process::Role;
use super::requests::{ImageBurst, Sample};
use super::source::{CheckpointSource, Checkpointer};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Checkpoint {
    /// Counts from 1 through the whole history.
    pub generation: u32,
    pub source: CheckpointSource,
    pub checkpointer: Checkpointer,
    /// DMTCP's own number, which repeats after a restart from an earlier checkpoint.
    pub dmtcp_generation: Option<u64>,
    /// The save finished. Only `on_disk` tells whether it is still there.
    pub complete: bool,
    /// It is not complete because the job is still writing it.
    pub in_progress: bool,
    /// Why it is not complete.
    pub problems: Vec<String>,
    /// The verdict on all its files, whatever the filters keep.
    pub on_disk: OnDisk,
    /// The worst few reasons why it is not whole, the worst first.
    pub faults: Vec<Fault>,
    /// How many files have a fault, listed or not.
    pub faulty_files: u64,
    /// The first image's open.
    pub start_s: Option<f64>,
    /// From the first image's open to the last image's last write; for a program's own files, with their syncs.
    pub duration_s: Option<f64>,
    /// When the application began to be stopped.
    pub pause_start_s: Option<f64>,
    /// How long the application stood still, the longest over the ranks.
    pub pause_s: Option<f64>,
    /// The most of the pause that one process spent inside calls on its files.
    pub in_calls_s: Option<f64>,
    /// The phases add up to `pause_s`. There are none where that is unknown.
    pub phases: Vec<Phase>,
    /// The place in `images` of the process that they follow: the one with the longest pause.
    pub phases_of: Option<usize>,
    /// How long the application ran since the checkpoint before, if no restart lies between.
    pub since_previous_s: Option<f64>,
    /// The application went on while it was written. `pause_s` is then the stall, if that was measured.
    pub background: bool,
    /// Its files were found without `--checkpoint-files`.
    pub recognised: bool,
    /// Its files were written through mappings. Their sizes are known, and the time that they took is not.
    pub mapped: bool,
    /// It was written over the checkpoint before, in place.
    pub overwrites_previous: bool,
    /// The folder on another file system in which its files were written first, to be copied from there.
    pub staged_in: Option<String>,
    /// The bytes that were read from its files while they were written.
    #[serde(skip)]
    pub read_back_bytes: u64,
    /// Another job was writing into the same trace.
    #[serde(skip)]
    pub is_of_other_job: bool,
    /// Children wrote the images while the application went on.
    pub forked: bool,
    /// Some image went through gzip.
    pub compressed: bool,
    /// Every image was synced after its last write.
    pub synced: bool,
    /// Only `ckptrace job`'s checkpoints have one.
    pub custody: Option<Custody>,
    /// `ckptrace job` synced it after the pause, which `synced` does not count.
    pub synced_by_job: bool,
    /// Its processes exited without going on from it, as after the last one before a stop.
    #[serde(skip)]
    pub is_final: bool,
    /// This size and the next are those of the images alone.
    pub logical_bytes: u64,
    pub stored_bytes: u64,
    /// The images, the saved open files and the restart script.
    pub total_bytes: u64,
    /// This and what it replaces, which exist together until the rename.
    pub peak_bytes: u64,
    /// Logical bytes for each stored byte, if compressed.
    pub compression_ratio: Option<f64>,
    /// Stored bytes a second, over `duration_s`.
    pub bandwidth: Option<f64>,
    /// The image of a rank that took longest; of any process, if there is no rank.
    pub slowest: Option<Slowest>,
    pub roles: Vec<RoleFiles>,
    pub nodes: Vec<Node>,
    pub saved_files: Vec<SavedFile>,
    pub restart_script: Option<RestartScript>,
    /// Open files that it needs and did not save, and that lie on a node's own storage. At most 8 of each process.
    pub local_files: Vec<LocalFile>,
    /// How many of its images are not at their paths now. Known only for the last complete checkpoint.
    pub images_gone: Option<u64>,
    /// Ranks in order, then the other roles.
    pub images: Vec<Image>,
    /// How the job was launched under its checkpointer, and restarted.
    #[serde(skip)]
    pub launch: Arc<Commands>,
}

impl Checkpoint {
    /// What follows its name in a sentence on how it stands on disk.
    pub fn verdict(&self) -> String {
        self.on_disk.verdict(&self.faults, self.faulty_files)
    }

    /// Whether `ckptrace job` stopped the job with it.
    pub fn is_of_stop(&self) -> bool {
        self.is_final && self.synced_by_job
    }

    /// `duration_s`, where it may stand in for an unknown pause. The time that a thread or a mapping took may not.
    pub fn stand_in_s(&self) -> Option<f64> {
        self.duration_s.filter(|_| self.forked || !self.background && !self.mapped)
    }

    /// The process that the others waited for.
    pub fn last_to_finish(&self) -> Option<&Image> {
        self.images.iter().filter(|image| !image.phases.is_empty()).min_by(|a, b| a.wait_s().total_cmp(&b.wait_s()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LocalFile {
    pub path: String,
    pub host: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Slowest {
    /// Its place in `images`.
    pub image: usize,
    pub rank: Option<u32>,
    pub host: String,
    pub duration_s: f64,
    /// The median duration of the images that it was chosen from.
    pub median_s: f64,
}

/// The files of one role.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RoleFiles {
    /// The name of a [`Role`], `saved_files` or `restart_script`.
    pub role: &'static str,
    pub files: u64,
    pub logical_bytes: u64,
    pub stored_bytes: u64,
    /// Stored sizes.
    pub smallest: u64,
    pub largest: u64,
}

/// One host's share of a checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Node {
    pub host: String,
    /// The bytes of the host's images.
    pub stored_bytes: u64,
    pub roles: Vec<RoleFiles>,
    /// The host's memory when the checkpoint began.
    pub memory_available: Option<u64>,
    pub memory_total: Option<u64>,
    pub fits_in_memory: Option<bool>,
}

/// A copy, kept with the checkpoint, of a file that a process had open.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SavedFile {
    pub path: String,
    pub host: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RestartScript {
    pub path: String,
    pub bytes: u64,
    /// The coordinator was not traced, so this is the size of the file that is there now.
    pub from_disk: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Image {
    /// The final name, without `.temp`.
    pub path: String,
    /// Where it is now, if the job has renamed it since, or its folder was moved along with the trace.
    pub moved_to: Option<String>,
    pub role: Role,
    pub rank: Option<u32>,
    pub host: String,
    pub pid: u32,
    pub program: String,
    /// The processes that wrote it. Of several, `rank` is unknown, and the times in calls are the longest of any.
    pub writers: u64,
    /// It got its final name, and its gzip finished.
    pub complete: bool,
    pub compressed: bool,
    /// An fsync followed its last write.
    pub synced: bool,
    pub logical_bytes: u64,
    pub stored_bytes: u64,
    /// False if its gzip was not traced: `stored_bytes` is then the size on disk now, or 0.
    pub stored_measured: bool,
    /// The requests that reached the file: gzip's, if compressed.
    pub stored_writes: u64,
    /// When it was opened.
    pub start_s: Option<f64>,
    /// The end of its last write, gzip's included.
    pub end_s: Option<f64>,
    pub duration_s: Option<f64>,
    /// How long this process stood still.
    pub pause_s: Option<f64>,
    /// The process's time in writes to the file; 0 if compressed.
    pub write_s: Option<f64>,
    /// The process's time in writes to gzip's pipe; 0 if not compressed.
    pub gzip_wait_s: Option<f64>,
    /// gzip's time in writes to the file; 0 if not compressed.
    pub gzip_write_s: Option<f64>,
    pub fsync_s: Option<f64>,
    /// The time in the call that gave it its final name.
    #[serde(skip)]
    pub rename_s: Option<f64>,
    /// The size of an earlier checkpoint's image that had this path.
    #[serde(skip)]
    pub replaced_bytes: u64,
    /// Header, then memory.
    pub bursts: Vec<ImageBurst>,
    /// A selection of the logical writes.
    #[serde(skip)]
    pub samples: Vec<Sample>,
    /// The phases of this process's own pause.
    #[serde(skip)]
    pub phases: Vec<Phase>,
    /// The process has written all of it, though it may not have its name yet.
    #[serde(skip)]
    pub is_closed: bool,
    /// DMTCP renamed it over the image before, finished or not.
    #[serde(skip)]
    pub is_named: bool,
}

impl Image {
    pub fn wait_s(&self) -> f64 {
        time_in(&self.phases, |name| name == PhaseName::Wait)
    }

    /// The time in the writes that reached the file, and in fsync.
    pub fn writes_and_sync_s(&self) -> Option<f64> {
        Some(self.write_s? + self.gzip_write_s? + self.fsync_s?)
    }

    /// As [`Self::writes_and_sync_s`], with the open, close and rename where they were part of the pause.
    pub fn storage_s(&self) -> Option<f64> {
        Some(self.writes_and_sync_s()?.max(time_in(&self.phases, PhaseName::is_storage)))
    }
}

/// The newest of `checkpoints` that the job can go on from.
pub fn newest_whole(checkpoints: &[Checkpoint]) -> Option<&Checkpoint> {
    checkpoints.iter().rfind(|checkpoint| checkpoint.on_disk == OnDisk::Whole)
}
