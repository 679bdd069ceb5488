//! I/O that the trace shows signs of, and cannot count.

use serde::Serialize;

/// I/O that happened, or may have, and that no figure includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct BlindSpot {
    pub kind: BlindSpotKind,
    /// The program or file concerned.
    pub subject: String,
    pub processes: u64,
    /// A sentence for the reader.
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BlindSpotKind {
    UntracedProgram,
    MappedFile,
    IoUring,
    KernelAio,
    Stdio,
    ClonedFile,
    Deepbind,
    Namespace,
    LateHooks,
    RestoredMpiIo,
    Filtered,
    SizeLimit,
}
