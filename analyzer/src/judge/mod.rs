//! Whether a traced checkpoint is still sound, by the trace and the disk together.

use crate::model::{Checkpoint, OnDisk};

/// A checkpoint lists no more, since each of thousands may have thousands of replaced files.
pub const MOST_FAULTS: usize = 16;

/// The newest of `checkpoints` that the job can go on from.
pub fn protecting(checkpoints: &[Checkpoint]) -> Option<&Checkpoint> {
    checkpoints.iter().rfind(|checkpoint| checkpoint.on_disk == OnDisk::Whole)
}
