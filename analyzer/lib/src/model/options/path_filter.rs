//! The globs of `--path`.

use anyhow::Result;
use globset::GlobMatcher;

use crate::model::report::{File, FileList, Pipe};
use crate::{checkpoint_files, text};

/// Keeps every path if it has no glob.
#[derive(Clone, Debug, Default)]
pub struct PathFilter(Vec<PathGlob>);

#[derive(Clone, Debug)]
struct PathGlob {
    typed: String,
    matcher: GlobMatcher,
}

impl PathGlob {
    /// Whether it matches `path` or a folder above it.
    fn matches(&self, path: &str) -> bool {
        let folders = path.rmatch_indices('/').map(|(place, _)| &path[..place.max(1)]);
        [path].into_iter().chain(folders).any(|path| self.matcher.is_match(path))
    }
}

impl PartialEq for PathFilter {
    fn eq(&self, other: &Self) -> bool {
        self.globs().eq(other.globs())
    }
}

impl PathFilter {
    pub fn new(globs: Vec<String>) -> Result<Self> {
        let compile = |typed: String| {
            let name = Some(typed.trim_end_matches('/')).filter(|name| !name.is_empty()).unwrap_or("/");
            // `/etc` must not take in every folder of that name.
            let glob = match name.starts_with('/') {
                true => globset::GlobBuilder::new(name).literal_separator(true).build()?,
                false => checkpoint_files::compile(name)?,
            };
            Ok(PathGlob { matcher: glob.compile_matcher(), typed })
        };
        globs.into_iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn globs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|glob| glob.typed.as_str())
    }

    pub fn keeps(&self, path: &str) -> bool {
        self.is_empty() || self.0.iter().any(|glob| glob.matches(path))
    }

    /// A sentence for each glob that matches none of what the filters kept.
    pub(super) fn unmatched(&self, files: &FileList, pipes: &[Pipe], is_only_filter: bool) -> Vec<String> {
        let is_used = |glob: &PathGlob| {
            let names = |file: &File| file.renamed_from.iter().chain([&file.path]).any(|name| glob.matches(name));
            // A list of names that was cut short may lack the one that matched.
            files.matching(|_| true).any(|file| file.renamed_from_partial || names(&file))
                || pipes.iter().any(|pipe| glob.matches(&pipe.name))
        };
        let among = if is_only_filter { "in the trace" } else { "that the other filters keep" };
        let explain = |glob: &PathGlob| format!("--path {} matches no file {among}", text::shell_word(&glob.typed));
        self.0.iter().filter(|glob| !is_used(glob)).map(explain).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_a_file_or_a_folder_above_it() {
        let keeps = |glob: &str| PathFilter::new(vec![glob.into()]).unwrap().keeps("/run/step_10/data");
        for glob in ["{data,b}", "dat[a]", "./d?ta", "step_*", "run/", "/run", "/run/", "/", "/run/**/data", "*"] {
            assert!(keeps(glob), "{glob}");
        }
        for glob in ["dat", "dat[!a]", "/step_10", "/ru", "run/*a", "10/data"] {
            assert!(!keeps(glob), "{glob}");
        }
    }
}
