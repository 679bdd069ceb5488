//! The rules for an open file that had lost its name. DMTCP makes a file of that name, opens it and deletes it.

use std::collections::BTreeMap;
use std::fs;

use super::case::{Case, can_be_made, is_writable_folder};
use crate::text;
use crate::verify::check::{CheckName, Checks, Effect, Judgement, doubt, fail, fail_for_good, pass};
use crate::verify::restart::Restart;

pub const MADE_ANEW: &str = "It had been deleted. DMTCP makes it anew, and deletes it again.";

/// What becomes of a file that has the name now.
pub fn judge_namesake(case: &Case) -> Option<Judgement> {
    fs::symlink_metadata(&case.path).ok()?;
    let cause = "A process had open an earlier file of this name, which was deleted or replaced.";
    let cure = "Move this one away until the job has restarted.";
    Some(match case.path.is_dir() {
        true => fail(format!("{cause} The restart would fail on this folder. {cure}")),
        false if case.file.copy.is_some() && case.file.may_overwrite => {
            doubt(format!("{cause} The restart would rename this one to end in .bk. {cure}")).with(Effect::Replace)
        }
        false if case.file.copy.is_some() => {
            fail(format!("{cause} The restart would fail, or else delete this one. {cure}")).with(Effect::Delete)
        }
        false => fail(format!("{cause} The restart would delete this one. {cure}")).with(Effect::Delete),
    })
}

pub fn judge_unsaved(case: &Case) -> Judgement {
    judge_namesake(case).unwrap_or_else(|| match () {
        _ if !case.file.is_written() => fail_for_good(
            "A process was reading it after it had been deleted, and DMTCP did not save it. The restart would fail.",
        ),
        _ if !can_be_made(&case.path) => fail(
            "A process had it open after it had been deleted. DMTCP must make it anew, and its folder is gone or \
             closed to you. The restart would fail. Make the folder again.",
        ),
        _ if !case.file.is_write_only() && case.file.size > 0 => fail_for_good(format!(
            "A process had it open after it had been deleted, and DMTCP did not save it. The job would read {} zeros.",
            text::count(case.file.size)
        )),
        _ => pass(MADE_ANEW),
    })
}

/// DMTCP takes the folder of an `O_TMPFILE` file for the file.
pub fn judge_nameless(case: &Case) -> Judgement {
    let cause = "A process had a file without a name open in this folder, as Python's TemporaryFile() makes.";
    let cure = "DMTCP cannot restart that, with any flag. Use a checkpoint taken while it was closed, and let the \
                program use a named temporary file.";
    match case.file {
        file if file.may_overwrite => fail_for_good(format!(
            "{cause} The restart would rename the whole folder, and put a file in its place. {cure}"
        ))
        .with(Effect::Replace),
        file if file.size > 0 || file.offset > 0 || file.is_write_only() => fail_for_good(format!("{cause} {cure}")),
        _ if !is_writable_folder(&case.path) => fail(format!("{cause} The restart would fail. Make the folder again.")),
        _ => pass("A process had an empty file without a name open in this folder, and gets another."),
    }
}

/// A name can stand for only one file while DMTCP restores them.
pub fn check_shared_names(restart: &Restart, checks: &mut Checks) {
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (image, file) in restart.files().filter(|(_, file)| !file.is_nameless()) {
        by_name.entry(restart.path_of(file, image)).or_default().push(file);
    }
    for (path, files) in by_name {
        let differ = files.iter().any(|file| file.is_deleted) && files.iter().any(|file| file.inode != files[0].inode);
        if differ && !files.iter().all(|file| file.is_deleted && file.is_write_only()) {
            let detail = "The job had several files of this name open, since it deleted or replaced one that it still \
                          held. DMTCP would take them for one, and delete it. Restart from another checkpoint.";
            checks.judge(CheckName::OpenFile, &path, fail_for_good(detail));
        }
    }
}
