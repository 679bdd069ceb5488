//! Whether a checkpoint will restart, and what the restart will do to the user's files.
//!
//! `search` finds the images, and `sets` reads them and says which belong together. Each set is then checked: its
//! `images` one by one, its `members` as a whole, and against its `trace`. Then come the `open_files`, other
//! `descriptors`, `mappings` and `closed_files` of its processes, and the `machine`. Only what DMTCP is known to
//! restore passes. Anything else fails, or is in doubt. How a traced checkpoint stands `on_disk` is the judge's to say.
//!
//! A program's own checkpoints are those of the trace, or else `untraced`. Their files' `structure` is checked.

mod change;
mod check;
mod closed_files;
mod descriptors;
mod history;
mod images;
mod machine;
mod mappings;
mod members;
mod on_disk;
mod open_files;
mod restart;
mod script;
mod script_file;
mod search;
mod sets;
mod structure;
mod trace;
mod traces;
mod untraced;
mod verdict;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::check::Checks;
pub use self::check::{Check, CheckName, CheckStatus, Effect};
use self::restart::Restart;
use self::sets::Set;
pub use self::traces::{Traced, Traces};
pub use self::verdict::{Verdict, VerifiedCheckpoint};
use crate::checkpoint_files::CheckpointFiles;
use crate::text;

/// `paths` are images, restart scripts, a program's own files, or folders. `globs` pick the own files in a folder.
pub fn verify(paths: &[PathBuf], globs: &CheckpointFiles, traces: Traces) -> Result<Verdict> {
    let found = search::find(paths)?;
    let mut own = Vec::new();
    if !found.values().any(search::Found::has_dmtcps) {
        if let Traces::Given(traced) = &traces {
            own = on_disk::own_checkpoints(paths, traced.report());
        }
        if own.is_empty() {
            own = untraced::checkpoints(paths, globs, matches!(traces, Traces::Given(_)))?;
        }
    }
    Ok(if own.is_empty() { verify_images(found, traces) } else { conclude(own) })
}

fn verify_images(found: BTreeMap<PathBuf, search::Found>, mut traces: Traces) -> Verdict {
    let sets = sets::read(found, true);
    conclude(sets.iter().enumerate().map(|(place, set)| verify_set(set, place, &mut traces)).collect())
}

fn conclude(verified: Vec<(VerifiedCheckpoint, Checks)>) -> Verdict {
    let (checkpoints, checks): (Vec<_>, Vec<_>) = verified.into_iter().unzip();
    let checks = checks.into_iter().flat_map(|checks| checks.list).collect();
    let sound = checkpoints.iter().find(|checkpoint| checkpoint.ok);
    Verdict {
        ok: checkpoints.iter().all(|checkpoint| checkpoint.ok),
        newest_sound: sound.map(|checkpoint| checkpoint.folder.clone()),
        newest_sound_path: sound.map(|checkpoint| checkpoint.path.clone()),
        command: sound.and_then(|checkpoint| checkpoint.command.clone()),
        checkpoints,
        checks,
    }
}

/// The checks that `images` fail, each with its file. They hold users' names as they are.
///
/// It analyzes the trace that the images name, so that analysis must not call it.
pub fn why_restart_failed(images: &[PathBuf]) -> Vec<String> {
    let checks = search::find(images).map(|found| verify_images(found, Traces::named()).checks).unwrap_or_default();
    let failed = checks.iter().filter(|check| check.status == CheckStatus::Fail);
    failed.map(Check::line).collect()
}

/// Images that have been read once, and can be checked again after the job's files have changed.
pub struct Examination {
    sets: Vec<Set>,
    traces: Traces,
}

impl Examination {
    /// `path` is a folder or a restart script.
    pub fn of(path: &Path, shows_progress: bool) -> Result<Self> {
        Ok(Self { sets: sets::read(search::find(&[path.into()])?, shows_progress), traces: Traces::named() })
    }

    /// Of the files as they are now.
    pub fn checks(&mut self) -> Vec<Check> {
        let mut checks = Checks::of_checkpoint(0);
        self.sets.iter().for_each(|set| _ = examine(set, &mut self.traces, &mut checks));
        checks.list
    }
}

fn verify_set(set: &Set, place: usize, traces: &mut Traces) -> (VerifiedCheckpoint, Checks) {
    let mut checks = Checks::of_checkpoint(place);
    let command = examine(set, traces, &mut checks);
    script::allow_for_undo(set, &mut checks);
    let ok = !checks.has_failure();
    let checkpoint = VerifiedCheckpoint {
        folder: text::from_path(&set.folder),
        path: text::from_path(&set.folder),
        files: set.images.iter().map(|image| text::from_path(&image.path)).collect(),
        source: set.tool().source,
        ok,
        doubts: checks.doubts(),
        generation: set.identity().and_then(|identity| identity.generation),
        images: set.images.len() as u64,
        stored_bytes: set.images.iter().fold(0, |sum, image| image.bytes.saturating_add(sum)),
        written_at: set.written().map(|seconds| seconds as f64),
        command: ok.then_some(command),
    };
    (checkpoint, checks)
}

/// Returns the command that would restart from `set`.
fn examine(set: &Set, traces: &mut Traces, checks: &mut Checks) -> String {
    let here = &std::env::current_dir().unwrap_or_default();
    let (script, traced) = (script::find(set), traces.of(set, checks));
    let candidates = traced.map(|traced| trace::candidates(set, traced.report())).unwrap_or_default();
    images::check(set, checks);
    members::check(set, script.as_ref(), candidates.last().copied(), checks);
    if set.images.is_empty() {
        return String::new();
    }
    let history = traced.and_then(|traced| {
        let checkpoint = trace::check(set, &candidates, traced.report().started_at, checks)?;
        on_disk::check_images(set, checkpoint, checks);
        traced.history(checkpoint, set, checks)
    });
    let restart = Restart::of(set, history.as_ref(), here);
    descriptors::check(&restart, checks);
    restart.check_working_directories(checks);
    open_files::check(&restart, checks);
    mappings::check(set, checks);
    closed_files::check(&restart, checks);
    machine::check(set, checks);
    script::check(&restart, script.as_ref(), here, checks)
}
