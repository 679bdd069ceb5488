//! The standard streams, which the job shares with its supervisor. A restart gives it those of the new run.

use std::io;
use std::path::{Path, PathBuf};

use nix::unistd::{Whence, lseek};

fn file_of(descriptor: i32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok().filter(|path| path.is_file())
}

/// The files that output and errors go to. They tell of every run, so they are never brought back.
pub fn logs() -> Vec<PathBuf> {
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().filter_map(file_of).collect()
}

pub fn is_input(path: &str) -> bool {
    file_of(libc::STDIN_FILENO).is_some_and(|input| input == Path::new(path))
}

/// How far the job has read, if its input is a file.
pub fn input_offset() -> Option<u64> {
    file_of(libc::STDIN_FILENO).and_then(|_| lseek(io::stdin(), 0, Whence::SeekCur).ok()?.try_into().ok())
}

/// Returns whether the input is a file, and now stands at `offset`.
pub fn seek_input(offset: u64) -> bool {
    file_of(libc::STDIN_FILENO).is_some() && lseek(io::stdin(), offset as i64, Whence::SeekSet).is_ok()
}
