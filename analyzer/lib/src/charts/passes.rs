//! Checkpoints and restarts in one shape: each is a pass over the job's images.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::lanes::{Lanes, Owner};
use super::requests::Requests;
use super::room::{Room, share_out};
use super::rounded;
use crate::model::{self, Checkpoint, ImageBurst, Part, Report, Restart, RestartImage, RestartStatus, Sample};
use crate::{dmtcp, text, view};

#[derive(Serialize)]
pub struct ChartedPass {
    #[serde(flatten)]
    pub summary: Overview,
    /// The slowest to be written first.
    pub images: Vec<ChartedImage>,
}

#[derive(Clone, Default, Serialize)]
pub struct Overview {
    pub is_restart: bool,
    pub number: u32,
    /// The checkpoint that it wrote or read.
    generation: Option<u32>,
    remark: String,
    start: Option<f64>,
    duration: Option<f64>,
    /// When the application stood still: a checkpoint's pause, or a restart until the job ran.
    pub pause_start: Option<f64>,
    pub pause: Option<f64>,
    /// Stored bytes by role.
    #[serde(skip)]
    pub roles: Vec<(&'static str, u64)>,
    /// Including those that the page has no room for.
    pub image_count: usize,
}

#[derive(Serialize)]
pub struct ChartedImage {
    pub lane: Option<usize>,
    #[serde(flatten)]
    pub figures: Figures,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Detail>,
}

#[derive(Clone, Serialize)]
pub struct Figures {
    name: String,
    host: String,
    pub remark: &'static str,
    pub start: Option<f64>,
    pub duration: Option<f64>,
    /// Stored in the file, or read from it. Unknown unless measured.
    bytes: Option<u64>,
    /// Only if compressed, as is `gzip`.
    logical: Option<u64>,
    /// Time in requests on the file, waiting for gzip, and in fsync.
    io: Option<f64>,
    gzip: Option<f64>,
    fsync: Option<f64>,
}

#[derive(Serialize)]
struct Detail {
    /// `[name, requests, bytes, stalled]`.
    bursts: Vec<(Part, u64, u64, Option<f64>)>,
    #[serde(flatten)]
    requests: Requests,
}

/// A pass with the images that the page has room for.
pub struct Chosen<'a> {
    summary: Overview,
    images: Vec<Candidate<'a>>,
}

struct Candidate<'a> {
    owner: Owner<'a>,
    path: &'a str,
    figures: Figures,
    bursts: &'a [ImageBurst],
    samples: &'a [Sample],
    /// How many requests to draw, if it is charted.
    points: Option<usize>,
}

/// The `featured` checkpoint and its restarts are served first, then the newest.
pub fn choose(report: &Report, featured: Option<u32>, room: Room) -> Vec<Chosen<'_>> {
    let restarts = room.newest(&report.restarts).iter().map(|restart| Chosen::restart(restart, report));
    let mut passes: Vec<_> = room.newest(&report.checkpoints).iter().map(Chosen::checkpoint).chain(restarts).collect();
    let mut queue: Vec<_> = passes.iter_mut().rev().collect();
    queue.sort_by_key(|pass| std::cmp::Reverse((pass.summary.generation == featured, pass.summary.generation)));

    let wishes = || queue.iter().map(|pass| pass.images.len());
    let (listed, charted) = (share_out(room.images, wishes()), share_out(room.charted_images, wishes()));
    // The slowest image is the one that the page opens on, so a quarter of the points is kept for those.
    let points = room.points * 3 / 4 / charted.iter().sum::<usize>().max(1);
    let slowest_points = points + room.points / 4 / queue.len().max(1);
    for (pass, (listed, charted)) in queue.into_iter().zip(listed.into_iter().zip(charted)) {
        pass.images.truncate(listed);
        for (place, image) in pass.images.iter_mut().take(charted).enumerate() {
            image.points = Some(if place == 0 { slowest_points } else { points });
        }
    }
    passes
}

impl<'a> Chosen<'a> {
    fn checkpoint(checkpoint: &'a Checkpoint) -> Self {
        let summary = Overview {
            is_restart: false,
            number: checkpoint.generation,
            generation: Some(checkpoint.generation),
            remark: view::checkpoint_remarks(checkpoint),
            start: checkpoint.start_s,
            duration: checkpoint.duration_s,
            pause_start: checkpoint.pause_start_s,
            pause: checkpoint.pause_s,
            roles: checkpoint.roles.iter().map(|role| (role.role, role.stored_bytes)).collect(),
            image_count: checkpoint.images.len(),
        };
        let mut images: Vec<_> = checkpoint.images.iter().collect();
        images.sort_by(|a, b| slowness(b).total_cmp(&slowness(a)));
        Self::new(summary, images.into_iter().map(Candidate::written).collect())
    }

    fn restart(restart: &'a Restart, report: &Report) -> Self {
        let summary = Overview {
            is_restart: true,
            number: restart.number,
            generation: restart.generation,
            remark: if restart.measured { view::restart_outcome(restart) } else { "not measured".into() },
            start: restart.start_s,
            duration: restart.duration_s,
            pause_start: restart.start_s,
            pause: restart.until_running_s,
            roles: Vec::new(),
            image_count: restart.images.len(),
        };
        // In the order of its checkpoint, so that the page keeps the writes and the reads of the same images.
        let restored = report.checkpoints.iter().find(|checkpoint| Some(checkpoint.generation) == restart.generation);
        let written = restored.into_iter().flat_map(|checkpoint| &checkpoint.images);
        let written: FxHashMap<_, _> = written.map(|image| (dmtcp::image_name(&image.path), slowness(image))).collect();
        let slowness = |image: &RestartImage| {
            written.get(dmtcp::image_name(&image.path)).copied().or(image.duration_s).unwrap_or(0.0)
        };
        let mut images: Vec<_> = restart.images.iter().collect();
        images.sort_by(|a, b| slowness(b).total_cmp(&slowness(a)));
        Self::new(summary, images.into_iter().map(Candidate::read).collect())
    }

    /// The page tells images apart by name, and a program's own files may have one name in several folders.
    fn new(summary: Overview, mut images: Vec<Candidate<'a>>) -> Self {
        let names: FxHashSet<_> = images.iter().map(|image| &image.figures.name).collect();
        if names.len() < images.len() {
            images.iter_mut().for_each(|image| image.figures.name = text::printable(image.path));
        }
        Self { summary, images }
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner<'a>> {
        self.images.iter().map(|image| image.owner)
    }

    pub fn describe(&self, lanes: &Lanes) -> ChartedPass {
        let describe = |image: &Candidate| ChartedImage {
            lane: lanes.find(image.owner),
            figures: image.figures.clone(),
            detail: image.points.map(|points| image.detail(points)),
        };
        ChartedPass { summary: self.summary.clone(), images: self.images.iter().map(describe).collect() }
    }
}

fn slowness(image: &model::Image) -> f64 {
    image.duration_s.unwrap_or(0.0)
}

impl<'a> Candidate<'a> {
    fn written(image: &'a model::Image) -> Self {
        let figures = Figures {
            name: text::printable(dmtcp::image_name(&image.path)),
            host: text::printable(&image.host),
            remark: if image.complete { "" } else { "incomplete" },
            start: image.start_s.map(rounded),
            duration: image.duration_s.map(rounded),
            bytes: image.stored_measured.then_some(image.stored_bytes),
            logical: image.compressed.then_some(image.logical_bytes),
            io: if image.compressed { image.gzip_write_s } else { image.write_s }.map(rounded),
            gzip: image.gzip_wait_s.filter(|_| image.compressed).map(rounded),
            fsync: image.fsync_s.filter(|&fsync_s| fsync_s > 0.0).map(rounded),
        };
        let owner = Owner::new(image.role, image.rank, &image.path);
        Self { owner, path: &image.path, figures, bursts: &image.bursts, samples: &image.samples, points: None }
    }

    fn read(image: &'a RestartImage) -> Self {
        let figures = Figures {
            name: text::printable(dmtcp::image_name(&image.path)),
            host: text::printable(&image.host),
            remark: match (image.status, image.measured) {
                (RestartStatus::Failed, _) => "failed",
                (_, false) => "not measured",
                (_, true) => "",
            },
            start: image.start_s.map(rounded),
            duration: image.duration_s.map(rounded),
            bytes: image.measured.then_some(image.bytes_read),
            logical: (image.measured && image.compressed).then_some(image.logical_bytes),
            io: image.read_s.filter(|_| image.measured).map(rounded),
            gzip: image.gzip_wait_s.filter(|_| image.measured && image.compressed).map(rounded),
            fsync: None,
        };
        let owner = Owner::new(image.role, image.rank, &image.path);
        Self { owner, path: &image.path, figures, bursts: &image.bursts, samples: &image.samples, points: None }
    }

    fn detail(&self, points: usize) -> Detail {
        let burst = |burst: &ImageBurst| (burst.name, burst.ops, burst.bytes, burst.stalled_s.map(rounded));
        let (sizes, origin_s) = (self.bursts.iter().map(|burst| &burst.sizes), self.figures.start.unwrap_or(0.0));
        let stalls = self.bursts.iter().flat_map(|burst| &burst.stalls);
        let mut rests: Vec<_> = stalls.map(|stall| stall.start_s + stall.duration_s / 2.0).collect();
        rests.sort_by(f64::total_cmp);
        Detail {
            bursts: self.bursts.iter().map(burst).collect(),
            requests: Requests::new(sizes, self.samples, &rests, origin_s, points),
        }
    }
}
