//! One thing that was looked at, and how it stands.

use std::collections::BTreeSet;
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
    WorkingDirectory,
    OpenFile,
    SavedFile,
    MappedFile,
    Descriptor,
    ClosedFile,
    OnDisk,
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

/// What a restart does to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Delete,
    Replace,
    Cut,
    Create,
}

/// Its texts hold users' names as they are, so a renderer must escape them.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: CheckName,
    pub status: CheckStatus,
    /// It could not be checked, and something about this very job speaks against it. Other checks that were not made
    /// are those that no checkpoint gets.
    pub doubt: bool,
    pub effect: Option<Effect>,
    pub path: String,
    /// Whole sentences. Those of a failure give the cause and what to do.
    pub detail: String,
    /// The place of its checkpoint in the verdict.
    pub checkpoint: usize,
}

/// What a rule says.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub status: CheckStatus,
    pub effect: Option<Effect>,
    pub detail: String,
}

pub fn pass(detail: impl Into<String>) -> Judgement {
    Judgement { status: CheckStatus::Pass, effect: None, detail: detail.into() }
}

pub fn fail(detail: impl Into<String>) -> Judgement {
    Judgement { status: CheckStatus::Fail, ..pass(detail) }
}

pub fn doubt(detail: impl Into<String>) -> Judgement {
    Judgement { status: CheckStatus::NotChecked, ..pass(detail) }
}

impl Judgement {
    pub fn with(self, effect: Effect) -> Self {
        Self { effect: Some(effect), ..self }
    }
}

/// What to do about an image that cannot be mended.
pub const GO_BACK: &str = "Put back a good copy, or restart from an earlier checkpoint.";

pub struct Checks {
    pub list: Vec<Check>,
    checkpoint: usize,
    /// Many processes may hold one file.
    judged: BTreeSet<(CheckName, String, String)>,
}

impl Checks {
    pub fn of_checkpoint(checkpoint: usize) -> Self {
        Self { list: Vec::new(), checkpoint, judged: BTreeSet::new() }
    }

    pub fn add(&mut self, name: CheckName, status: CheckStatus, path: &Path, detail: impl Into<String>) {
        let (path, detail) = (text::from_path(path), detail.into());
        self.list.push(Check { name, status, doubt: false, effect: None, path, detail, checkpoint: self.checkpoint });
    }

    pub fn judge(&mut self, name: CheckName, path: &Path, Judgement { status, effect, detail }: Judgement) {
        let (path, doubt) = (text::from_path(path), status == CheckStatus::NotChecked);
        if self.judged.insert((name, path.clone(), detail.clone())) {
            self.list.push(Check { name, status, doubt, effect, path, detail, checkpoint: self.checkpoint });
        }
    }

    pub fn pass(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::Pass, path, detail);
    }

    pub fn fail(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::Fail, path, detail);
    }

    /// For what raises no doubt.
    pub fn not_checked(&mut self, name: CheckName, path: &Path, detail: impl Into<String>) {
        self.add(name, CheckStatus::NotChecked, path, detail);
    }

    pub fn doubts(&self) -> u64 {
        self.list.iter().filter(|check| check.doubt).count() as u64
    }

    pub fn has_failure(&self) -> bool {
        self.list.iter().any(|check| check.status == CheckStatus::Fail)
    }
}
