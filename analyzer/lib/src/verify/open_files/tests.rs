//! The rules for open files, on files of the tests' own and without DMTCP.

use std::fs;
use std::os::unix::fs::MetadataExt;

use Then::*;
use libc::{O_APPEND, O_RDONLY, O_RDWR, O_WRONLY};
use tempfile::TempDir;

use super::*;
use crate::file_times::modified;
use crate::image::Version;
use crate::verify::CheckStatus::{Fail, NotChecked, Pass};
use crate::verify::Effect::{self, Create, Cut, Delete, Replace};
use crate::verify::check::Judgement;
use crate::verify::history::{History, Use};

const LENGTH: u64 = 1000;
const APPEND: i32 = O_WRONLY | O_APPEND;

/// What happens to the file after the checkpoint.
#[derive(Clone, Copy, Debug)]
enum Then {
    Kept,
    Removed,
    FolderRemoved,
    Resized(u64),
    Edited,
    Replaced,
    MadeAFolder,
}

struct Job {
    folder: TempDir,
    file: OpenFile,
    time: i64,
    version: Option<Version>,
    history: Option<History>,
}

impl Job {
    /// It had the file open with `flags`, and was at its end.
    fn new(flags: i32, then: Then) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, other) = (folder.path().join("below/file"), folder.path().join("other"));
        fs::create_dir(path.parent().unwrap()).unwrap();
        for path in [&path, &folder.path().join("copy")] {
            fs::write(path, [1; LENGTH as usize]).unwrap();
        }
        let old = fs::metadata(&path).unwrap();
        let time = modified(&fs::metadata(folder.path().join("copy")).unwrap());
        match then {
            Kept => Ok(()),
            Removed => fs::remove_file(&path),
            FolderRemoved => fs::remove_dir_all(path.parent().unwrap()),
            Resized(length) => fs::File::options().write(true).open(&path).unwrap().set_len(length),
            Edited => fs::write(&path, [2; LENGTH as usize]),
            Replaced => fs::write(&other, [2; LENGTH as usize]).and_then(|()| fs::rename(&other, &path)),
            MadeAFolder => fs::remove_file(&path).and_then(|()| fs::create_dir(&path)),
        }
        .unwrap();
        if matches!(then, Resized(_) | Edited | Replaced) {
            let later = old.modified().unwrap() + std::time::Duration::from_secs(3600);
            fs::File::open(&path).unwrap().set_modified(later).unwrap();
        }
        let file = OpenFile { path, flags, offset: LENGTH, size: LENGTH, inode: old.ino(), ..OpenFile::default() };
        Self { folder, file, time, version: Some(Version(4, 2, 0)), history: None }
    }

    /// The trace shows that it wrote `range` after the checkpoint, and last of all.
    fn wrote(mut self, range: std::ops::Range<u64>) -> Self {
        let mut used = Use::default();
        used.written.insert(range);
        used.last_change = Some(modified(&fs::metadata(&self.file.path).unwrap()));
        let uses = [(text::from_path(&self.file.path), used)].into();
        self.history = Some(History { uses, is_whole: true, ..History::default() });
        self
    }

    fn judged(&self, rule: impl Fn(&Case) -> Judgement) -> (CheckStatus, Option<Effect>) {
        let judgement = rule(&Case {
            file: &self.file,
            path: self.file.path.clone(),
            version: self.version,
            since: Since { time: self.time, history: self.history.as_ref() },
            was_folder: false,
            has_other_writer: false,
            could_be_saved: true,
        });
        (judgement.status, judgement.effect)
    }
}

#[test]
fn a_file_that_was_not_saved_passes_only_as_it_was() {
    for (flags, then, due) in [
        (O_RDONLY, Kept, (Pass, None)),
        (O_RDONLY, Removed, (Fail, None)),
        (O_RDONLY, Resized(500), (Fail, None)),
        (O_RDONLY, Resized(2000), (NotChecked, None)),
        (O_RDONLY, Edited, (NotChecked, None)),
        (O_RDONLY, Replaced, (NotChecked, None)),
        (O_RDONLY, MadeAFolder, (Fail, None)),
        (O_RDWR, Kept, (Pass, None)),
        (O_RDWR, Removed, (Fail, None)),
        (O_RDWR, Edited, (Fail, None)),
        (O_RDWR, Resized(2000), (NotChecked, Some(Cut))),
        (O_RDWR, MadeAFolder, (Fail, None)),
        (O_WRONLY, Removed, (Fail, Some(Create))),
        (O_WRONLY, FolderRemoved, (Fail, None)),
        (APPEND, Resized(500), (Fail, None)),
        (APPEND, Resized(2000), (NotChecked, Some(Cut))),
    ] {
        assert_eq!(Job::new(flags, then).judged(unsaved::judge), due, "{flags:o} {then:?}");
    }
}

#[test]
fn a_cut_passes_only_if_it_takes_the_jobs_own_later_output() {
    for (flags, written, due) in [
        (APPEND, 1000..2000, Pass),
        (O_RDWR, 1000..2000, Pass),
        (APPEND, 1000..1500, Fail),
        (O_RDWR, 1000..1500, Fail),
        (O_RDWR, 992..2000, Fail),
        (O_WRONLY, 992..2000, NotChecked),
    ] {
        let job = Job::new(flags, Resized(2000)).wrote(written.clone());
        assert_eq!(job.judged(unsaved::judge), (due, Some(Cut)), "{flags:o} {written:?}");
    }
}

#[test]
fn each_release_has_its_own_rule_for_an_empty_output_that_is_gone() {
    for (version, due) in [(Some(Version(3, 0, 0)), Fail), (Some(Version(3, 1, 0)), Pass), (None, NotChecked)] {
        let mut job = Job { version, ..Job::new(O_WRONLY, Removed) };
        (job.file.size, job.file.offset) = (0, 0);
        assert_eq!(job.judged(unsaved::judge).0, due, "{version:?}");
    }
}

#[test]
fn a_deleted_file_takes_its_namesake_with_it() {
    for (flags, then, due) in [
        (O_WRONLY, Removed, (Pass, None)),
        (O_WRONLY, Replaced, (Fail, Some(Delete))),
        (O_WRONLY, MadeAFolder, (Fail, None)),
        (O_WRONLY, FolderRemoved, (Fail, None)),
        (O_RDONLY, Removed, (Fail, None)),
        (O_RDWR, Removed, (Fail, None)),
    ] {
        assert_eq!(Job::new(flags, then).judged(deleted::judge_unsaved), due, "{flags:o} {then:?}");
    }
}

#[test]
fn a_saved_file_is_set_against_its_copy() {
    for (flags, may_overwrite, then, due) in [
        (O_RDWR, false, Kept, (Pass, None)),
        (O_RDWR, false, FolderRemoved, (Pass, Some(Create))),
        (O_RDWR, false, Edited, (Fail, None)),
        (O_RDWR, false, Resized(500), (Fail, None)),
        (O_RDWR, false, Resized(2000), (NotChecked, None)),
        (O_WRONLY, false, Kept, (Fail, None)),
        (O_RDWR, true, Edited, (Pass, Some(Replace))),
        (O_RDWR, true, MadeAFolder, (Fail, None)),
    ] {
        let mut job = Job::new(flags, then);
        job.file.may_overwrite = may_overwrite;
        let copy = job.folder.path().join("copy");
        assert_eq!(job.judged(|case| saved::judge(case, &copy, Some(job.time))), due, "{flags:o} {then:?}");
    }
}

#[test]
fn a_file_without_a_name_never_gets_leave_to_overwrite() {
    let mut job = Job::new(O_RDWR | libc::O_TMPFILE, Removed);
    job.file.path = job.folder.path().into();
    assert_eq!(job.judged(deleted::judge_nameless), (Fail, None));
    job.file.may_overwrite = true;
    assert_eq!(job.judged(deleted::judge_nameless), (Fail, Some(Replace)));
}
