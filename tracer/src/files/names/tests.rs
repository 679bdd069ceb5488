use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::*;
use crate::files::recent::{self, Opening, paths_changed};
use crate::os::clock;
use crate::recorder::testing::{Recording, thread};

fn c_string(path: impl AsRef<Path>) -> CString {
    CString::new(path.as_ref().as_os_str().as_bytes()).unwrap()
}

fn name_of(file: &File) -> Name {
    of_descriptor(thread(), file.as_raw_fd()).unwrap()
}

#[track_caller]
fn assert_paths(recording: &Recording, expected: &[(Name, PathBuf)]) {
    let names = recording.finish().names;
    for (name, path) in expected {
        assert_eq!(names.get(&name.key).map(|found| found.as_os_str()), Some(path.as_os_str()));
    }
}

#[test]
fn a_path_is_made_absolute_as_written() {
    let recording = Recording::start(u64::MAX);
    let (folder, long) = (File::open(recording.path("trace")).unwrap(), "x/".repeat(1000) + "y");
    let cases = [("a//./b/", "trace/a/b"), ("../c", "c"), ("/../..", "/"), ("/d/../e", "/e"), (".", "trace")];
    let named = |given: &str| of_path(thread(), folder.as_raw_fd(), &c_string(given));
    let mut expected = cases.map(|(given, path)| (named(given), recording.path(path))).to_vec();
    expected.push((named(&long), recording.path("trace").join(&long)));
    expected.push((of_path(thread(), libc::AT_FDCWD, c"f"), std::env::current_dir().unwrap().join("f")));
    assert!(!named(&long.repeat(3)).is_known());
    assert_eq!(of_path(thread(), -1, c"g").key, NO_FILE);
    assert_paths(&recording, &expected);
}

#[test]
fn links_are_followed_to_an_open_file_and_up_to_an_entry() {
    let recording = Recording::start(u64::MAX);
    fs::create_dir(recording.path("real")).unwrap();
    symlink("real", recording.path("folder")).unwrap();
    symlink("data", recording.path("real/link")).unwrap();
    let given = recording.path("folder/link");
    let (open, entry) = (name_of(&File::create(&given).unwrap()), of_entry(thread(), -1, &c_string(&given)));
    assert_paths(&recording, &[(open, recording.path("real/data")), (entry, recording.path("real/link"))]);
}

#[test]
fn a_deleted_file_keeps_its_name_and_its_successor_gets_another_key() {
    let recording = Recording::start(u64::MAX);
    let [path, odd_path] = ["data", "odd (deleted)"].map(|name| recording.path(name));
    let first = File::create(&path).unwrap();
    let living = name_of(&first);
    fs::remove_file(&path).unwrap();
    let [second, odd] = [&path, &odd_path].map(|path| name_of(&File::create(path).unwrap()));
    assert!(name_of(&first).key == living.key && second.key != living.key);
    assert_paths(&recording, &[(living, path.clone()), (second, path), (odd, odd_path)]);
}

#[test]
fn a_socket_is_ignored_and_a_pipe_has_no_position() {
    let _recording = Recording::start(u64::MAX);
    let ((socket, _), (pipe, _)) = (std::os::unix::net::UnixStream::pair().unwrap(), std::io::pipe().unwrap());
    let state = |fd| of_descriptor(thread(), fd).map(|name| name.state & !LOCAL);
    assert_eq!(
        [socket.as_raw_fd(), pipe.as_raw_fd(), i32::MAX].map(state),
        [Some(IGNORED), Some(HAS_NO_POSITION), None]
    );
}

#[test]
fn a_filter_keeps_what_is_included_and_not_excluded() {
    let filter = Filter { include: b"/data/*:*.h5", exclude: b"*.log" };
    let paths = ["/data/a", "/b/c.h5", "/data/d.log", "/e"];
    assert_eq!(paths.map(|path| filter.keeps(path.as_bytes())), [true, true, false, false]);
}

#[test]
fn the_short_cuts_give_the_kernels_name_through_seeded_renames_and_deletions() {
    let (recording, mut random) = (Recording::start(u64::MAX), fastrand::Rng::with_seed(1));
    ["a", "b"].iter().for_each(|folder| fs::create_dir(recording.path(folder)).unwrap());
    symlink("a", recording.path("c")).unwrap();
    symlink("../b/0", recording.path("a/0")).unwrap();
    for step in 0..5000 {
        let [path, other] = [(); 2].map(|()| recording.path(format!("{}/{}", random.char('a'..='c'), random.u8(..5))));
        let is_link = |path: &Path| path.is_symlink();
        match random.u8(..20) {
            0 if !is_link(&path) => _ = fs::remove_file(&path).inspect(|()| paths_changed()),
            1 if !is_link(&path) && !is_link(&other) => _ = fs::rename(&path, other).inspect(|()| paths_changed()),
            _ => {
                let (file, path) = (File::create(&path).unwrap(), &*c_string(&path));
                let opening = Opening { directory: -1, path, seed: 0, flags: libc::O_WRONLY, time: clock::ticks() };
                assert_eq!(recent::name(thread(), file.as_raw_fd(), &opening).key, name_of(&file).key, "step {step}");
            }
        }
    }
}
