//! The report, as every output gets it. Field names are the JSON keys that `docs/json.md` lists.
//!
//! Sizes are bytes. Times are seconds; a moment counts from the start of the trace, on the aligned clock.
//! `None` means that the trace cannot tell.

mod checkpoint;
mod file;
mod file_list;
mod phase;
mod requests;
mod restart;

use serde::{Deserialize, Serialize};

pub use checkpoint::*;
pub use file::*;
pub(super) use file_list::FileSource;
pub use file_list::{FileList, Outline};
pub use phase::*;
pub use requests::*;
pub use restart::*;

/// Grows when a key changes its meaning or goes away.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    pub schema: u32,
    /// Events that the tracer had to drop.
    pub lost_events: u64,
    /// Processes whose trace stops without an ending, and whose ring is not to be found.
    pub incomplete_processes: u64,
    pub running_processes: u64,
    /// Events read, of every layer.
    pub events: u64,
    /// The start of the trace, in seconds since the Unix epoch.
    pub started_at: Option<f64>,
    pub duration_s: Option<f64>,
    pub ranks: Vec<u32>,
    /// The filters that were applied, in words.
    pub filters: Vec<String>,
    /// Each `ckptrace run` whose command failed or could not be traced.
    pub runs: Vec<Run>,
    pub hosts: Vec<Host>,
    /// The POSIX requests on all of `files`.
    pub totals: Totals,
    pub checkpoints: Vec<Checkpoint>,
    pub restarts: Vec<Restart>,
    /// Most bytes moved first.
    pub files: FileList,
    pub pipes: Vec<Pipe>,
    pub processes: Vec<Process>,
    pub blind_spots: Vec<BlindSpot>,
    /// Damage, missing shards, and whatever else makes a figure less than whole.
    pub warnings: Vec<String>,
    /// The trace directories as they were given, for commands to type.
    #[serde(skip)]
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Run {
    pub command: Vec<String>,
    pub host: String,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub exit_status: Option<u8>,
    pub signal: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Host {
    pub name: String,
    pub processes: u64,
    pub ranks: Vec<u32>,
    /// How far its clock is ahead of the first host's; unknown without a checkpoint that joins them.
    pub clock_offset_s: Option<f64>,
    /// The offset was large enough to be taken off this host's times.
    pub clock_corrected: bool,
}

/// A process's part in the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Rank,
    Launcher,
    Proxy,
    Ssh,
    Sshd,
    #[default]
    Other,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rank => "rank",
            Self::Launcher => "launcher",
            Self::Proxy => "proxy",
            Self::Ssh => "ssh",
            Self::Sshd => "sshd",
            Self::Other => "other",
        }
    }
}

/// One stream: the life of one program in one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Process {
    /// 16 hex digits, as in the name of its trace file.
    pub stream: String,
    pub host: String,
    pub pid: u32,
    pub parent: u32,
    pub program: String,
    pub command: Vec<String>,
    /// `preload`, `observer` or `strace`.
    pub source: &'static str,
    /// `start`, `fork`, `exec` or `restart`.
    pub origin: &'static str,
    pub role: Role,
    pub rank: Option<u32>,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub state: State,
    pub exit_status: Option<u8>,
    pub signal: Option<u8>,
    /// For an incomplete process, the moment up to which none of its events is missing.
    pub whole_until_s: Option<f64>,
    pub events: u64,
    pub lost_events: u64,
    /// The last tick: MPI calls begun before the last event.
    pub mpi_calls: u64,
    /// Files that it read or wrote.
    pub files: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Exited,
    /// Ended by a signal, or without a word; all its events are there.
    Killed,
    /// Became another program.
    Replaced,
    /// Went on when the observer or the log stopped following it.
    Detached,
    Running,
    Incomplete,
}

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
