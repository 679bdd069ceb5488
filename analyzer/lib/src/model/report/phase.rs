//! Where the time of a checkpoint or a restart went.

use serde::Serialize;

/// `docs/reference/reports.md` says which events bound each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PhaseName {
    Suspend,
    Prepare,
    Scan,
    Pack,
    Compress,
    Write,
    Sync,
    Rename,
    Launch,
    Read,
    Remap,
    Wait,
    Resume,
    Other,
}

impl PhaseName {
    pub const OF_CHECKPOINT: [Self; 10] = {
        use PhaseName::*;
        [Suspend, Prepare, Scan, Compress, Write, Sync, Wait, Rename, Resume, Other]
    };
    pub const OF_APPLICATION: [Self; 4] = [Self::Pack, Self::Write, Self::Sync, Self::Wait];
    pub const OF_RESTART: [Self; 6] = [Self::Launch, Self::Read, Self::Remap, Self::Wait, Self::Resume, Self::Other];

    pub fn name(self) -> &'static str {
        match self {
            Self::Suspend => "suspend",
            Self::Prepare => "prepare",
            Self::Scan => "scan",
            Self::Pack => "pack",
            Self::Compress => "compress",
            Self::Write => "write",
            Self::Sync => "sync",
            Self::Rename => "rename",
            Self::Launch => "launch",
            Self::Read => "read",
            Self::Remap => "remap",
            Self::Wait => "wait",
            Self::Resume => "resume",
            Self::Other => "other",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Suspend => "stopping the threads of every process",
            Self::Prepare => "draining sockets and saving open files",
            Self::Scan => "DMTCP's own work between writes",
            Self::Pack => "the program's own work and messages between its writes",
            Self::Compress => "waiting for gzip to compress",
            Self::Write => "writing the image",
            Self::Sync => "waiting for fsync",
            Self::Rename => "renaming the images, which frees the earlier ones",
            Self::Launch => "starting the processes",
            Self::Read => "reading the image, through gzip if it is compressed",
            Self::Remap => "mapping memory between reads",
            Self::Wait => "waiting for other processes, and under DMTCP for its messages",
            Self::Resume => "mostly DMTCP's messages to and from its coordinator",
            Self::Other => "what no event explains",
        }
    }

    /// Whether faster storage shortens it.
    pub fn is_storage(self) -> bool {
        matches!(self, Self::Write | Self::Sync | Self::Rename | Self::Read)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Phase {
    pub name: PhaseName,
    pub seconds: f64,
}

/// The time in those of `phases` that are `wanted`.
pub fn time_in(phases: &[Phase], wanted: impl Fn(PhaseName) -> bool) -> f64 {
    phases.iter().filter(|phase| wanted(phase.name)).fold(0.0, |sum, phase| sum + phase.seconds)
}
