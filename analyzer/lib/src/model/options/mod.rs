//! What the user can choose about an analysis.

mod path_filter;

pub use self::path_filter::PathFilter;
use super::report::{FileList, Pipe};
use crate::checkpoint_files::CheckpointFiles;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The idle time that ends a burst of an ordinary file.
    pub gap_s: f64,
    pub paths: PathFilter,
    /// Keep only the processes whose rank lies in one of these inclusive ranges; all if empty.
    pub ranks: Vec<(u32, u32)>,
    /// Keep only what starts in this span, counted from the start of the trace.
    pub from_s: Option<f64>,
    pub until_s: Option<f64>,
    /// Keep a bounded sample of the requests on images and busy files, for charts.
    pub samples: bool,
    /// The application's own checkpoints. If empty, those that the trace names, or else those that are recognised.
    pub checkpoint_files: CheckpointFiles,
    /// The analysis chose those itself.
    pub are_recognised: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            gap_s: 1.0,
            paths: PathFilter::default(),
            ranks: Vec::new(),
            from_s: None,
            until_s: None,
            samples: false,
            checkpoint_files: CheckpointFiles::default(),
            are_recognised: false,
        }
    }
}

impl Options {
    pub fn keeps_path(&self, path: &str) -> bool {
        self.paths.keeps(path)
    }

    pub fn unmatched_paths(&self, files: &FileList, pipes: &[Pipe]) -> Vec<String> {
        self.paths.unmatched(files, pipes, self.ranks.is_empty() && !self.filters_time())
    }

    pub fn keeps_rank(&self, rank: Option<u32>) -> bool {
        let is_listed = |rank| self.ranks.iter().any(|&(first, last)| (first..=last).contains(&rank));
        self.ranks.is_empty() || rank.is_some_and(is_listed)
    }

    /// Whether something that starts at `start_s` is in the span. If its time is unknown, it stays.
    pub fn keeps_time(&self, start_s: Option<f64>) -> bool {
        let is_outside =
            |start| self.from_s.is_some_and(|from| start < from) || self.until_s.is_some_and(|to| start >= to);
        !start_s.is_some_and(is_outside)
    }

    pub fn filters_files(&self) -> bool {
        !self.paths.is_empty() || !self.ranks.is_empty()
    }

    pub fn filters_time(&self) -> bool {
        self.from_s.is_some() || self.until_s.is_some()
    }

    pub fn filters_in_words(&self) -> Vec<String> {
        let range = |&(first, last): &(u32, u32)| match first == last {
            true => format!("rank {first}"),
            false => format!("ranks {first}-{last}"),
        };
        let paths = self.paths.globs().map(|glob| format!("path {glob}"));
        let times = [("from", self.from_s), ("until", self.until_s)].into_iter();
        let times = times.filter_map(|(word, time)| Some(format!("{word} {}", text::seconds(time?))));
        paths.chain(self.ranks.iter().map(range)).chain(times).collect()
    }
}
