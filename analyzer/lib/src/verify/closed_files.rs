//! Checks the files that the job had closed at the checkpoint. DMTCP knows nothing of them, so only a trace can tell.
//!
//! A restarted job does again what it did after the checkpoint, but on the files as they are now.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::path::Path;

use super::change::Since;
use super::check::{CheckName, CheckStatus, Checks, Judgement, doubt, fail, pass};
use super::history::{Approach, Use};
use super::restart::Restart;
use crate::file_times::modified;
use crate::model::{FileClass, likely_class};
use crate::read::parallel;
use crate::{paths, text};

/// A program may read a file twice as it starts. More often is a habit.
const HABIT: u32 = 3;
const PUT_BACK: &str = "Put it back as it was at the checkpoint.";

pub fn check(restart: &Restart, checks: &mut Checks) {
    let Some(history) = restart.history else {
        let detail = "Without the job's trace, the files that it had closed are unknown, and so are some descriptors.";
        return checks.not_checked(CheckName::ClosedFile, &restart.set.folder, detail);
    };
    let since = Since { time: restart.set.taken(), history: Some(history) };
    let held = history.held.values().flatten().filter_map(|held| held.name.clone());
    let mut open: BTreeSet<_> = restart.files().map(|(_, file)| text::from_path(&file.path)).chain(held).collect();
    // What is mapped is in the image.
    let mapped = restart.set.images.iter().filter_map(|image| image.needs()).flat_map(|it| it.mappings.private.keys());
    open.extend(mapped.map(|path| text::from_path(path)));
    // A name that is not UTF-8 is escaped in the trace, and cannot be looked up.
    let is_closed =
        |path: &str| !open.contains(path) && !path.contains("\\x") && !is_kernels(path) && !is_nameless(path);
    let closed: Vec<_> =
        history.uses.iter().filter(|(path, used)| is_closed(path) && matters(path, used)).enumerate().collect();
    let judged = parallel::map(closed, |(name, used)| {
        let path = restart.moved(Path::new(name));
        let judgement = judge(used, fs::metadata(&path).ok().as_ref(), since);
        (path, from_afar(name, used, judgement))
    });
    let (passed, others): (Vec<_>, Vec<_>) = judged.into_iter().partition(|(_, it)| it.status == CheckStatus::Pass);
    others.into_iter().for_each(|(path, judgement)| checks.judge(CheckName::ClosedFile, &path, judgement));
    if !passed.is_empty() {
        let detail =
            format!("The job will find {} as it needs them.", text::counted(passed.len() as u64, "closed file"));
        checks.pass(CheckName::ClosedFile, &restart.set.folder, detail);
    }
}

fn is_kernels(path: &str) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|folder| paths::is_under(path, folder)) && !path.starts_with("/dev/shm/")
}

/// The kernel calls an `O_TMPFILE` file by its inode. No one can open it again.
fn is_nameless(path: &str) -> bool {
    path.rsplit_once("/#").is_some_and(|(_, inode)| inode.parse::<u64>().is_ok())
}

/// Software that the job only read as it started is in its memory, and the MPI library's scratch files are done with.
fn matters(path: &str, used: &Use) -> bool {
    let is_data = matches!(likely_class(path), FileClass::Data | FileClass::OwnCheckpoint);
    used.next_approach().is_some() || is_data && (used.readings > 0 || used.was_written) && !used.was_removed()
}

/// `now` is `None` if the file is gone.
fn judge(used: &Use, now: Option<&Metadata>, since: Since) -> Judgement {
    let Some(now) = now else { return judge_gone(used) };
    let is_newer = modified(now) > since.time && now.is_file();
    match used.next_approach() {
        _ if now.is_dir() && used.was_file && !used.was_removed() && !used.is_replaced => {
            let is_needed = used.next_approach().is_some() || used.readings >= HABIT;
            let detail =
                "The job used a file of this name, and now it is a folder. Move that away, and put the file back.";
            if is_needed { fail(detail) } else { doubt(detail) }
        }
        // Whoever put it back as it was also put back its time.
        _ if !is_newer && used.next_approach() != Some(Approach::Exclusive) => pass(""),
        Some(Approach::Existing | Approach::Keeping | Approach::Appending)
            if used.is_changed() && used.is_read_next() =>
        {
            fail(format!(
                "After the checkpoint the job read it and then changed it. DMTCP does not undo that, so the job would go \
                 on from a state that it was never in. {PUT_BACK}"
            ))
        }
        Some(Approach::Appending) if used.is_changed() => doubt(
            "The job appended to it after the checkpoint. DMTCP does not undo that, so it will hold that output twice.",
        ),
        Some(Approach::Exclusive) => doubt(
            "The job made it after the checkpoint, in a way that fails if it is there. If the job uses this name again, \
             move it away first.",
        ),
        Some(Approach::Missing) if used.is_changed() => doubt(
            "The job looked for it after the checkpoint, and made it since it was not there. Now it will find it.",
        ),
        Some(Approach::Fresh) if !since.was_last_changed_by_job(used, now) => doubt(
            "The job wrote it anew after the checkpoint, and will again. It has been changed since, so copy it first.",
        ),
        Some(Approach::Removing) if !since.was_last_changed_by_job(used, now) => {
            doubt("The job removed a file of this name after the checkpoint, and will remove this one. Copy it first.")
        }
        Some(Approach::Fresh | Approach::Removing | Approach::Missing) => pass(""),
        Some(_) if since.was_last_changed_by_job(used, now) => pass(""),
        _ => doubt("The job used it, and it has changed since the checkpoint. The job may use it again."),
    }
}

/// What is at a node-local `path` here says nothing of the file on another node.
fn from_afar(path: &str, used: &Use, judgement: Judgement) -> Judgement {
    match judgement.status != CheckStatus::Pass && !used.was_used_here && paths::is_node_local(path) {
        true => doubt("The job used it on another node, whose own storage cannot be seen here. It may need it again."),
        false => judgement,
    }
}

fn judge_gone(used: &Use) -> Judgement {
    let gone = if used.is_replaced { "the job then removed it" } else { "it is gone" };
    match used.next_approach() {
        Some(Approach::Existing) => {
            fail(format!("The job opened it after the checkpoint, and {gone}. It will look for it again. {PUT_BACK}"))
        }
        Some(Approach::Keeping | Approach::Appending) if used.is_read_next() && used.had_content => {
            fail(format!("The job read it after the checkpoint, and {gone}. It will read it again. {PUT_BACK}"))
        }
        Some(Approach::Removing) => {
            doubt("The job moved or removed it after the checkpoint. It will try that again, and fail.")
        }
        Some(Approach::Exclusive | Approach::Fresh | Approach::Missing) => pass(""),
        _ if used.was_removed() => pass(""),
        None if used.readings >= HABIT => fail(format!(
            "The job had opened it {} times to read it, and it is gone. It will probably look for it again. {PUT_BACK}",
            text::count(used.readings.into())
        )),
        _ if used.was_written => {
            doubt(format!("The job had written it, and {gone}. It will not write that part again."))
        }
        _ if used.readings > 0 => doubt("The job had read it, and it is gone. It may look for it again."),
        _ => pass(""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::CheckStatus::{Fail, NotChecked, Pass};

    #[test]
    fn another_nodes_own_file_cannot_be_called_gone() {
        for (path, was_used_here, due) in
            [("/tmp/a", false, NotChecked), ("/tmp/a", true, Fail), ("/work/a", false, Fail)]
        {
            let mut used = Use::default();
            (used.readings, used.was_used_here) = (HABIT, was_used_here);
            assert_eq!(from_afar(path, &used, judge_gone(&used)).status, due, "{path} {was_used_here}");
        }
    }

    #[test]
    fn a_closed_file_is_judged_by_what_the_job_does_next() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let now = file.as_file().metadata().unwrap();
        let (newer, older) = (Some(modified(&now) - 1), Some(modified(&now)));
        // The last of each row is the checkpoint's time, or nothing if the file is gone.
        for (readings, next, reads, changes, time, due) in [
            (1, None, false, false, older, Pass),
            (1, None, false, false, newer, NotChecked),
            (1, None, false, false, None, NotChecked),
            (HABIT, None, false, false, None, Fail),
            (0, Some(Approach::Existing), true, false, None, Fail),
            (0, Some(Approach::Existing), true, false, older, Pass),
            (0, Some(Approach::Existing), true, true, newer, Fail),
            (0, Some(Approach::Existing), true, true, older, Pass),
            (0, Some(Approach::Appending), false, true, newer, NotChecked),
            (0, Some(Approach::Exclusive), false, true, newer, NotChecked),
            (0, Some(Approach::Exclusive), false, true, None, Pass),
            (HABIT, Some(Approach::Fresh), false, true, newer, Pass),
            (HABIT, Some(Approach::Fresh), false, true, None, Pass),
        ] {
            let mut used = Use::default();
            used.readings = readings;
            next.into_iter().for_each(|next| used.approach(1, true, next));
            reads.then(|| used.read(2, true));
            changes.then(|| used.change(3));
            used.last_change = changes.then_some(modified(&now));
            let since = Since { time: time.unwrap_or(0), history: None };
            assert_eq!(
                judge(&used, time.map(|_| &now), since).status,
                due,
                "{readings} {next:?} {reads} {changes} {time:?}"
            );
        }
    }
}
