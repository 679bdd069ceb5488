//! One thing that was looked at, and how it stands.

use std::path::Path;

use serde::Serialize;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CheckName {
    Image,
    Content,
    Complete,
    OneComputation,
    OneGeneration,
    NoTemp,
    RestartScript,
    OpenFile,
    SavedFile,
    MappedFile,
    Trace,
    Machine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Fail,
    NotChecked,
}

/// Its texts hold users' names as they are, so a renderer must escape them.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: CheckName,
    pub status: CheckStatus,
    pub path: String,
    /// Whole sentences. Those of a failure give the cause and what to do.
    pub detail: String,
    /// The place of its checkpoint in the verdict.
    pub checkpoint: usize,
}

/// What to do about an image that cannot be mended.
pub const GO_BACK: &str = "Put back a good copy, or restart from an earlier checkpoint.";

pub struct Checks {
    pub list: Vec<Check>,
    checkpoint: usize,
}

impl Checks {
    pub fn of_checkpoint(checkpoint: usize) -> Self {
        Self { list: Vec::new(), checkpoint }
    }

    pub fn add(&mut self, name: CheckName, status: CheckStatus, path: &Path, detail: impl Into<String>) {
        let (path, detail) = (text::from_path(path), detail.into());
        self.list.push(Check { name, status, path, detail, checkpoint: self.checkpoint });
    }

    pub fn pass(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::Pass, path, detail);
    }

    pub fn fail(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::Fail, path, detail);
    }

    pub fn not_checked(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::NotChecked, path, detail);
    }
}
