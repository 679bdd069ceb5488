//! The kinds of bytes in an image, and what the name of a mapping says about its kind.

use serde::Serialize;

use super::format::{Area, without_deleted};
use crate::dmtcp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Heap,
    Stacks,
    Anonymous,
    /// The executable and its static data.
    Program,
    Libraries,
    MappedFiles,
    MpiSharedMemory,
    SharedMemory,
    Dmtcp,
    Headers,
    /// After the end mark. DMTCP writes nothing there.
    Trailing,
}

/// Parts of the names that MPI libraries and their transports give to shared memory, in lower case.
const MPI_SEGMENTS: [&str; 14] = [
    "mpich",
    "_mpi",
    "/ompi.",
    "openmpi",
    "osc_",
    "vader_segment",
    "sm_segment",
    "pmix",
    "ucx_shm",
    "psm_shm",
    "psm2_shm",
    "psm3_shm",
    "mv2_",
    "ib_shmem",
];

impl Category {
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "heap",
            Self::Stacks => "stacks",
            Self::Anonymous => "anonymous memory",
            Self::Program => "program",
            Self::Libraries => "libraries",
            Self::MappedFiles => "mapped files",
            Self::MpiSharedMemory => "MPI's shared memory",
            Self::SharedMemory => "other shared memory",
            Self::Dmtcp => "DMTCP's own",
            Self::Headers => "headers",
            Self::Trailing => "after the end mark",
        }
    }

    pub(super) fn of(mapping: &Area, executable: Option<&str>) -> Self {
        let path = mapping.path();
        let file = path.rsplit('/').next().unwrap_or(path);
        let is_library = file.ends_with(".so") || file.contains(".so.");
        let in_memory = mapping.shared && (mapping.writable || path.starts_with("/dev/shm/"));
        match path {
            "[heap]" => Self::Heap,
            _ if path.starts_with("[stack") => Self::Stacks,
            _ if !path.starts_with('/') => Self::Anonymous,
            _ if Some(path) == executable.map(without_deleted) => Self::Program,
            _ if dmtcp::is_library(file) || dmtcp::is_shared_area(file) && mapping.shared => Self::Dmtcp,
            _ if is_library => Self::Libraries,
            _ if !in_memory => Self::MappedFiles,
            _ if MPI_SEGMENTS.iter().any(|part| path.to_lowercase().contains(part)) => Self::MpiSharedMemory,
            _ => Self::SharedMemory,
        }
    }
}
