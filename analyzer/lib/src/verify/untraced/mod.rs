//! A program's own checkpoints, where no trace says which files belong together.
//!
//! The `listing` finds the files. From their `names`, and the `steps` in those, `saves` divides them into checkpoints.
//! `choice` drops what merely lies in the folder, and `completeness` looks for what a checkpoint lacks.

mod choice;
mod completeness;
mod listing;
mod names;
mod saves;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use self::choice::Choice;
use self::listing::{File, Listing};
use self::saves::Save;
use super::check::{CheckName, CheckStatus, Checks, doubt, fail};
use super::structure::Structures;
use super::verdict::VerifiedCheckpoint;
use crate::checkpoint_files::CheckpointFiles;
use crate::file_times::SECOND;
use crate::model::CheckpointSource;
use crate::{formats, text};

/// Less than this in unknown formats is taken for settings and counters.
const LEAST_UNCHECKED_STATE: u64 = 1 << 20;

/// Those at or below `paths`, the newest first. `has_trace`: one was given, but it knows none of them.
pub fn checkpoints(
    paths: &[PathBuf],
    globs: &CheckpointFiles,
    has_trace: bool,
) -> Result<Vec<(VerifiedCheckpoint, Checks)>> {
    let listing = Listing::of(paths, globs)?;
    let Choice { saves, is_guess, passed_over } = Choice::of(&listing);
    let structures = Structures::read(saves.iter().flat_map(|save| &save.files).map(|file| &*file.path));
    let mut all: Vec<_> = (0..saves.len()).map(Checks::of_checkpoint).collect();
    completeness::check(&saves, &mut all);
    check_odd_files(&saves, &mut all);
    for (save, checks) in saves.iter().zip(&mut all) {
        structures.check(&save.files.iter().map(|file| &*file.path).collect::<Vec<_>>(), false, checks);
        check_evidence(save, &structures, checks);
        if is_guess {
            let detail = "Nothing in its name says that it is a checkpoint. If it is one, name its files, or give \
                          --checkpoint-files.";
            checks.judge(CheckName::Complete, save.path(), doubt(detail));
        }
        if save.may_be_a_rank {
            let detail = "The number in its name was taken for a step. If it is a rank, all of these must be sound.";
            checks.not_checked(CheckName::Complete, save.path(), detail);
        }
        if has_trace {
            checks.not_checked(CheckName::Trace, &save.folder, "The trace has no checkpoint with these files.");
        }
    }
    if let Some(checks) = all.iter_mut().find(|checks| is_sound(checks)) {
        let detail = "Its name is not like a checkpoint's, so it was left out. To check it, name it.";
        passed_over.iter().for_each(|file| checks.not_checked(CheckName::Complete, &file.path, detail));
    }
    Ok(saves.iter().zip(all).map(|(save, checks)| (describe(save, &checks), checks)).collect())
}

fn is_sound(checks: &Checks) -> bool {
    !checks.has_failure() && checks.doubts() == 0
}

/// A file may have lost so much that it has no format. Its like in other checkpoints or ranks then shows that.
fn check_odd_files(saves: &[Save], all: &mut [Checks]) {
    let kind = |save: &Save, file: &File| (save.series.clone(), save.shape_of(file));
    let kinds = |is_such: fn(&File) -> bool| -> BTreeSet<_> {
        saves.iter().flat_map(|save| save.files.iter().filter(|it| is_such(it)).map(|it| kind(save, it))).collect()
    };
    let (known, filled) = (kinds(|file| file.format.is_some()), kinds(|file| file.bytes > 0));
    for (save, checks) in saves.iter().zip(all) {
        let may_be_empty = |file: &File| formats::is_dcp_data(&file.path) || file.name.is_log();
        for file in save.files.iter().filter(|file| file.format.is_none() && !may_be_empty(file)) {
            let (kind, empty) = (kind(save, file), "It is empty, unlike others of such a name.");
            let judgement = match (known.contains(&kind), file.bytes) {
                (true, 0) => fail(empty),
                (true, _) => doubt("It lacks the format that others of such a name have."),
                (false, 0) if filled.contains(&kind) => doubt(empty),
                (false, _) => continue,
            };
            checks.judge(CheckName::Structure, &file.path, judgement);
        }
    }
}

/// A checkpoint is sound only if the bulk of it was checked.
fn check_evidence(save: &Save, structures: &Structures, checks: &mut Checks) {
    let is_passed = checks.list.iter().any(|check| check.status == CheckStatus::Pass);
    let unchecked = bytes_of(save.files.iter().filter(|it| structures.is_unknown(&it.path) && !it.name.is_log()));
    let checked = bytes_of(save.files.iter().filter(|file| !structures.is_unknown(&file.path)));
    let cause = match is_passed {
        _ if !is_sound(checks) => return,
        false => "Nothing could be checked: its format is unknown".into(),
        true if unchecked > checked.max(LEAST_UNCHECKED_STATE) => {
            format!("Most of it, {}, is in formats that cannot be checked", text::bytes(unchecked))
        }
        true => return,
    };
    let detail = format!("{cause}. With --trace, the files are held against what the job wrote.");
    checks.judge(CheckName::Structure, &save.folder, doubt(detail));
}

fn bytes_of<'a>(files: impl Iterator<Item = &'a &'a File>) -> u64 {
    files.fold(0, |sum, file| file.bytes.saturating_add(sum))
}

fn describe(save: &Save, checks: &Checks) -> VerifiedCheckpoint {
    VerifiedCheckpoint {
        folder: text::from_path(&save.folder),
        path: text::from_path(save.path()),
        files: save.files.iter().map(|file| text::from_path(&file.path)).collect(),
        source: CheckpointSource::Application,
        ok: is_sound(checks),
        doubts: checks.doubts(),
        generation: None,
        images: save.files.len() as u64,
        stored_bytes: bytes_of(save.files.iter()),
        written_at: save.written().map(|time| time as f64 / SECOND as f64),
        command: None,
    }
}
