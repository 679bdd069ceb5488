//! Turns traces into a [`Report`].
//!
//! Each stream is reduced to a summary on its own (`summary`). The summaries together form a `job`, in which ranks
//! and clocks are settled, and from which files, checkpoints and restarts are described.

mod application;
mod aside;
mod blind_spots;
mod both_kinds;
mod checkpoints;
mod clocks;
mod commands;
mod disk;
mod events;
mod files;
mod gather;
mod generations;
mod images;
mod images_left;
mod job;
mod lives;
mod load;
mod options;
mod owners;
mod path_filter;
pub mod paths;
mod phases;
mod processes;
mod ranks;
mod report;
mod restarts;
mod shard;
mod started;
pub mod status;
mod sum;
mod summary;
pub mod supervision;
mod totals;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

pub use commands::{Command, Commands};
pub use events::{Trace, TraceEvent};
pub use job::median;
pub use options::Options;
pub use path_filter::PathFilter;
pub use report::*;
pub use shard::{MAX_SHARDS, Shard};
pub use supervision::Supervision;

use self::checkpoints::History;
use self::job::Job;
use self::lives::Lives;
use self::load::Loaded;
use self::owners::ImageOwners;
use self::summary::{Settings, Summary};
use crate::checkpoint_files::CheckpointFiles;
use crate::judge::{Judge, Reach};
use crate::read::{Identity, Inputs, Remark, Stream, Time, TraceFile};

/// The report on `paths`: trace directories, trace files or shard summaries.
pub fn analyze(paths: &[impl AsRef<Path>], options: &Options) -> Result<Report> {
    Ok(Analysis::of(&Inputs::find(paths)?, options)?.report(options))
}

/// The report on `streams`, which are distinct and already in memory. Time filters do not apply to their files.
pub fn analyze_streams(streams: Vec<Stream>, options: &Options) -> Report {
    let settings = gather::settings(options, streams.len());
    let summaries = streams.into_iter().map(|stream| Summary::of(stream, settings.clone(), &|_| ())).collect();
    Analysis::new(Loaded { summaries, ..Loaded::default() }, options).report(options)
}

/// Aligns the clocks of `job` on its checkpoints. Returns each host's offset, and the checkpoints.
fn aligned_history(job: &mut Job) -> (Vec<Option<Time>>, History) {
    let generations = generations::find(job);
    let offsets = clocks::offsets(job, &generations);
    job.align(&offsets.iter().map(|&offset| clocks::shift(offset)).collect::<Vec<_>>());
    (offsets, History::of(job, generations))
}

struct Analysis {
    job: Arc<Job>,
    offsets: Vec<Option<Time>>,
    history: History,
    /// From DMTCP's checkpoints.
    restarts: Vec<Restart>,
    owners: ImageOwners,
    lives: Arc<Lives>,
    files: FxHashMap<u64, TraceFile>,
    sources: Vec<String>,
    warnings: Vec<String>,
    unreadable: u64,
    gap_s: Option<f64>,
    checkpoint_files: CheckpointFiles,
}

impl Analysis {
    fn of(inputs: &Inputs, options: &Options) -> Result<Self> {
        let checkpoint_files = options.checkpoint_files.or_kept_in(&inputs.sources)?;
        let options = &Options { checkpoint_files, ..options.clone() };
        let settings = gather::settings(options, inputs.traces.len());
        let whole = || Ok::<_, anyhow::Error>(Self::new(load::load(inputs, options, |_| settings.clone())?, options));
        if !options.filters_time() {
            return whole();
        }
        ensure!(inputs.shards.is_empty(), "shard summaries hold no events to filter by time; give the trace directory");
        // The span counts from the start of the trace on the aligned clock, which only a first reading can tell.
        let Self { job, offsets, .. } = { whole()? };
        ensure!(job.members.iter().all(|member| member.identity.has_starts()), "the trace has no times to filter by");
        let (hosts, origin) = (job.hosts.clone(), job.origin);
        drop(job);
        let in_span = |identity: &Identity| {
            let shift = hosts.binary_search(&identity.host).map_or(0, |host| clocks::shift(offsets[host]));
            let on_host = |time_s| origin.saturating_add(shift).saturating_add(gather::nanoseconds(time_s));
            let window = options.from_s.map_or(Time::MIN, on_host)..options.until_s.map_or(Time::MAX, on_host);
            Settings { window, ..settings.clone() }
        };
        Ok(Self::new(load::load(inputs, options, in_span)?, options))
    }

    fn new(loaded: Loaded, options: &Options) -> Self {
        let Loaded { summaries, files, sources, mut warnings, unreadable, gap_s, checkpoint_files, records } = loaded;
        let checkpoint_files = checkpoint_files.unwrap_or_else(|| options.checkpoint_files.clone());
        let mut job = Job::new(summaries);
        job.supervision = Supervision::of(records).map(Arc::new);
        let (offsets, mut history) = aligned_history(&mut job);
        images_left::judge(&job, &mut history.checkpoints, &mut Judge::new(&sources, Reach::All));
        let restarts = restarts::find(&job, &history, sources.first().map_or("DIR", String::as_str));
        let owners = ImageOwners::of(&history.checkpoints, &restarts);
        let lives = Lives::of(&job, &Options { gap_s: gap_s.unwrap_or(options.gap_s), ..options.clone() });
        warnings.extend(lives.warning.clone());
        Self {
            job: job.into(),
            offsets,
            history,
            restarts,
            owners,
            lives: lives.into(),
            files,
            sources,
            warnings,
            unreadable,
            gap_s,
            checkpoint_files,
        }
    }

    fn report(&self, options: &Options) -> Report {
        let (needs_globs, checkpoint_files) = (!options.checkpoint_files.is_empty(), self.checkpoint_files.clone());
        let options = &Options { gap_s: self.gap_s.unwrap_or(options.gap_s), checkpoint_files, ..options.clone() };
        let job = &self.job;
        let (mut checkpoints, restarts) = self.history(options);
        let launch = Arc::new(commands::find(job, &checkpoints));
        checkpoints.iter_mut().for_each(|checkpoint| checkpoint.launch = launch.clone());
        let members = || job.processes().map(|(_, member)| member);
        let in_state = |state| members().filter(|member| member.state == state).count() as u64;
        let (files, totals) = files::find(job, &self.lives, &self.owners, options);
        let pipes = files::pipes(job, options);
        let unmatched = options.unmatched_paths(&files, &pipes);
        let remarks = job.members.iter().flat_map(|member| &member.fate.remarks);
        let remarks =
            remarks.filter_map(|remark| if let Remark::Warning(text) = remark { Some(text.clone()) } else { None });
        let is_timed = job.members.iter().any(|member| member.identity.has_starts());
        let shown = || members().filter(|member| options.keeps_rank(member.rank));
        Report {
            schema: SCHEMA,
            lost_events: members().fold(0, |sum, member| member.fate.lost.saturating_add(sum)),
            incomplete_processes: in_state(State::Incomplete) + self.unreadable,
            running_processes: in_state(State::Running),
            events: members().map(|member| member.fate.events).sum(),
            started_at: is_timed.then(|| job::seconds(job.origin)),
            duration_s: job::latest(job.members.iter().map(|member| job.moment(member, member.fate.end))),
            command: started::command(job),
            job: job.supervision.clone(),
            running_s: started::running_s(job),
            activity: processes::activity(job, &self.owners, options),
            ranks: job::sorted(shown().filter_map(|member| member.rank)),
            filters: options.filters_in_words(),
            runs: processes::runs(job),
            hosts: processes::hosts(job, &self.offsets),
            totals,
            checkpoint_files: self.checkpoint_files.globs().into(),
            needs_globs,
            unmatched_globs: application::unmatched(job, &self.checkpoint_files),
            checkpoints,
            restarts,
            blind_spots: blind_spots::find(job, &files),
            files,
            pipes,
            processes: shown().map(|member| processes::describe(job, member)).collect(),
            warnings: [self.warnings.clone(), load::abridge(job::sorted(remarks)), unmatched].concat(),
            sources: self.sources.clone(),
        }
    }

    /// The checkpoints and restarts that pass the filters, with the images that do.
    fn history(&self, options: &Options) -> both_kinds::Kind {
        let is_kept = |rank, path: &str| options.keeps_rank(rank) && options.keeps_path(path);
        let mut checkpoints = self.history.checkpoints.clone();
        for checkpoint in &mut checkpoints {
            if checkpoint.images.extract_if(.., |image| !is_kept(image.rank, &image.path)).count() > 0 {
                (checkpoint.saved_files, checkpoint.restart_script) = (Vec::new(), None);
                self.history.add_up(checkpoint);
            }
        }
        let mut restarts = self.restarts.clone();
        for restart in &mut restarts {
            restart.images.retain(|image| is_kept(image.rank, &image.path));
            restarts::add_up(restart);
        }
        let own = application::find(&self.job, options, &mut Judge::new(&self.sources, Reach::All));
        let (mut checkpoints, mut restarts) = both_kinds::merge((checkpoints, restarts), own);
        let keeps = |start_s, has_images: bool| options.keeps_time(start_s) && (has_images || !options.filters_files());
        checkpoints.retain(|it| keeps(it.start_s.or(it.pause_start_s), !it.images.is_empty()));
        restarts.retain(|it| keeps(it.start_s, !it.images.is_empty()));
        (checkpoints, restarts)
    }
}
