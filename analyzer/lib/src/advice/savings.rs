//! What would make a job's images smaller or quicker, among what DMTCP can do and restart from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::costs::complete;
use super::{Change, Lines, archive};
use crate::image::{Anatomy, Category, Compressor, SurveyedFiles, Trial, Usage};
use crate::lists::median;
use crate::model::{Checkpoint, Image, Report, Tool};
use crate::paths;
use crate::text::{self, share};

/// How far back `zstd --long=31` looks.
const ARCHIVE_WINDOW: u64 = 1 << 31;
const LEAST_SECONDS: f64 = 0.1;

/// Every size and time but the trials is an estimate.
#[derive(Debug, Serialize)]
pub struct Savings {
    /// Bytes a second for the whole job.
    pub storage_speed: f64,
    /// `assumed`, `given` or `traced`.
    pub storage_speed_source: &'static str,
    pub cores: usize,
    pub compressors: Vec<CompressorFigures>,
    /// Most time saved first, and then most bytes.
    pub findings: Vec<Saving>,
    /// What the lines that launch are for.
    #[serde(skip)]
    pub launch_purpose: String,
    /// The time of gzip is that of the quicker one in `ckptrace job`.
    #[serde(skip)]
    pub has_speed_ups: bool,
}

#[derive(Debug, Serialize)]
pub struct CompressorFigures {
    #[serde(flatten)]
    pub trial: Trial,
    pub restarts: bool,
    /// Of one checkpoint.
    pub estimated_bytes: Option<u64>,
    pub estimated_s: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Saving {
    pub kind: &'static str,
    pub title: String,
    pub evidence: String,
    /// For each checkpoint. One of the two may be negative, and is then the price of the other.
    pub bytes_saved: i64,
    pub seconds_saved: f64,
    pub command: String,
}

/// The storage's speed, and where that figure comes from.
pub struct Storage(f64, &'static str);

impl Storage {
    pub const ASSUMED: Self = Self((500 << 20) as f64, "assumed");

    pub fn given(speed: f64) -> Self {
        Self(speed, "given")
    }

    /// The median over the checkpoints that were stored as the last one was.
    pub fn traced(report: &Report) -> Option<Self> {
        let last = report.last_complete()?;
        let is_alike = |it: &&Checkpoint| (it.compressed, it.folder()) == (last.compressed, last.folder());
        let speed = |checkpoint: &Checkpoint| {
            let seconds = checkpoint.images.iter().filter_map(Image::storage_s).reduce(f64::max)?;
            (seconds > 0.0).then(|| checkpoint.stored_bytes as f64 / seconds)
        };
        let mut speeds: Vec<_> = complete(report).filter(is_alike).filter_map(speed).collect();
        Some(Self(median(&mut speeds)?, "traced"))
    }
}

/// The newest image of each process, which together stand for one checkpoint.
struct Set<'a> {
    images: Vec<&'a Anatomy>,
    logical: u64,
    stored: u64,
    gzip: u64,
    lines: Lines<'a>,
}

impl<'a> Set<'a> {
    fn of(surveyed: &'a SurveyedFiles, lines: Lines<'a>) -> Self {
        let named =
            surveyed.images.iter().map(|it| (it.anatomy.identity.process.as_ref().unwrap_or(&it.path), &it.anatomy));
        let images: Vec<_> = named.collect::<BTreeMap<_, _>>().into_values().collect();
        let sum = |bytes: fn(&Anatomy) -> u64| images.iter().map(|&image| bytes(image)).sum();
        let gzip = sum(|it| if it.compressed { it.stored_bytes } else { it.total.estimated_gzip_bytes });
        Self { logical: sum(|it| it.logical_bytes), stored: sum(|it| it.stored_bytes), gzip, images, lines }
    }

    fn launch(&self, gzip: bool, variables: &str) -> String {
        self.lines
            .launch(Change { gzip: Some(gzip), variables, ..Change::default() })
            .map(|line| line.command)
            .unwrap_or_default()
    }

    fn is_compressed(&self) -> bool {
        self.images.iter().all(|image| image.compressed)
    }

    /// On the fullest node. Each image has a compressor of its own, and only pigz has threads.
    fn compressing_s(&self, trial: &Trial, cores: usize) -> Option<f64> {
        // gzip takes about six times as long over noise as over zeros.
        let work = |image: &Anatomy| image.total.estimated_gzip_bytes as f64 + image.logical_bytes as f64 / 5.0;
        let mut on_hosts: BTreeMap<_, f64> = BTreeMap::new();
        for image in &self.images {
            *on_hosts.entry(host(image)).or_default() += work(image);
        }
        let (all, fullest) = (on_hosts.values().sum::<f64>(), on_hosts.into_values().reduce(f64::max)?);
        let largest = self.images.iter().map(|image| work(image)).reduce(f64::max)?;
        let longest = if trial.compressor == Compressor::Pigz { fullest } else { largest.max(fullest / cores as f64) };
        let is_replaced = trial.compressor == Compressor::Gzip && self.lines.has_speed_ups();
        let left = if is_replaced { 1.0 - super::speed_ups::COMPRESS_SAVED } else { 1.0 };
        Some(left * longest / all * self.logical as f64 / trial.speed?)
    }
}

fn host(image: &Anatomy) -> Option<&str> {
    image.identity.process.as_ref()?.split('-').next()
}

impl Savings {
    /// `trials` are those of this machine, which stands for a node of the job.
    pub fn of(
        surveyed: &SurveyedFiles,
        trials: &[Trial],
        cores: usize,
        Storage(storage_speed, source): Storage,
        lines: Lines,
    ) -> Self {
        let set = Set::of(surveyed, lines);
        let gzip_ratio = trials.iter().find(|trial| trial.compressor == Compressor::Gzip).and_then(|trial| trial.ratio);
        // The whole of each image tells gzip's size better than the sample does.
        let bytes = |ratio: f64| gzip_ratio.map_or(set.logical as f64, |gzip| set.gzip as f64 * gzip) / ratio;
        let figures = |&trial: &Trial| CompressorFigures {
            trial,
            restarts: trial.compressor.restarts(),
            estimated_bytes: trial.ratio.map(|ratio| bytes(ratio) as u64),
            estimated_s: set.compressing_s(&trial, cores),
        };
        let compressors = trials.iter().map(figures).collect();
        let launch_purpose = lines.launch(Change::default()).map(|line| line.purpose).unwrap_or_default();
        let mut savings = Self {
            storage_speed,
            storage_speed_source: source,
            cores,
            compressors,
            findings: Vec::new(),
            launch_purpose,
            has_speed_ups: lines.has_speed_ups(),
        };
        let tool =
            Tool::of_images(set.images.iter().filter_map(|image| image.identity.program.as_deref()), [].into_iter());
        let at_launch = [savings.gzip(&set), savings.no_gzip(&set), savings.pigz(&set), savings.mpi_memory(&set)];
        let found = at_launch.into_iter().filter(|_| !tool.wraps_each_rank).chain([savings.archive(surveyed, &set)]);
        savings.findings = found.flatten().collect();
        savings
            .findings
            .sort_by(|a, b| b.seconds_saved.total_cmp(&a.seconds_saved).then(b.bytes_saved.cmp(&a.bytes_saved)));
        savings
    }

    fn with(&self, compressor: Compressor) -> Option<&CompressorFigures> {
        self.compressors.iter().find(|figures| figures.trial.compressor == compressor && figures.trial.ratio.is_some())
    }

    fn writing_s(&self, bytes: u64) -> f64 {
        bytes as f64 / self.storage_speed
    }

    /// A compressor waits while its output is written.
    fn packing_s(&self, compressor: Compressor) -> Option<f64> {
        let figures = self.with(compressor)?;
        Some(figures.estimated_s? + self.writing_s(figures.estimated_bytes?))
    }

    fn present_s(&self, set: &Set) -> Option<f64> {
        if set.is_compressed() { self.packing_s(Compressor::Gzip) } else { Some(self.writing_s(set.stored)) }
    }

    fn gzip(&self, set: &Set) -> Option<Saving> {
        let saved =
            set.stored.checked_sub(set.gzip).filter(|&saved| saved >= set.stored / 10 && !set.is_compressed())?;
        Some(Saving {
            kind: "gzip",
            title: "Compress with gzip".into(),
            evidence: format!("It would take {} off the images.", share(saved, set.stored)),
            bytes_saved: saved as i64,
            seconds_saved: self.present_s(set)? - self.packing_s(Compressor::Gzip)?,
            command: set.launch(true, ""),
        })
    }

    fn no_gzip(&self, set: &Set) -> Option<Saving> {
        let seconds_saved = self.present_s(set)? - self.writing_s(set.logical);
        (set.is_compressed() && seconds_saved >= LEAST_SECONDS).then(|| Saving {
            kind: "no_gzip",
            title: "Turn gzip off".into(),
            evidence: format!(
                "It takes {} off the images, but the storage is faster than it.",
                share(set.logical.saturating_sub(set.stored), set.logical)
            ),
            bytes_saved: set.stored as i64 - set.logical as i64,
            seconds_saved,
            command: set.launch(false, ""),
        })
    }

    fn pigz(&self, set: &Set) -> Option<Saving> {
        // `ckptrace job` has a compressor of its own, and its line may leave this directory.
        if set.lines.is_supervised() {
            return None;
        }
        let (gzip_s, pigz_s) = (self.packing_s(Compressor::Gzip)?, self.packing_s(Compressor::Pigz)?);
        let bytes = self.with(Compressor::Pigz)?.estimated_bytes?;
        (pigz_s <= 0.75 * gzip_s && gzip_s - pigz_s >= LEAST_SECONDS && bytes <= set.logical / 10 * 9).then_some(
            Saving {
                kind: "pigz",
                title: "Compress with pigz".into(),
                evidence: format!(
                    "It is {} times as fast as gzip here, and any gzip restarts from its images.",
                    text::factor(gzip_s / pigz_s)
                ),
                bytes_saved: if set.is_compressed() { 0 } else { set.stored as i64 - bytes as i64 },
                seconds_saved: self.present_s(set)? - pigz_s,
                command: format!(
                    r#"mkdir -pm 700 as-gzip && ln -sf "$(command -v pigz)" as-gzip/gzip && {}"#,
                    set.launch(true, "PATH=$PWD/as-gzip:$PATH ")
                ),
            },
        )
    }

    /// MPICH 4 gives each rank of a node 64 cells of 16 KiB, all in one segment. Eight are enough to run.
    fn mpi_memory(&self, set: &Set) -> Option<Saving> {
        let is_mpichs =
            |image: &&Anatomy| image.libraries.keys().any(|path| paths::base(path).starts_with("libmpi.so.12"));
        let ranks = set.images.iter().copied().filter(is_mpichs);
        let segments: Vec<_> =
            ranks.filter_map(|it| Some((it, it.by_category.get(&Category::MpiSharedMemory)?))).collect();
        let (first, segment) = segments.first()?;
        let neighbours = segments.iter().filter(|(image, _)| host(image) == host(first)).count() as u64;
        let logical: u64 = segments.iter().map(|(_, usage)| usage.bytes / 8 * 7).sum();
        let stored =
            segments.iter().map(|(it, usage)| if it.compressed { usage.estimated_gzip_bytes } else { usage.bytes });
        let saved = stored.sum::<u64>() / 8 * 7;
        (segment.bytes >> 20 == neighbours && saved >= set.stored / 20).then_some(Saving {
            kind: "mpi_shared_memory",
            title: "Shrink MPICH's shared memory".into(),
            evidence: "Each rank saves its node's buffers again. With fewer, bursts of messages may be slower.".into(),
            bytes_saved: saved as i64,
            seconds_saved: self.present_s(set)? * logical as f64 / set.logical as f64,
            command: set.launch(set.is_compressed(), "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS=8 "),
        })
    }

    /// DMTCP stores each image whole, so pages that repeat can be left out only afterwards.
    fn archive(&self, surveyed: &SurveyedFiles, set: &Set) -> Option<Saving> {
        let (total, stored) = (surveyed.total(), surveyed.stored_bytes());
        let duplicate = total.duplicate_bytes.filter(|&bytes| bytes >= total.bytes / 10)?;
        let new_bytes = |usage: &Usage| {
            let duplicate = usage.duplicate_bytes.unwrap_or(0) as f64 / (usage.bytes - usage.zero_bytes).max(1) as f64;
            usage.estimated_gzip_bytes as f64 * (1.0 - duplicate)
        };
        let new: f64 = surveyed.images.iter().flat_map(|image| image.anatomy.by_category.values()).map(new_bytes).sum();
        let packed = new * self.with(Compressor::Zstd)?.estimated_bytes? as f64 / set.gzip.max(1) as f64;
        let reach = if total.unchanged_bytes.is_some() {
            set.logical
        } else {
            set.images.iter().map(|it| it.logical_bytes).max()?
        };
        let unchanged = total
            .unchanged_bytes
            .map(|bytes| format!(", {} of it unchanged since an earlier checkpoint", text::bytes(bytes)));
        let saved = stored as i64 - packed as i64;
        (reach <= ARCHIVE_WINDOW && saved >= stored as i64 / 10).then(|| Saving {
            kind: "archive",
            title: "Pack the checkpoints that you keep".into(),
            evidence: format!(
                "{} of these images repeats{}. One archive holds that once. {}Add the restart script and the saved \
                 files, and unpack with `{}` before a restart.",
                text::bytes(duplicate),
                unchanged.unwrap_or_default(),
                if set.is_compressed() { "Packing needs room for plain copies. " } else { "" },
                archive::UNPACK,
            ),
            bytes_saved: saved,
            seconds_saved: 0.0,
            command: archive::pack(surveyed),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::examples::{MIB, checkpoint, gzip_checkpoint, history};
    use crate::model::{Phase, PhaseName};

    /// 120 MiB, with 1 s in writes.
    fn renamed_in(seconds: f64) -> Checkpoint {
        let mut checkpoint = checkpoint(&[(120 * MIB, 1.0)]);
        checkpoint.images[0].phases = vec![Phase { name: PhaseName::Write, seconds: 1.0 + seconds }];
        checkpoint
    }

    #[test]
    fn the_traced_speed_counts_renames_and_is_the_median_of_like_checkpoints() {
        let speed = |checkpoints: Vec<Checkpoint>| Storage::traced(&history(checkpoints)).unwrap().0 / MIB as f64;
        assert_eq!(speed(vec![renamed_in(0.0), renamed_in(2.0), renamed_in(9.0)]), 40.0);
        assert_eq!(speed(vec![renamed_in(0.0), renamed_in(0.0), gzip_checkpoint(3.0, 2.0)]), 50.0);
    }
}
