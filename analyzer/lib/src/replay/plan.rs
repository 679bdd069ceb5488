//! Picks a checkpoint and its restart from a report, and says what to repeat.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::requests::Requests;
use crate::advice::{Costs, Lines};
use crate::model::{Checkpoint, Image, Report, Restart, RestartImage, RestartStatus};
use crate::text;

/// Each takes a thread and a descriptor.
const MOST_IMAGES: usize = 1000;
/// What gzip reads at a time, and stands in for its writes where they were not traced.
const GZIP_REQUEST: u64 = 32 << 10;

#[derive(Default)]
pub struct Selection {
    pub generation: Option<u32>,
    pub host: Option<String>,
    pub full_speed: bool,
}

pub struct Plan<'a> {
    pub checkpoint: &'a Checkpoint,
    /// A measured restart of that checkpoint.
    pub restart: Option<&'a Restart>,
    pub files: Vec<PlannedFile<'a>>,
    pub lines: Lines<'a>,
}

pub struct PlannedFile<'a> {
    pub image: &'a Image,
    pub restored: Option<&'a RestartImage>,
    pub writes: Requests,
    /// What gzip spent compressing before each write. Without it, the writes would meet a crowd that they never do.
    pub before_write: Duration,
    pub reads: Requests,
}

impl<'a> Plan<'a> {
    pub fn new(report: &'a Report, selection: &Selection) -> Result<Self> {
        let restart_of = |checkpoint: &Checkpoint| {
            let measured = |restart: &&Restart| restart.measured && restart.status != RestartStatus::Failed;
            report.restarts.iter().filter(measured).rfind(|restart| restart.generation == Some(checkpoint.generation))
        };
        let mut complete = report.checkpoints.iter().filter(|checkpoint| checkpoint.complete);
        let checkpoint = match selection.generation {
            Some(generation) => complete
                .find(|checkpoint| checkpoint.generation == generation)
                .with_context(|| format!("it holds no complete checkpoint {generation}"))?,
            None => complete
                // The one with which a job stopped has no pause to compare.
                .max_by_key(|checkpoint| (!checkpoint.is_of_stop(), restart_of(checkpoint).is_some()))
                .with_context(|| Costs::why_unknown(report))?,
        };
        let on_host = |image: &&Image| selection.host.as_ref().is_none_or(|host| *host == image.host);
        let images: Vec<_> = checkpoint.images.iter().filter(on_host).collect();
        let hosts = || checkpoint.nodes.iter().take(8).map(|node| &*node.host).collect::<Vec<_>>().join(", ");
        ensure!(!images.is_empty(), "that host wrote no image; the hosts include {}", text::printable(&hosts()));
        ensure!(
            images.len() <= MOST_IMAGES,
            "one machine replays at most {MOST_IMAGES} images; pick a node with --host"
        );
        let restart = restart_of(checkpoint);
        let files =
            images.into_iter().map(|image| PlannedFile::new(image, restart, selection)).collect::<Result<_>>()?;
        Ok(Self { checkpoint, restart, files, lines: Lines::of(report) })
    }

    pub fn is_paced(&self) -> bool {
        self.files.iter().any(|file| !file.before_write.is_zero())
    }

    /// Plain writes take as long as the kernel needs to find memory for its page cache. That can differ severalfold
    /// between memory that was just freed and other memory, and the job meets both. gzip's pace hides it.
    pub fn writes_twice(&self) -> bool {
        !self.checkpoint.compressed && !self.checkpoint.forked
    }

    pub fn write_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.writes.bytes()).fold(0, u64::saturating_add)
    }

    /// Of the earlier images that DMTCP renamed these over.
    pub fn replaced_bytes(&self) -> u64 {
        let renamed = self.files.iter().map(|file| file.image).filter(|image| image.rename_s.is_some());
        renamed.map(|image| image.replaced_bytes).fold(0, u64::saturating_add)
    }
}

impl<'a> PlannedFile<'a> {
    fn new(image: &'a Image, restart: Option<&'a Restart>, selection: &Selection) -> Result<Self> {
        ensure!(image.stored_bytes > 0, "the stored size of {} is unknown", text::printable(&image.path));
        let mut restored = restart.into_iter().flat_map(|restart| &restart.images);
        // One that was compressed or unpacked since is read in other requests.
        let restored =
            restored.find(|it| it.written_as.as_ref() == Some(&image.path) && it.compressed == image.compressed);
        let in_gzips_pieces = Requests::even(image.stored_bytes.div_ceil(GZIP_REQUEST), image.stored_bytes);
        let writes = match image.compressed {
            false => Requests::of(&image.bursts),
            true if image.stored_measured => Requests::even(image.stored_writes, image.stored_bytes),
            true => in_gzips_pieces.clone(),
        };
        let reads = match (restored, image.compressed) {
            (Some(restored), false) => Requests::of(&restored.bursts),
            (Some(restored), true) => Requests::even(restored.reads, restored.bytes_read),
            (None, false) => writes.clone(),
            (None, true) => in_gzips_pieces,
        };
        let paced = image.compressed && !selection.full_speed;
        let idle_s = image.duration_s.zip(image.gzip_write_s).filter(|_| paced).map_or(0.0, |(all, busy)| all - busy);
        let before_write = Duration::try_from_secs_f64(idle_s / writes.ops() as f64).unwrap_or_default();
        Ok(Self { image, restored, writes, before_write, reads })
    }

    /// DMTCP called fsync on it, even if too early to cover gzip's last write.
    pub fn syncs_at_once(&self) -> bool {
        self.image.synced || self.image.fsync_s.is_some_and(|seconds| seconds > 0.0)
    }
}
