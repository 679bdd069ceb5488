//! What happened to each file.

use serde::Serialize;

use super::dataset::Dataset;
use super::layer::{ByLayer, LayerFigures, UpperLayer};
use super::requests::{Burst, Sample, Sizes, Totals};
use super::source::CheckpointSource;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct File {
    /// Absolute, and after any rename.
    pub path: String,
    pub class: FileClass,
    /// Libraries, devices, `/proc` and the like, which the text report folds away.
    pub system: bool,
    pub hosts: Vec<String>,
    /// The ranks that read or wrote it.
    pub ranks: Vec<u32>,
    /// How many processes read or wrote it.
    pub processes: u64,
    pub access: Option<Access>,
    /// The POSIX layer, which holds each byte once.
    #[serde(flatten)]
    pub totals: Totals,
    pub opens: u64,
    pub seeks: u64,
    pub stats: u64,
    pub syncs: u64,
    pub sync_s: Option<f64>,
    /// Calls of `truncate` and `fallocate`.
    pub resizes: u64,
    pub maps: u64,
    /// The mappings that cannot change the file.
    #[serde(skip)]
    pub read_maps: u64,
    /// How much of its mappings was used. It is in no total, and is `None` unless every mapping has an estimate.
    pub estimated_mapped_bytes: Option<u64>,
    /// Calls that failed. They count nowhere else.
    pub errors: u64,
    /// Time inside the POSIX calls that are no read, write or sync.
    pub metadata_s: Option<f64>,
    /// The end of the furthest request.
    pub extent: Option<u64>,
    /// Files that were written and had this name in turn.
    pub generations: u64,
    pub renamed_from: Vec<String>,
    /// Its folders gave it more than a hundred names, and `renamed_from` leaves later ones out.
    pub renamed_from_partial: bool,
    pub deletions: u64,
    /// The last that happened to the name was its deletion.
    pub deleted: bool,
    pub pattern: Option<Pattern>,
    pub read_pattern: Option<PatternShares>,
    pub write_pattern: Option<PatternShares>,
    pub read_sizes: Sizes,
    pub write_sizes: Sizes,
    /// Requests of a block or more that jump to the middle of a block.
    pub misaligned_reads: Option<u64>,
    pub misaligned_writes: Option<u64>,
    /// At least so many bytes were read, or written, by a process that had done so before.
    pub reread_bytes: Option<u64>,
    pub rewritten_bytes: Option<u64>,
    pub bursts: Vec<Burst>,
    #[serde(flatten, serialize_with = "super::layer::keyed_by_layer")]
    pub layers: ByLayer<LayerFigures>,
    /// The MPI calls that a process had begun at its first and at its last request.
    pub first_tick: Option<u64>,
    pub last_tick: Option<u64>,
    #[serde(skip)]
    pub samples: Vec<Sample>,
}

impl File {
    pub fn datasets(&self) -> &[Dataset] {
        self.layers.get(UpperLayer::Hdf5).map_or(&[], |layer| &layer.datasets)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileClass {
    #[default]
    Data,
    Image,
    /// An image's `ckpt_*_files` folder, or a restart script.
    Checkpoint,
    /// One that `--checkpoint-files` names.
    #[serde(rename = "checkpoint")]
    OwnCheckpoint,
    System,
}

impl FileClass {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Image => "image",
            Self::Checkpoint | Self::OwnCheckpoint => "checkpoint",
            Self::System => "system",
        }
    }

    /// The source of the checkpoints that a file of this class is part of.
    pub fn source(self) -> Option<CheckpointSource> {
        match self {
            Self::Image | Self::Checkpoint => Some(CheckpointSource::Dmtcp),
            Self::OwnCheckpoint => Some(CheckpointSource::Application),
            Self::Data | Self::System => None,
        }
    }

    /// Whether the application decides how it is read and written.
    pub fn is_applications(self) -> bool {
        matches!(self, Self::Data | Self::OwnCheckpoint)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Sequential,
    Strided,
    Random,
    Mixed,
}

impl Pattern {
    /// The pattern of two sets of requests together, of which either may have none.
    pub fn of_both(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        [a, b].into_iter().flatten().reduce(|a, b| if a == b { a } else { Self::Mixed })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sequential => "sequential",
            Self::Strided => "strided",
            Self::Random => "random",
            Self::Mixed => "mixed",
        }
    }
}

/// One direction of a file. The shares are of the requests that follow another, and add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PatternShares {
    pub pattern: Pattern,
    pub sequential: f64,
    pub strided: f64,
    pub random: f64,
    /// The commonest distance from start to start among the strided requests.
    pub stride: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Pipe {
    pub name: String,
    pub host: String,
    #[serde(flatten)]
    pub totals: Totals,
}
