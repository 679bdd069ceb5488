//! Checks what the processes had mapped. Files that they shared and may write are among the open files instead.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::check::{CheckName, Checks, Judgement, doubt, fail, fail_for_good, pass};
use super::open_files::can_be_made_with_folders;
use super::sets::Set;
use crate::image::Shared;
use crate::{dmtcp, text};

pub fn check(set: &Set, checks: &mut Checks) {
    let mut private: BTreeMap<&Path, u64> = BTreeMap::new();
    let mut shared: BTreeMap<_, Sharing> = BTreeMap::new();
    for (image, needs) in set.images.iter().filter_map(|image| Some((image, image.needs()?))) {
        for (path, &length) in &needs.mappings.private {
            private.entry(path).and_modify(|most| *most = length.max(*most)).or_insert(length);
        }
        for (what, &is_writable) in &needs.mappings.shared {
            let host = matches!(what, Shared::Anonymous(_)).then(|| image.host());
            let sharing = shared.entry((what, host)).or_default();
            (sharing.processes, sharing.is_writable) = (sharing.processes + 1, sharing.is_writable || is_writable);
        }
    }
    let before = checks.list.len();
    for (&path, &needed) in &private {
        judge_private(path, needed).into_iter().for_each(|it| checks.judge(CheckName::MappedFile, path, it));
    }
    for ((what, _), sharing) in &shared {
        let path = match what {
            Shared::Anonymous(_) => &set.folder,
            Shared::Unlinked(path) | Shared::Named(path) => path,
        };
        judge_shared(what, sharing).into_iter().for_each(|it| checks.judge(CheckName::MappedFile, path, it));
    }
    if checks.list.len() == before && !private.is_empty() {
        let files = text::counted(private.len() as u64, "mapped file");
        checks.judge(
            CheckName::MappedFile,
            &set.folder,
            pass(format!("The images hold the {files}, and none has become too short.")),
        );
    }
}

#[derive(Default)]
struct Sharing {
    processes: u64,
    is_writable: bool,
}

/// The image holds what was mapped, so a file that is gone does no harm. One that is there is mapped again.
fn judge_private(path: &Path, needed: u64) -> Option<Judgement> {
    let now = fs::metadata(path).ok()?;
    (now.is_dir() || now.is_file() && now.len() < needed).then(|| {
        fail(format!(
            "A process had it mapped, and it is now too short for that: it needs at least {} bytes. The restart would \
             fail. Put back the file that the job used, or move this one away, since the image has a copy.",
            text::count(needed)
        ))
    })
}

/// `None` if DMTCP restores it.
fn judge_shared(what: &Shared, sharing: &Sharing) -> Option<Judgement> {
    let name = match what {
        Shared::Anonymous(_) => {
            return (sharing.processes > 1 && sharing.is_writable).then(|| {
                fail_for_good(format!(
                    "{} processes share memory that has no file. DMTCP gives each a copy of its own, so they would no \
                     longer see each other's changes. Let the program map a file instead.",
                    sharing.processes
                ))
            });
        }
        Shared::Unlinked(path) | Shared::Named(path) => text::from_path(path),
    };
    match what {
        // DMTCP's own areas, System V segments and the name service's cache each have a way of their own.
        _ if dmtcp::is_shared_area(&name) || name.starts_with("/SYSV") || name.contains("/nscd/") => None,
        Shared::Unlinked(path) if fs::symlink_metadata(path).is_ok() => Some(fail(
            "A process had mapped an earlier file of this name, which was deleted or replaced. DMTCP would map this one \
             instead, and the job would go on with its bytes and may change them. Move it away until the job has \
             restarted.",
        )),
        Shared::Unlinked(path) if !can_be_made_with_folders(path) => Some(fail(
            "A process had mapped it after it was deleted, or it never had a name. DMTCP must make a file here, and you \
             may not. The restart would fail.",
        )),
        Shared::Unlinked(_) if !name.starts_with("/[") => None,
        Shared::Named(path) if path.is_absolute() && (!path.starts_with("/dev") || path.starts_with("/dev/shm")) => {
            None
        }
        _ => Some(doubt(
            "A process had mapped this device or kernel object. DMTCP gives it a copy that is tied to nothing.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::CheckStatus::{Fail, NotChecked};

    #[test]
    fn shared_mappings_pass_only_if_dmtcp_restores_them() {
        let folder = tempfile::tempdir().unwrap();
        let (taken, free) = (folder.path().join("taken"), folder.path().join("gone/free"));
        fs::write(&taken, "another").unwrap();
        for (what, processes, due) in [
            (Shared::Anonymous(7), 1, None),
            (Shared::Anonymous(7), 2, Some(Fail)),
            (Shared::Unlinked(free), 2, None),
            (Shared::Unlinked(taken.join("below a file")), 1, Some(Fail)),
            (Shared::Unlinked(taken), 1, Some(Fail)),
            (Shared::Unlinked("/SYSV00000000".into()), 2, None),
            (Shared::Named("/usr/lib/gconv/gconv-modules.cache".into()), 2, None),
            (Shared::Named("/dev/nvidia0".into()), 1, Some(NotChecked)),
            (Shared::Named("anon_inode:[io_uring]".into()), 1, Some(NotChecked)),
        ] {
            let judgement = judge_shared(&what, &Sharing { processes, is_writable: true });
            assert_eq!(judgement.map(|it| it.status), due, "{what:?}");
        }
    }
}
