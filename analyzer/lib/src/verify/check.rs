//! One thing that was looked at, and how it stands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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
    Structure,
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
    /// It is of how the job held a file, and so stays whatever is done to that file.
    #[serde(skip)]
    pub is_lasting: bool,
}

impl Check {
    pub fn line(&self) -> String {
        format!("{}: {}", self.path, self.detail)
    }

    /// Whether it finds that the checkpoint's own files are not as they should be.
    pub fn is_damage(&self) -> bool {
        use CheckName::*;
        let is_of_images =
            matches!(self.name, Image | Content | Complete | OneComputation | OneGeneration | NoTemp | Trace);
        self.status == CheckStatus::Fail && is_of_images
    }

    /// Whether it finds that the job held something which DMTCP cannot restore.
    pub fn is_beyond_mending(&self) -> bool {
        self.status == CheckStatus::Fail && (self.is_lasting || self.name == CheckName::Descriptor)
    }

    /// Whether it is only of the present state of a file that is among the `restored`, or lies below one.
    pub fn is_mended_by(&self, restored: &BTreeSet<PathBuf>) -> bool {
        use CheckName::*;
        matches!(self.name, OpenFile | SavedFile | MappedFile | ClosedFile | WorkingDirectory)
            && !self.is_lasting
            && Path::new(&self.path).ancestors().any(|path| restored.contains(path))
    }

    /// Whether the restart would destroy bytes that may not be the job's to write again.
    pub fn harms_its_file(&self) -> bool {
        self.status != CheckStatus::Pass && matches!(self.effect, Some(Effect::Cut | Effect::Delete))
    }

    #[cfg(test)]
    pub fn example(name: CheckName, status: CheckStatus, path: &str) -> Self {
        let mut checks = Checks::of_checkpoint(0);
        checks.judge(name, Path::new(path), Judgement { status, ..pass("") });
        checks.list.remove(0)
    }
}

/// What a rule says.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub status: CheckStatus,
    pub effect: Option<Effect>,
    pub detail: String,
    pub is_lasting: bool,
}

pub fn pass(detail: impl Into<String>) -> Judgement {
    Judgement { status: CheckStatus::Pass, effect: None, detail: detail.into(), is_lasting: false }
}

pub fn fail(detail: impl Into<String>) -> Judgement {
    Judgement { status: CheckStatus::Fail, ..pass(detail) }
}

/// As [`fail`], for what no change to the files can mend.
pub fn fail_for_good(detail: impl Into<String>) -> Judgement {
    Judgement { is_lasting: true, ..fail(detail) }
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
        self.list.push(Check {
            name,
            status,
            doubt: false,
            effect: None,
            path,
            detail,
            checkpoint: self.checkpoint,
            is_lasting: false,
        });
    }

    pub fn judge(&mut self, name: CheckName, path: &Path, Judgement { status, effect, detail, is_lasting }: Judgement) {
        let (path, doubt) = (text::from_path(path), status == CheckStatus::NotChecked);
        if self.judged.insert((name, path.clone(), detail.clone())) {
            self.list.push(Check {
                name,
                status,
                doubt,
                effect,
                path,
                detail,
                checkpoint: self.checkpoint,
                is_lasting,
            });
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
