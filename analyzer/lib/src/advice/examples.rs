//! Reports for tests to vary. As they come, nothing in them is worth a finding.

use crate::model::{Checkpoint, Image, Report, Restart, RestartStatus, Role};

pub const MIB: u64 = 1 << 20;

/// A plain, synced checkpoint of ranks with these sizes and write times.
pub fn checkpoint(ranks: &[(u64, f64)]) -> Checkpoint {
    let image = |(rank, &(bytes, seconds)): (u32, &(u64, f64))| Image {
        path: format!("/scratch/ckpt_app_{rank}.dmtcp"),
        role: Role::Rank,
        rank: Some(rank),
        host: "node1".into(),
        complete: true,
        synced: true,
        logical_bytes: bytes,
        stored_bytes: bytes,
        stored_measured: true,
        duration_s: Some(seconds),
        write_s: Some(seconds),
        gzip_wait_s: Some(0.0),
        gzip_write_s: Some(0.0),
        fsync_s: Some(0.0),
        ..Image::default()
    };
    let bytes = ranks.iter().map(|rank| rank.0).sum();
    let duration_s = ranks.iter().map(|rank| rank.1).reduce(f64::max);
    Checkpoint {
        complete: true,
        synced: true,
        duration_s,
        pause_s: duration_s,
        logical_bytes: bytes,
        stored_bytes: bytes,
        total_bytes: bytes,
        images: (0..).zip(ranks).map(image).collect(),
        ..Checkpoint::default()
    }
}

/// One rank's 400 MiB, stored as 100 MiB.
pub fn gzip_checkpoint(compressing_s: f64, writing_s: f64) -> Checkpoint {
    let mut gzip = checkpoint(&[(400 * MIB, compressing_s + writing_s)]);
    (gzip.compressed, gzip.stored_bytes, gzip.total_bytes) = (true, 100 * MIB, 100 * MIB);
    let image = &mut gzip.images[0];
    (image.compressed, image.stored_bytes) = (true, 100 * MIB);
    (image.write_s, image.gzip_wait_s, image.gzip_write_s) = (Some(0.0), image.duration_s, Some(writing_s));
    gzip
}

pub fn restart(seconds: f64) -> Restart {
    Restart { status: RestartStatus::Restored, measured: true, duration_s: Some(seconds), ..Restart::default() }
}

pub fn history(checkpoints: impl IntoIterator<Item = Checkpoint>) -> Report {
    let numbered = (1..).zip(checkpoints).map(|(generation, checkpoint)| Checkpoint { generation, ..checkpoint });
    Report { checkpoints: numbered.collect(), duration_s: Some(100.0), ..Report::default() }
}
