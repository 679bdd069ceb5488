//! The outside programs that a job uses.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::target::position;
use crate::text;

/// A program, and what it says of its version.
pub struct Installed {
    pub path: PathBuf,
    pub says: String,
}

impl Installed {
    /// The one of the space-separated `names` that `command` uses, else the first that is on `PATH`.
    pub fn locate(command: &[OsString], names: &str) -> Option<PathBuf> {
        match position(command, names) {
            Some(index) => which::which(&command[index]).ok(),
            None => names.split(' ').find_map(|name| which::which(name).ok()),
        }
    }

    /// As [`Self::locate`], and asks it.
    pub fn find(command: &[OsString], names: &str) -> Option<Self> {
        let path = Self::locate(command, names)?;
        let output = Command::new(&path).arg("--version").output().ok()?;
        Some(Self { path, says: text::from_bytes(&[output.stdout, output.stderr].concat()) })
    }

    pub fn version(&self) -> &str {
        let is_version = |word: &&str| word.contains('.') && word.starts_with(|c: char| c.is_ascii_digit());
        self.says.split_whitespace().find(is_version).unwrap_or("an unknown version")
    }

    pub fn described(&self) -> String {
        format!("{} in {}", self.version(), text::path(self.path.parent().unwrap_or(Path::new("/"))))
    }
}
