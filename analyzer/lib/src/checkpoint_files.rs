//! The globs that say which files are an application's own checkpoints, and the file in which a trace keeps them.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::{Glob, GlobBuilder, GlobSet};

use crate::text;

/// In the trace directory, with a glob on each line.
const KEPT: &str = "checkpoint-files";

/// The glob that a user gives so that no file is taken for a checkpoint. It need match nothing.
pub const NONE: &str = "none";

#[derive(Clone, Debug, Default)]
pub struct CheckpointFiles {
    globs: Vec<String>,
    set: Arc<GlobSet>,
}

impl PartialEq for CheckpointFiles {
    fn eq(&self, other: &Self) -> bool {
        self.globs == other.globs
    }
}

/// Checks a glob as a user typed it.
pub fn parse(typed: &str) -> Result<String, String> {
    let glob = typed.trim();
    match compile(glob) {
        _ if glob.is_empty() || glob.contains('\n') => Err("expected a glob such as 'restart.*'".into()),
        Ok(_) => Ok(glob.into()),
        Err(error) => Err(format!("{}; write \\ before a bracket that is part of a name", error.kind())),
    }
}

pub fn compile(glob: &str) -> Result<Glob, globset::Error> {
    let mut end = glob;
    while let Some(rest) = ["./", "../", "~/"].iter().find_map(|start| end.strip_prefix(start)) {
        end = rest;
    }
    let (above, below) = (if end.starts_with('/') { "**" } else { "**/" }, if end.ends_with('/') { "**" } else { "" });
    GlobBuilder::new(&format!("{above}{end}{below}")).literal_separator(true).build()
}

impl CheckpointFiles {
    pub fn new(globs: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut globs: Vec<_> = globs.into_iter().collect();
        globs.sort();
        globs.dedup();
        let set = GlobSet::new(globs.iter().map(|glob| compile(glob)).collect::<Result<Vec<_>, _>>()?)?;
        Ok(Self { globs, set: set.into() })
    }

    /// Those that `run` was given for any of these traces.
    pub fn kept_in(traces: &[impl AsRef<Path>]) -> Result<Self> {
        let mut globs = Vec::new();
        for file in traces.iter().map(|trace| trace.as_ref().join(KEPT)).filter(|file| file.is_file()) {
            let failure = || format!("cannot read {}", text::path(&file));
            for line in fs::read_to_string(&file).with_context(failure)?.lines().filter(|line| !line.trim().is_empty())
            {
                globs.push(
                    parse(line.trim_start_matches('\u{feff}')).map_err(anyhow::Error::msg).with_context(failure)?,
                );
            }
        }
        Self::new(globs)
    }

    /// These, or else the ones that `traces` keep.
    pub fn or_kept_in(&self, traces: &[impl AsRef<Path>]) -> Result<Self> {
        if self.is_empty() { Self::kept_in(traces) } else { Ok(self.clone()) }
    }

    pub fn globs(&self) -> &[String] {
        &self.globs
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    /// Whether any file in `folder` would match.
    pub fn matches_all_in(&self, folder: &str) -> bool {
        self.matches(&format!("{folder}/?"))
    }

    /// The places in [`Self::globs`] of those that match.
    pub fn matching(&self, path: &str) -> Vec<usize> {
        self.set.matches(path)
    }
}

/// Adds `globs` to those that `trace` keeps. Ranks may do so at once, and a line that comes twice counts once.
pub fn keep_in(trace: &Path, globs: &[String]) -> io::Result<()> {
    let kept = CheckpointFiles::kept_in(&[trace]).unwrap_or_default();
    let lines: String =
        globs.iter().filter(|glob| !kept.globs.contains(glob)).map(|glob| format!("{glob}\n")).collect();
    if lines.is_empty() {
        return Ok(());
    }
    crate::private::file_options().create(true).append(true).open(trace.join(KEPT))?.write_all(lines.as_bytes())
}

/// The glob for just this text. A glob is one line, and loses the spaces at its ends.
pub fn literal(name: &str) -> String {
    let piece = |(place, c): (usize, char)| match c {
        '\\' | '*' | '?' | '[' | ']' | '{' | '}' => format!("\\{c}"),
        ' ' if place == 0 || place + 1 == name.len() => "[ ]".into(),
        _ if c.is_whitespace() && c != ' ' => "?".repeat(c.len_utf8()),
        _ => c.into(),
    };
    name.char_indices().map(piece).collect()
}

/// The options that name `globs`, each after a space.
pub fn as_options(globs: &[String]) -> String {
    globs.iter().map(|glob| format!(" --checkpoint-files {}", text::shell_word(glob))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_a_name_or_the_end_of_a_path() {
        let matches = |glob: &str| CheckpointFiles::new([parse(glob).unwrap()]).unwrap().matches("/run/step_10/u.chk");
        for glob in ["*.chk", " u.???\r", "step_*/*", "./step_[0-9]*/{u,v}.chk", "/run/*/u.chk", "run/", "../step_10/*"]
        {
            assert!(matches(glob), "{glob}");
        }
        for glob in ["step_*", "chk", "10/u.chk", "run/*", "*.CHK"] {
            assert!(!matches(glob), "{glob}");
        }
        assert!(parse("a[").is_err() && parse(" ").is_err());
    }
}
