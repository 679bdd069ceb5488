//! Whether a file has changed since a checkpoint, and by whose hand.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use super::history::{History, Use};
use crate::file_times::{ROUNDING, SAME_CLOCK, born, modified};
use crate::image::OpenFile;
use crate::text;

/// How far a file server's clock and its late writes may put a file's time after the call that changed it.
const SERVER_LAG: i64 = 60_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    None,
    InPlace,
    /// Another file has its name: a copy of it, or something else.
    Replaced,
}

/// What is known of the time since the checkpoint.
#[derive(Clone, Copy)]
pub struct Since<'a> {
    /// When the checkpoint was taken, by the file system's clock and in nanoseconds since the Unix epoch.
    pub time: i64,
    pub history: Option<&'a History>,
}

impl<'a> Since<'a> {
    pub fn use_of(&self, file: &OpenFile) -> Option<&'a Use> {
        self.history?.use_of(&file.path)
    }

    pub fn change(&self, file: &OpenFile, now: &Metadata) -> Change {
        let then = self.history.and_then(|history| history.modified.get(&text::from_path(&file.path)));
        let is_same_file = now.ino() == file.inode && born(now).is_none_or(|birth| birth <= self.time);
        let is_unchanged = match then {
            Some(&then) if is_same_file => modified(now) <= then,
            Some(&then) => (then.saturating_sub(ROUNDING)..=then).contains(&modified(now)),
            None => modified(now) <= self.time,
        };
        match (is_unchanged && now.len() == file.size, is_same_file) {
            (true, _) => Change::None,
            (_, true) => Change::InPlace,
            (_, false) => Change::Replaced,
        }
    }

    /// Whether the last change that the trace has of a file can be the one that gave it its time.
    pub fn was_last_changed_by_job(&self, used: &Use, now: &Metadata) -> bool {
        let lag = if is_remote(now) { SERVER_LAG } else { SAME_CLOCK };
        let is_running = self.history.is_some_and(|history| history.is_running);
        used.last_change.is_some_and(|last| is_running || modified(now) <= last.saturating_add(lag))
    }
}

/// Network file systems have no disk of their own, and so device 0. So have some local ones, which only costs precision.
fn is_remote(metadata: &Metadata) -> bool {
    libc::major(metadata.dev()) == 0
}
