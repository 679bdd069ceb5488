//! Sorts logs into runs of strace, and puts the runs on one time scale.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use ckptrace_shared::metadata::Timing;
use ckptrace_shared::settings::parse_number;
use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::{DAY, Style, on_nearest_day};
use super::survey::Survey;
use super::syntax::{LEAST_EPOCH_SECONDS, SECOND};

pub struct Log<'a> {
    /// As the user gave it.
    pub name: &'a Path,
    /// Where its bytes are, if not under its name.
    pub copy: Option<PathBuf>,
    pub length: u64,
    /// When it was last written, in nanoseconds since the epoch.
    pub modified: u64,
    pub survey: Survey,
}

impl Log<'_> {
    pub fn path(&self) -> &Path {
        self.copy.as_deref().unwrap_or(self.name)
    }
}

/// The prefix and the pid in a name such as `-ff` makes: `PREFIX.PID`, perhaps compressed since.
pub fn split_name(name: &Path) -> Option<(&Path, u32)> {
    let name = name.as_os_str().as_bytes();
    let (prefix, pid) = name.strip_suffix(b".gz").unwrap_or(name).rsplit_once_str(".")?;
    let pid = parse_number(pid, 10).filter(|&pid| pid < LEAST_EPOCH_SECONDS)?;
    Some((Path::new(OsStr::from_bytes(prefix)), pid as u32))
}

/// What one strace wrote: a log, or the files of `-ff`. Those that no other's process made stand first.
pub struct Run<'a> {
    pub logs: Vec<Log<'a>>,
    pub roots: usize,
    pub style: Style,
    /// The time of the first line.
    pub start: u64,
}

impl<'a> Run<'a> {
    fn new(mut logs: Vec<Log<'a>>) -> Self {
        let children: FxHashSet<u32> = logs.iter().flat_map(|log| &log.survey.children).copied().collect();
        let is_child = |log: &Log| log.survey.root.is_some_and(|pid| children.contains(&pid));
        logs.sort_by_key(|log| (is_child(log), log.survey.root));
        let roots = logs.iter().filter(|log| !is_child(log)).count().max(1);
        let style = match logs[0].survey.style {
            // -r counts from the line before in any of the files, and their order is lost.
            Style::Relative if logs.len() > roots => Style::None,
            style => style,
        };
        Self { roots, style, start: logs[0].survey.first, logs }
    }

    pub fn any(&self, holds: impl Fn(&Survey) -> bool) -> bool {
        self.logs.iter().any(|log| holds(&log.survey))
    }

    pub fn timing(&self) -> Timing {
        match (self.style != Style::None, self.any(|survey| survey.has_durations)) {
            (true, true) => Timing::Full,
            (true, false) => Timing::StartsOnly,
            (false, true) => Timing::DurationsOnly,
            (false, false) => Timing::None,
        }
    }

    pub fn is_dated(&self) -> bool {
        matches!(self.style, Style::OfDay | Style::Epoch)
    }

    fn span(&self) -> u64 {
        self.logs[0].survey.last.saturating_sub(self.logs[0].survey.first)
    }
}

/// Drops all but the longest of the logs that are copies of each other, and returns the names of the dropped.
pub fn drop_copies<'a>(logs: &mut Vec<Log<'a>>) -> Vec<&'a Path> {
    let mut longest = FxHashMap::default();
    for log in logs.iter() {
        let lines = longest.entry(log.survey.identity).or_insert(0);
        *lines = log.survey.lines.max(*lines);
    }
    let mut is_kept = |log: &Log| {
        longest.get(&log.survey.identity) == Some(&log.survey.lines) && longest.remove(&log.survey.identity).is_some()
    };
    logs.extract_if(.., |log| !is_kept(log)).map(|log| log.name).collect()
}

/// The runs, in the order given.
pub fn runs(logs: Vec<Log>) -> Vec<Run> {
    let mut groups: Vec<Vec<Log>> = Vec::new();
    let mut places = FxHashMap::default();
    for log in logs {
        let prefix = split_name(log.name).filter(|_| !log.survey.has_pids).map(|(prefix, _)| prefix);
        let place = prefix.map_or(groups.len(), |prefix| *places.entry(prefix).or_insert(groups.len()));
        if place == groups.len() {
            groups.push(Vec::with_capacity(1));
        }
        groups[place].push(log);
    }
    let mut runs: Vec<_> = groups.into_iter().map(Run::new).collect();
    date_times_of_day(&mut runs);
    runs
}

/// A time of day has no date, so the day comes from when the file was last written. Copying a file changes that, so
/// all are placed from one of them, and a restart is never put before every launch.
fn date_times_of_day(runs: &mut [Run]) {
    let mut reference = None;
    for run in runs.iter_mut().filter(|run| run.style == Style::OfDay) {
        let modified = run.logs[0].modified.max(run.span() + 2 * DAY);
        let lead = reference.unwrap_or(0);
        let end = on_nearest_day(run.start + run.span(), modified.saturating_add_signed(lead));
        reference.get_or_insert(end.wrapping_sub(modified) as i64);
        run.start = end - run.span();
    }
    let is_restart = |run: &Run| run.any(|survey| survey.is_restart);
    let launch = runs.iter().filter(|run| run.is_dated() && !is_restart(run)).map(|run| run.start).min();
    for run in runs.iter_mut().filter(|run| run.style == Style::OfDay && is_restart(run)) {
        if let Some(launch) = launch.filter(|&launch| run.start < launch) {
            run.start = on_nearest_day(run.start, launch + DAY / 2);
        }
    }
}

/// When a run without dates starts: after those before it, which ended at `previous_end`.
pub fn undated_start(run: &Run, previous_end: Option<u64>) -> u64 {
    previous_end.map_or(run.logs[0].modified, |end| (end + SECOND).max(run.logs[0].modified))
}
