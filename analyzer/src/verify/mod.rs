//! Whether a checkpoint will restart.
//!
//! `search` finds the images, and `sets` reads them and says which belong together. Each set is then checked: its
//! `images` one by one, its `members` as a whole, its `script`, the `files` that it needs, and against a `trace`.

mod check;
mod files;
mod images;
mod members;
mod script;
mod search;
mod sets;
mod trace;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use self::check::Checks;
pub use self::check::{Check, CheckName, CheckStatus};
use self::sets::Set;
use crate::model::Checkpoint;
use crate::text;

#[derive(Debug, Serialize)]
pub struct Verdict {
    /// No check failed.
    pub ok: bool,
    /// The folder of the newest checkpoint that passed.
    pub newest_sound: Option<String>,
    /// It restarts from that one.
    pub command: Option<String>,
    /// The newest first.
    pub checkpoints: Vec<VerifiedCheckpoint>,
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize)]
pub struct VerifiedCheckpoint {
    pub folder: String,
    pub ok: bool,
    /// DMTCP's own number.
    pub generation: Option<u32>,
    pub images: u64,
    pub stored_bytes: u64,
    /// When its last image was modified, in seconds since the Unix epoch.
    pub written_at: Option<f64>,
    pub command: Option<String>,
}

/// `paths` are images, restart scripts or folders. `traced` holds the checkpoints of the job's trace.
pub fn verify(paths: &[PathBuf], traced: Option<&[Checkpoint]>) -> Result<Verdict> {
    let (mut checkpoints, mut checks) = (Vec::new(), Vec::new());
    for (place, set) in sets::read(search::find(paths)?).iter().enumerate() {
        let mut of_set = Checks::of_checkpoint(place);
        let command = examine(set, traced, &mut of_set);
        let ok = of_set.list.iter().all(|check| check.status != CheckStatus::Fail);
        checkpoints.push(VerifiedCheckpoint {
            folder: text::from_path(&set.folder),
            ok,
            generation: set.identity().and_then(|identity| identity.generation),
            images: set.images.len() as u64,
            stored_bytes: set.images.iter().fold(0, |sum, image| image.bytes.saturating_add(sum)),
            written_at: set.written().map(|seconds| seconds as f64),
            command: ok.then_some(command),
        });
        checks.append(&mut of_set.list);
    }
    let sound = checkpoints.iter().find(|checkpoint| checkpoint.ok);
    Ok(Verdict {
        ok: checkpoints.iter().all(|checkpoint| checkpoint.ok),
        newest_sound: sound.map(|checkpoint| checkpoint.folder.clone()),
        command: sound.and_then(|checkpoint| checkpoint.command.clone()),
        checkpoints,
        checks,
    })
}

/// Returns the command that would restart from `set`.
fn examine(set: &Set, traced: Option<&[Checkpoint]>, checks: &mut Checks) -> String {
    let (script, candidates) = (script::Script::of(set), trace::candidates(set, traced.unwrap_or_default()));
    images::check(set, checks);
    members::check(set, script.as_ref(), candidates.last().copied(), checks);
    if set.images.is_empty() {
        return String::new();
    }
    let command = script::check(set, script.as_ref(), checks);
    files::check(set, checks);
    if traced.is_some() {
        trace::check(set, &candidates, checks);
    }
    let machine = "The restart also needs the same DMTCP, a like kernel and CPU, the job's working directory, and \
                   whatever the job spoke to outside itself.";
    checks.not_checked(CheckName::Machine, &set.folder, machine);
    command
}
