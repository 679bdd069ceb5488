//! DMTCP's own messages. Most are harmless warnings, dozens at each restart, so they go to a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::folder::Folder;
use crate::text;

/// It names the file.
pub const VARIABLE: &str = "JALIB_STDERR_PATH";
const MOST_READ: u64 = 16 << 20;
const MOST_TOLD: usize = 400;

/// The log from some moment on.
pub struct Log {
    path: PathBuf,
    start: u64,
}

impl Log {
    pub fn from_now(folder: &Folder) -> Self {
        Self { start: folder.log().metadata().map_or(0, |log| log.len()), path: folder.log() }
    }

    /// The first of those with which DMTCP has ended a process, and where to read on.
    pub fn error(&self) -> Option<String> {
        let (mut file, mut bytes) = (File::open(&self.path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(self.start)).and_then(|_| file.take(MOST_READ).read_to_end(&mut bytes)).ok()?;
        Some(format!("DMTCP says, in {}: {}", text::path(&self.path), first_error(&bytes)?))
    }
}

fn first_error(log: &[u8]) -> Option<String> {
    let (_, entry) = log.split_once_str(", Error] at ")?;
    let ends = ["\x1b", "Stack trace"].into_iter().filter_map(|end| entry.find(end));
    let words = text::from_bytes(&entry[..ends.min().unwrap_or(entry.len())]);
    Some(words.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MOST_TOLD).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_told_in_one_line_and_a_warning_is_not() {
        let warning =
            "\x1b[0;33m[2026-01-01T00:00:00.000, 62, 62, Warning] at a.cpp:1 in f; REASON='no matter\x1b[0m\n";
        let error =
            "\x1b[0;31m[2026-01-01T00:00:00.000, 62, 62, Error] at b.cpp:2 in g; REASON='gone\n   path = /a\n\x1b[0m";
        assert_eq!(first_error(warning.as_bytes()), None);
        let log = [warning, error, warning].concat();
        assert_eq!(first_error(log.as_bytes()).unwrap(), "b.cpp:2 in g; REASON='gone path = /a");
    }
}
