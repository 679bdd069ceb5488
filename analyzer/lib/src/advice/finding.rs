//! Something in a trace that is worth acting on.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Straggler,
    GzipTime,
    NeverSynced,
    GrowingImages,
    IncompleteCheckpoint,
    TooFrequent,
    SmallRequests,
    RandomRequests,
    LostEvents,
    MostlyWaiting,
    ImagesGone,
    MixedRestart,
    NodeLocalFiles,
    LooksLikeCheckpoints,
    SmallerOwnCheckpoint,
    MisalignedRequests,
    RedundantRequests,
    MetadataTime,
    RankImbalance,
    NoCollectiveIo,
    JobWouldSave,
    OverwritesOnlyCopy,
    StagedCopy,
    DatasetChunks,
}

/// Its texts hold users' names as they are, so a renderer must escape them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub title: String,
    pub evidence: String,
    pub advice: String,
    /// Something to type, quoted for a shell.
    pub command: String,
    /// Always an estimate, over the whole trace. `None` where the trace cannot tell.
    pub seconds_at_stake: Option<f64>,
}
