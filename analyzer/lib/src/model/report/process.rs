//! The job's hosts and processes.

use serde::Serialize;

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
    /// On the application's own files: the bytes moved, the time in reads, writes and syncs, and that in other calls.
    pub own_bytes: Option<u64>,
    pub own_data_s: Option<f64>,
    pub own_metadata_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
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

/// A run of one process's requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Busy {
    /// The rank that the process served.
    pub rank: Option<u32>,
    pub start_s: f64,
    pub end_s: f64,
    pub bytes: u64,
}
