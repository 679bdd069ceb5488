//! No hook runs here, so each change to a folder is as another process's. The kernel's name for a file is the judge.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use super::*;
use crate::recorder::testing::{Recording, thread};

/// Opens files by a clock that stands still, unless it is told to go on.
struct Opener {
    recording: Recording,
    time: u64,
}

impl Opener {
    /// Makes each of `folders` with the files `0` to `5`.
    fn among(folders: &[&str]) -> Self {
        let recording = Recording::start(u64::MAX);
        for folder in folders.iter().map(|folder| recording.path(folder)) {
            fs::create_dir_all(&folder).unwrap();
            (0..6).for_each(|file| fs::write(folder.join(file.to_string()), "").unwrap());
        }
        while !Plain::is_worthwhile() {}
        settle();
        Self { recording, time: clock::ticks() }
    }

    /// Goes past every time for which a name is trusted.
    fn wait(&mut self) {
        self.time += 256 * clock::MOMENT;
    }

    /// Asserts that the name is the kernel's, if the open succeeds.
    #[track_caller]
    fn open_with(&self, given: &str, flags: i32) -> Option<File> {
        let path = &*c_string(&self.recording.path(given));
        // SAFETY: the path ends with a zero byte, and the descriptor is nobody else's.
        let file = unsafe { File::from_raw_fd(Some(libc::open(path.as_ptr(), flags, 0o600)).filter(|&fd| fd >= 0)?) };
        let found = name(thread(), file.as_raw_fd(), &Opening { directory: -1, path, seed: 0, flags, time: self.time });
        let kernels = names::of_descriptor(thread(), file.as_raw_fd()).unwrap();
        assert_eq!((found.key, found.state), (kernels.key, kernels.state), "{given}, flags {flags:#o}");
        Some(file)
    }

    /// The first makes the folder known to the rest.
    #[track_caller]
    fn sweep(&mut self, folder: &str) {
        self.wait();
        (0..6).for_each(|file| _ = self.open_with(&format!("{folder}/{file}"), libc::O_RDONLY).unwrap());
    }

    fn rename(&self, old: &str, new: &str) {
        fs::rename(self.recording.path(old), self.recording.path(new)).unwrap();
    }

    fn link(&self, target: &str, path: &str) {
        symlink(self.recording.path(target), self.recording.path(path)).unwrap();
    }
}

fn c_string(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap()
}

fn settle() {
    std::thread::sleep(Duration::from_nanos(2 * stamp::SETTLING_NANOSECONDS));
}

#[test]
fn an_entry_is_remembered_until_its_file_changes() {
    let mut opener = Opener::among(&["a"]);
    opener.sweep("a");
    let file = File::open(opener.recording.path("a/3")).unwrap();
    let folder = RecentOpens::current().folder.identity(-1, opener.recording.path("a/").as_os_str().as_bytes());
    let is_remembered = || Plain::at(folder.unwrap(), b"3").recall(file.as_raw_fd()).is_some();
    assert_eq!(is_remembered(), file::status(file.as_raw_fd(), 0).is_ok_and(|status| status.is_local));
    opener.rename("a/3", "a/away");
    opener.rename("a/away", "a/3");
    assert!(!is_remembered());
}

#[test]
fn a_link_to_the_file_that_was_in_its_place_is_followed_at_once() {
    let mut opener = Opener::among(&["a"]);
    opener.sweep("a");
    for file in ["a/2", "a/3"] {
        opener.rename(file, &format!("{file}-moved"));
        opener.link(&format!("{file}-moved"), file);
    }
    assert!(opener.open_with("a/2", libc::O_RDONLY).is_some());
    opener.sweep("a");
}

#[test]
fn links_into_the_folder_that_was_in_their_folders_place_are_followed() {
    let mut opener = Opener::among(&["a"]);
    opener.sweep("a");
    opener.rename("a", "b");
    fs::create_dir(opener.recording.path("a")).unwrap();
    fs::write(opener.recording.path("a/0"), "").unwrap();
    (1..6).for_each(|file| opener.link(&format!("b/{file}"), &format!("a/{file}")));
    opener.sweep("a");
}

#[test]
fn an_open_of_a_link_itself_does_not_hide_its_target() {
    let opener = Opener::among(&["a"]);
    opener.link("a/0", "link");
    for flags in [libc::O_PATH | libc::O_NOFOLLOW, libc::O_RDONLY] {
        assert!(opener.open_with("link", flags).is_some());
    }
}

#[test]
fn files_belong_to_a_checkpoint_once_their_folder_does() {
    let mut opener = Opener::among(&["a"]);
    opener.sweep("a");
    opener.rename("a", "ckpt_a_files");
    (0..2).for_each(|_| opener.sweep("ckpt_a_files"));
}

#[test]
fn a_stamp_is_trusted_only_if_the_next_change_must_alter_it() {
    let opener = Opener::among(&["a"]);
    let (before, file) = (Moment::now(), File::create(opener.recording.path("new")).unwrap());
    let status = || Status { is_local: true, ..file::status(file.as_raw_fd(), TIMES).ok().unwrap() };
    let is_trusted = |status| stamp::if_settled(&status, before).is_some();
    assert!(is_trusted(Status { change: 1, ..status() }));
    assert!(!is_trusted(status()));
    assert!(!is_trusted(Status { change: 1_000_000_000, ..status() }));
    assert!(!is_trusted(Status { change: 1, is_local: false, ..status() }));
}

#[test]
fn names_are_the_kernels_through_seeded_changes_by_others() {
    use libc::{O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, O_RDONLY, O_TRUNC, O_WRONLY};
    const FOLDERS: [&str; 4] = ["a", "b", "a/c", "b/c"];
    const ODD_FLAGS: [i32; 6] =
        [O_WRONLY | O_TRUNC, O_CREAT | O_EXCL, O_EXCL, O_NOFOLLOW, O_PATH | O_NOFOLLOW, O_PATH | O_CREAT | O_EXCL];
    for seed in 0..6 {
        let (mut opener, mut random) = (Opener::among(&FOLDERS), fastrand::Rng::with_seed(seed));
        let mut opened = 0;
        for round in 0..40 {
            for folder in FOLDERS {
                opener.wait();
                for _ in 0..20 {
                    let flags = if random.u8(..8) == 0 { random.choice(ODD_FLAGS).unwrap() } else { O_RDONLY };
                    opened += opener.open_with(&format!("{folder}/{}", random.u8(..6)), flags).iter().count();
                }
            }
            let [folder, other_folder] = [(); 2].map(|()| opener.recording.path(random.choice(FOLDERS).unwrap()));
            let [file, other] = [&folder, &other_folder].map(|folder| folder.join(random.u8(..6).to_string()));
            let aside = opener.recording.path(format!("aside{round}"));
            // A change that earlier ones have made impossible is as good as none.
            _ = match random.u8(..7) {
                0 => fs::rename(&file, &other),
                1 => fs::write(&aside, "").and_then(|()| fs::rename(&aside, &file)),
                2 => fs::rename(&file, &aside).and_then(|()| symlink(&aside, &file)),
                3 => fs::remove_file(&file).and_then(|()| symlink(&other, &file)),
                4 => fs::remove_file(&file).and_then(|()| fs::hard_link(&other, &file)),
                5 => fs::rename(&folder, &aside).and_then(|()| symlink(&aside, &folder)),
                _ => fs::rename(&folder, &aside).and_then(|()| fs::create_dir(&folder)).and_then(|()| {
                    fs::write(folder.join("0"), "")?;
                    ["1", "2", "3", "4", "5", "c"]
                        .iter()
                        .try_for_each(|name| symlink(aside.join(name), folder.join(name)))
                }),
            };
            if round % 8 == 0 {
                settle();
            }
        }
        assert!(opened > 1000, "seed {seed}");
    }
}
