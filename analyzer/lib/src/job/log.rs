//! DMTCP's own messages. Most are harmless warnings, dozens at each restart, so they go to a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::folder::Folder;
use crate::text;

/// It names the file.
pub const VARIABLE: &str = "JALIB_STDERR_PATH";
/// A job that starts many processes gets a warning for each. Past this the log begins anew.
const MOST_KEPT: u64 = 4 << 20;
const MOST_TOLD: usize = 400;

/// The log from some moment on.
pub struct Log {
    path: PathBuf,
    /// How far it has been read.
    offset: u64,
    error: Option<String>,
}

impl Log {
    pub fn from_now(folder: &Folder) -> Self {
        Self { offset: folder.log().metadata().map_or(0, |log| log.len()), path: folder.log(), error: None }
    }

    /// The first with which DMTCP has ended a process.
    pub fn error(&mut self) -> Option<&String> {
        if self.error.is_none() {
            // A log that cannot be read tells of none.
            let error = self.read_on().ok().and_then(|news| first_error(&news));
            self.error = error.map(|error| format!("DMTCP says, in {}: {error}", text::path(&self.path)));
        }
        self.error.as_ref()
    }

    fn read_on(&mut self) -> io::Result<Vec<u8>> {
        let (mut file, mut news) = (File::options().read(true).write(true).open(&self.path)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        self.offset += file.read_to_end(&mut news)? as u64;
        if self.offset > MOST_KEPT && first_error(&news).is_none() {
            file.set_len(0)?;
            self.offset = 0;
        }
        Ok(news)
    }
}

fn first_error(log: &[u8]) -> Option<String> {
    let (_, entry) = log.split_once_str(", Error] at ")?;
    let ends = ["\x1b", "Terminating..."].into_iter().filter_map(|end| entry.find(end));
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
