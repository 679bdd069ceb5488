//! Syncs and verifies a new checkpoint, while the job computes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::folder::{bytes_in, contents, sync_all_in};
use super::streams;
use crate::messages::some_of;
use crate::undo::Journals;
use crate::verify::{Check, CheckName, CheckStatus, Examination};
use crate::{dmtcp, text};

/// DMTCP 4 does not wait for gzip. One that writes nothing for this long is done.
const SETTLING: Duration = Duration::from_secs(2);

pub struct NewCheckpoint {
    pub folder: PathBuf,
    pub processes: usize,
    pub journals: Journals,
    pub journal: u64,
    pub verifies: bool,
}

pub struct Passed {
    pub bytes: u64,
    /// What the job holds that a restart may not bring back.
    pub doubts: Vec<String>,
}

impl NewCheckpoint {
    /// Calls `synced` once a later run could finish the check. An error says why the checkpoint is no good.
    pub fn check(&self, synced: impl FnOnce()) -> Result<Passed> {
        self.sync()?;
        self.journals.sync(self.journal).context("the job's files cannot be synced")?;
        synced();
        let doubts = loop {
            let before = contents(&self.folder);
            let verdict = if self.verifies { self.verify() } else { Ok(Vec::new()) };
            if verdict.is_err() || !self.verifies {
                sleep(SETTLING);
            }
            if verdict.is_ok() && self.verifies || contents(&self.folder) == before {
                break verdict;
            }
        };
        // The tracer empties an image that it cannot finish.
        let is_empty = |image: &PathBuf| image.metadata().is_ok_and(|image| image.len() == 0);
        ensure!(!self.sync()?.iter().any(is_empty), "an image could not be written; is the disk full, or the quota?");
        Ok(Passed { bytes: bytes_in(&self.folder), doubts: doubts? })
    }

    /// Returns the images.
    fn sync(&self) -> Result<Vec<PathBuf>> {
        let mut images = sync_all_in(&self.folder)?;
        images.retain(|path| dmtcp::has_image_suffix(path.as_os_str().as_encoded_bytes()));
        let due = text::counted(self.processes as u64, "image");
        ensure!(images.len() >= self.processes, "it has {} of {due}", images.len());
        Ok(images)
    }

    fn verify(&self) -> Result<Vec<String>> {
        let checks = Examination::of(&self.folder, false)?.checks();
        let changed = self.journals.paths(self.journal)?;
        let counts = |check: &&Check| counts_against(check, &changed);
        let failures = checks.iter().filter(|check| check.status == CheckStatus::Fail).filter(counts);
        if let failures @ [_, ..] = &failures.map(Check::line).collect::<Vec<_>>()[..] {
            bail!("it would not restart:{}", some_of(failures.to_vec()));
        }
        let is_held = |check: &&Check| matches!(check.name, CheckName::Descriptor | CheckName::MappedFile);
        let doubts = checks.iter().filter(|check| check.doubt && !streams::is_input(&check.path));
        Ok(doubts.filter(is_held).map(Check::line).collect())
    }
}

/// The job has gone on, and so has `changed` its files. A restart will bring those back first.
fn counts_against(check: &Check, changed: &BTreeSet<PathBuf>) -> bool {
    check.name != CheckName::ClosedFile && !check.is_mended_by(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_no_undo_will_mend_counts_against_a_new_checkpoint() {
        let changed = ["/work/data", "/work/moved"].map(PathBuf::from).into();
        for (name, path, is_lasting, due) in [
            (CheckName::OpenFile, "/work/data", false, false),
            (CheckName::OpenFile, "/work/moved/within", false, false),
            (CheckName::OpenFile, "/work/data", true, true),
            (CheckName::OpenFile, "/work/input", false, true),
            (CheckName::ClosedFile, "/work/input", false, false),
            (CheckName::Descriptor, "/work/data", false, true),
            (CheckName::Image, "/work/job/image", false, true),
        ] {
            let check = Check { is_lasting, ..Check::example(name, CheckStatus::Fail, path) };
            assert_eq!(counts_against(&check, &changed), due, "{name:?} {path}");
        }
    }
}
