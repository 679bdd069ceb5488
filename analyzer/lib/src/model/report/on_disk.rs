//! What has become of a checkpoint's files.

use serde::Serialize;

use crate::text;

/// What has become of a checkpoint's files, from the best to the worst. A checkpoint is as bad as its worst file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDisk {
    /// The save finished, and every file is as it left it.
    Whole,
    /// This machine cannot tell.
    #[default]
    Unknown,
    Gone,
    /// A file is cut, or was never finished, or some files are gone and others not.
    Damaged,
    /// A later save has begun to overwrite it, or `ckptrace job` has removed it for a later one.
    Replaced,
}

impl OnDisk {
    /// The words that follow a checkpoint's name in every output: its state, and its worst fault.
    pub fn verdict(self, faults: &[Fault], faulty_files: u64) -> String {
        let state = match self {
            OnDisk::Whole => "is whole on disk",
            OnDisk::Unknown => "is not known to be whole",
            OnDisk::Gone => "is gone",
            OnDisk::Damaged => "is damaged",
            OnDisk::Replaced => "is replaced",
        };
        let worst = faults.first().map(|fault| format!(": {} {}", fault.path, fault.detail)).unwrap_or_default();
        let others = Some(faulty_files.saturating_sub(1)).filter(|&others| others > 0);
        let others = others.map(|others| format!(" ({} with a fault)", text::counted(others, "more file")));
        format!("{state}{worst}{}", others.unwrap_or_default())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Whole => "whole",
            Self::Unknown => "unknown",
            Self::Gone => "gone",
            Self::Damaged => "damaged",
            Self::Replaced => "replaced",
        }
    }
}

/// What `ckptrace job` has done with a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Custody {
    /// `job` has not taken the checkpoint up, and so would not go on from it.
    Pending,
    Kept,
    /// The checkpoint was no longer needed.
    Removed,
    /// The checkpoint was no good, or a kill came before it was synced.
    Dropped,
}

/// Why a file keeps its checkpoint from being whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub path: String,
    /// Plain words that follow the path, such as "is gone".
    pub detail: String,
    /// What this file alone makes of the checkpoint.
    pub on_disk: OnDisk,
}
