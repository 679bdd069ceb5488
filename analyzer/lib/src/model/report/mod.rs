//! The report, as every output gets it. Field names are the JSON keys that `docs/reference/json.md` lists.
//!
//! Sizes are bytes. Times are seconds; a moment counts from the start of the trace, on the aligned clock.
//! `None` means that the trace cannot tell.

mod blind_spot;
mod checkpoint;
mod commands;
mod coverage;
mod dataset;
mod dataset_group;
mod file;
mod file_list;
mod group;
mod layer;
mod lazy_list;
mod on_disk;
mod phase;
mod process;
mod recognition;
mod requests;
mod restart;
mod source;
pub mod supervision;
mod time;

use std::borrow::Cow;
use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

pub use self::blind_spot::*;
pub use self::checkpoint::*;
pub use self::commands::*;
pub use self::coverage::*;
pub use self::dataset::*;
pub use self::dataset_group::*;
pub use self::file::*;
pub use self::file_list::*;
pub use self::group::*;
pub use self::layer::*;
pub use self::lazy_list::*;
pub use self::on_disk::*;
pub use self::phase::*;
pub use self::process::*;
pub use self::recognition::*;
pub use self::requests::*;
pub use self::restart::*;
pub use self::source::*;
pub use self::supervision::{DEFAULT_JOB_DIR, DEFAULT_MTBF_S, Kept, Record, Standing, Start, Supervision, job_words};
pub use self::time::*;
use crate::lists::sorted;
use crate::{checkpoint_files, text};

/// Grows when a key changes its meaning or goes away.
pub const SCHEMA: u32 = 1;

#[derive(Clone, Default, Serialize)]
pub struct Report {
    pub schema: u32,
    /// Events that the tracer had to drop.
    pub lost_events: u64,
    /// Processes whose trace stops without an ending, and whose ring is not to be found.
    pub incomplete_processes: u64,
    pub running_processes: u64,
    /// Events read, of every layer.
    pub events: u64,
    /// The start of the trace, in seconds since the Unix epoch.
    pub started_at: Option<f64>,
    pub duration_s: Option<f64>,
    /// The part of `duration_s` in which some process ran.
    pub running_s: Option<f64>,
    /// The command of the first process, or of the latest `ckptrace job`.
    pub command: Vec<String>,
    /// If `ckptrace job` made the trace.
    #[serde(serialize_with = "job_in_brief")]
    pub job: Option<Arc<Supervision>>,
    pub ranks: Vec<u32>,
    /// The filters that were applied, in words.
    pub filters: Vec<String>,
    /// Each `ckptrace run` whose command failed or could not be traced.
    pub runs: Vec<Run>,
    /// The globs of the application's own checkpoints.
    pub checkpoint_files: Vec<String>,
    /// The files that look like the application's own checkpoints, unless the user has named some.
    pub recognition: Option<Recognition>,
    pub hosts: Vec<Host>,
    /// The POSIX requests on all of `files`.
    pub totals: Totals,
    pub checkpoints: Vec<Checkpoint>,
    pub restarts: Vec<Restart>,
    /// Most bytes moved first.
    #[serde(flatten, serialize_with = "files_and_groups")]
    pub files: FileList,
    pub pipes: Vec<Pipe>,
    pub processes: LazyList<Process>,
    /// `None` if the trace has none of the kernel's counters.
    pub coverage: Option<Coverage>,
    pub blind_spots: Vec<BlindSpot>,
    /// Damage, missing shards, and whatever else makes a figure less than whole.
    pub warnings: Vec<String>,
    /// The trace directories as they were given, for commands to type.
    #[serde(skip)]
    pub sources: Vec<String>,
    /// The globs were given with the command, so the next command needs them too.
    #[serde(skip)]
    pub needs_globs: bool,
    /// The globs of `checkpoint_files` that match no file.
    #[serde(skip)]
    pub unmatched_globs: Vec<String>,
    /// The globs that would have been recognised or suggested, for a user whose own match nothing.
    #[serde(skip)]
    pub likely_globs: Vec<String>,
    /// When the processes moved bytes on all but the system's files. Only `Options::samples` fills it in.
    #[serde(skip)]
    pub activity: Vec<Busy>,
}

fn files_and_groups<S: Serializer>(files: &FileList, serializer: S) -> Result<S::Ok, S::Error> {
    let mut both = serializer.serialize_map(None)?;
    both.serialize_entry("files", files)?;
    both.serialize_entry("groups", &Vec::from_iter(files.groups().iter().filter(|group| group.files > 1)))?;
    both.end()
}

fn job_in_brief<S: Serializer>(job: &Option<Arc<Supervision>>, serializer: S) -> Result<S::Ok, S::Error> {
    let Some(job) = job else { return serializer.serialize_none() };
    let mut brief = serializer.serialize_map(None)?;
    brief.serialize_entry("directory", &job.start().directory)?;
    brief.serialize_entry("folder", &job.start().folder)?;
    brief.serialize_entry("stock", &job.is_stock())?;
    brief.serialize_entry("every_s", &job.standing().and_then(|standing| standing.every_s))?;
    brief.serialize_entry("mtbf_s", &job.own_pace())?;
    brief.serialize_entry("exit_status", &job.exit_status())?;
    brief.end()
}

impl Report {
    /// Who wrote or read its checkpoints.
    pub fn checkpoint_sources(&self) -> Vec<CheckpointSource> {
        let all = self.checkpoints.iter().map(|it| it.source).chain(self.restarts.iter().map(|it| it.source));
        sorted(all)
    }

    /// This report with the checkpoints and restarts of `source` alone.
    pub fn of_source(&self, source: CheckpointSource) -> Cow<'_, Self> {
        if self.checkpoint_sources().iter().all(|&its| its == source) {
            return Cow::Borrowed(self);
        }
        let mut part = self.clone();
        part.checkpoints.retain(|checkpoint| checkpoint.source == source);
        part.restarts.retain(|restart| restart.source == source);
        Cow::Owned(part)
    }

    /// A report for each source, or this one if it has no checkpoint.
    pub fn by_source(&self) -> Vec<Cow<'_, Self>> {
        let parts: Vec<_> = self.checkpoint_sources().into_iter().map(|source| self.of_source(source)).collect();
        if parts.is_empty() { vec![Cow::Borrowed(self)] } else { parts }
    }

    /// Whether `ckptrace job` ran it, and without `--stock`.
    pub fn has_speed_ups(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.is_stock())
    }

    /// For how long some checkpoint stopped its job. Pauses that overlap count once.
    pub fn paused_s(&self) -> Option<f64> {
        let stall = |it: &Checkpoint| it.pause_s.or(it.stand_in_s());
        self.part_of_run(self.checkpoints.iter().filter_map(|it| Some((it.pause_start_s.or(it.start_s)?, stall(it)?))))
    }

    pub fn restarting_s(&self) -> Option<f64> {
        let restarts = self.restarts.iter().filter(|restart| !restart.is_mapped());
        self.part_of_run(restarts.filter_map(|it| Some((it.start_s?, it.until_running_s.or(it.duration_s)?))))
    }

    /// The time that some of `spans` covers, each a start and a length. It is `None` if there are none.
    fn part_of_run(&self, spans: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut reached = f64::NEG_INFINITY;
        let new_time = |(start, length): (f64, f64)| {
            let from = start.max(reached);
            reached = reached.max(start + length);
            reached - from.min(reached)
        };
        // A restart's span may take in a moment between two processes, in which none ran.
        spans
            .into_iter()
            .map(new_time)
            .reduce(|sum, time| sum + time)
            .map(|time| time.min(self.running_s.unwrap_or(time)))
    }

    pub fn last_complete(&self) -> Option<&Checkpoint> {
        self.checkpoints.iter().rfind(|checkpoint| checkpoint.complete)
    }

    /// The words with which another command gets the same report.
    pub fn trace_words(&self) -> String {
        let globs = if self.needs_globs { &self.checkpoint_files[..] } else { &[] };
        self.source_words() + &checkpoint_files::as_options(globs)
    }

    pub fn source_words(&self) -> String {
        text::shell_line(&self.sources)
    }
}
