//! From summaries to the report.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::allocator;
use super::load::{self, Homes, Loaded};
use crate::checkpoint_files::CheckpointFiles;
use crate::lists::sorted;
use crate::messages::abridge;
use crate::model::checkpoints::{History, Reach, align_clocks, history, recognise};
use crate::model::files::{Inodes, blind_spots, catalog, coverage, pipes};
use crate::model::job::{ImageOwners, Job, clock_shift, processes};
use crate::model::options::Options;
use crate::model::report::{Doubt, Recognition, Report, SCHEMA, State, Supervision, latest, nanoseconds, seconds};
use crate::model::summary::Settings;
use crate::read::{Identity, Inputs, Remark, Time, parallel};

/// A report, with what a second reading of its trace needs.
pub struct Analysis {
    pub report: Report,
    pub job: Arc<Job>,
    pub inodes: Arc<Inodes>,
    pub owners: Arc<ImageOwners>,
}

pub fn load(inputs: &Inputs, options: &Options) -> Result<(Loaded, Homes)> {
    allocator::return_large_blocks();
    let checkpoint_files = options.checkpoint_files.or_kept_in(&inputs.sources)?;
    let options = &Options { checkpoint_files, ..options.clone() };
    let settings = Settings::new(options, inputs.traces.len());
    let read = |settings: Settings| match options.filters_time() {
        true => load::load(inputs, options, in_time_span(inputs, options, settings)?),
        false => load::load(inputs, options, |_| settings.clone()),
    };
    let (mut loaded, homes) = read(settings.clone())?;
    if loaded.checkpoint_files.as_ref().is_some_and(|globs| !globs.is_empty()) {
        return Ok((loaded, homes));
    }
    let mut recognition = recognise(loaded.summaries.iter().map(|summary| &**summary));
    if let Some(taken) = recognition.as_mut().filter(|it| it.is_taken()) {
        let globs = CheckpointFiles::new(taken.globs.iter().cloned())?;
        if !loaded.records.is_empty() {
            taken.doubt = Some(Doubt::OtherCheckpoints);
        } else if !loaded.shards_follow(&globs) {
            taken.doubt = Some(Doubt::Shards);
        } else if !inputs.traces.is_empty() {
            // Only a reading that knows the files follows them closely enough.
            drop(loaded);
            let (loaded, homes) = read(Settings { checkpoint_files: globs.clone(), ..settings })?;
            return Ok((Loaded { checkpoint_files: Some(globs), recognition, ..loaded }, homes));
        } else {
            loaded.checkpoint_files = Some(globs);
        }
    }
    Ok((Loaded { recognition, ..loaded }, homes))
}

impl Analysis {
    pub fn new(loaded: Loaded, given: &Options) -> Self {
        let Loaded {
            summaries,
            names,
            sources,
            warnings,
            unreadable,
            gap_s,
            checkpoint_files,
            records,
            recognition,
            followed: _,
        } = loaded;
        let options = &Options {
            gap_s: gap_s.unwrap_or(given.gap_s),
            checkpoint_files: checkpoint_files.unwrap_or_else(|| given.checkpoint_files.clone()),
            are_recognised: recognition.as_ref().is_some_and(Recognition::is_taken),
            ..given.clone()
        };
        let mut job = Job::new(summaries, names, Supervision::of(records));
        align_clocks(&mut job);
        let job = Arc::new(job);
        let History { checkpoints, restarts, owners, unmatched_globs } = history(&job, &sources, options, Reach::All);
        let ((processes, pipes), inodes) = parallel::join(
            || (processes::list(&job, options), pipes::list(&job, options)),
            || Inodes::of(&job, options),
        );
        let (owners, inodes) = (Arc::new(owners), Arc::new(inodes));
        let (file_list, totals) = catalog::list(&job, &inodes, &owners, options);

        let remarks = job.members.iter().flat_map(|member| &member.fate.remarks);
        let remarks =
            remarks.filter_map(|remark| if let Remark::Warning(text) = remark { Some(text.clone()) } else { None });
        let unmatched_paths = options.unmatched_paths(&file_list, &pipes);
        let warnings =
            [warnings, Vec::from_iter(inodes.warning.clone()), abridge(sorted(remarks)), unmatched_paths].concat();
        let members = || job.processes().map(|(_, member)| member);
        let in_state = |state| members().filter(|member| member.state == state).count() as u64;
        let is_timed = job.members.iter().any(|member| member.identity.has_starts());
        let shown = || members().filter(|member| options.keeps_rank(member.rank));
        let report = Report {
            schema: SCHEMA,
            lost_events: job.lost_events(),
            incomplete_processes: in_state(State::Incomplete) + unreadable,
            running_processes: in_state(State::Running),
            events: members().map(|member| member.fate.events).sum(),
            started_at: is_timed.then(|| seconds(job.origin)),
            duration_s: latest(job.members.iter().map(|member| job.moment(member, member.fate.end))),
            command: processes::command(&job),
            job: job.supervision.clone(),
            running_s: processes::running_s(&job),
            activity: processes::activity(&job, &owners, options),
            ranks: sorted(shown().filter_map(|member| member.rank)),
            filters: options.filters_in_words(),
            runs: processes::runs(&job),
            hosts: processes::hosts(&job),
            totals,
            checkpoint_files: options.checkpoint_files.globs().into(),
            needs_globs: !given.checkpoint_files.is_empty(),
            likely_globs: match unmatched_globs.is_empty() {
                true => Vec::new(),
                false => recognise(members().map(|member| &**member)).map(|it| it.globs).unwrap_or_default(),
            },
            unmatched_globs,
            recognition,
            checkpoints,
            restarts,
            coverage: coverage::find(&job),
            blind_spots: blind_spots::find(&job, &file_list),
            files: file_list,
            pipes,
            processes,
            warnings,
            sources,
        };
        Self { report, job, inodes, owners }
    }
}

/// The settings that count only the calls of a stream within the time filter.
///
/// The filter counts from the start of the trace on the aligned clock, which only a first reading can tell.
fn in_time_span(
    inputs: &Inputs,
    options: &Options,
    settings: Settings,
) -> Result<impl Fn(&Identity) -> Settings + Sync> {
    ensure!(inputs.shards.is_empty(), "shard summaries hold no events to filter by time; give the trace directory");
    let (Loaded { summaries, names, .. }, _) = load::load(inputs, options, |_| settings.clone())?;
    let mut job = Job::new(summaries, names, None);
    ensure!(job.members.iter().all(|member| member.identity.has_starts()), "the trace has no times to filter by");
    align_clocks(&mut job);
    let Job { hosts, offsets, origin, .. } = job;
    Ok(move |identity: &Identity| {
        let shift =
            hosts.binary_search_by(|host| host[..].cmp(&identity.host)).map_or(0, |host| clock_shift(offsets[host]));
        let on_host = |time_s| origin.saturating_add(shift).saturating_add(nanoseconds(time_s));
        let window = options.from_s.map_or(Time::MIN, on_host)..options.until_s.map_or(Time::MAX, on_host);
        Settings { window, ..settings.clone() }
    })
}
