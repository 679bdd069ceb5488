//! Follows a growing trace, and runs the stages of the model that a status needs.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

use super::describe;
use super::figures::Status;
use crate::checkpoint_files::CheckpointFiles;
use crate::messages::abridge;
use crate::model::checkpoints::{History, Reach, add_unseen_renames, align_clocks, history, recognise};
use crate::model::job::{Job, nothing_in};
use crate::model::options::Options;
use crate::model::report::Supervision;
use crate::model::summary::{LiveSummary, Settings, Summary};
use crate::read::Follower;
use crate::text;

const MOST_SECOND_LOOKS: usize = 2;

/// Follows a trace. It only reads, and each refresh reads what is new.
pub struct Watch {
    trace: PathBuf,
    follower: Follower,
    streams: FxHashMap<u64, LiveSummary>,
    options: Options,
}

impl Watch {
    pub fn new(trace: &Path) -> Self {
        Self {
            trace: trace.into(),
            follower: Follower::new(trace),
            streams: FxHashMap::default(),
            options: Options::default(),
        }
    }

    /// Names the application's own checkpoints, which are otherwise recognised.
    pub fn with_checkpoint_files(self, checkpoint_files: CheckpointFiles) -> Self {
        Self { options: Options { checkpoint_files, ..self.options }, ..self }
    }

    /// A job may save again between the look at its trace and that at its files, so a fault must be seen twice.
    pub fn refresh(&mut self) -> Result<Status> {
        let mut status = self.look()?;
        for _ in 0..MOST_SECOND_LOOKS {
            if status.running == Some(false) || status.last_checkpoint == status.whole_checkpoint {
                break;
            }
            let before = std::mem::replace(&mut status, self.look()?);
            if before.last_seen_at == status.last_seen_at {
                break;
            }
        }
        Ok(status)
    }

    /// Of all that the trace holds by now.
    fn summaries(&mut self) -> Result<Vec<Box<Summary>>> {
        let Self { follower, streams, options, .. } = self;
        let known = streams.len();
        let new = |identity: &_, streams: usize| LiveSummary::new(identity, &Settings::new(options, streams));
        follower.poll(|identity, call, names| {
            let count = streams.len();
            streams.entry(identity.stream).or_insert_with(|| new(identity, count)).add(call, names);
        })?;
        let summaries = follower.streams().map(|(identity, fate)| {
            streams.entry(identity.stream).or_insert_with(|| new(identity, known)).so_far(identity.clone(), fate)
        });
        let mut summaries: Vec<_> = summaries.collect();
        add_unseen_renames(&mut summaries);
        Ok(summaries)
    }

    fn look(&mut self) -> Result<Status> {
        let (mut summaries, supervision) = (self.summaries()?, Supervision::read(&[&self.trace]));
        let mut recognition = None;
        if supervision.is_none() && (self.options.checkpoint_files.is_empty() || self.options.are_recognised) {
            recognition = recognise(summaries.iter().map(|summary| &**summary));
            let taken = recognition.iter().filter(|it| it.is_taken()).flat_map(|it| it.globs.iter().cloned());
            let checkpoint_files = CheckpointFiles::new(taken)?;
            if checkpoint_files != self.options.checkpoint_files {
                // The files must be followed from the start of the trace.
                let options = Options { checkpoint_files, are_recognised: true, ..Options::default() };
                *self = Self { options, ..Self::new(&self.trace) };
                summaries = self.summaries()?;
            }
        }
        let Self { trace, follower, options, .. } = self;
        let mut job = Job::new(summaries, Default::default(), supervision);
        let mut warnings = abridge(follower.shortfalls().into_iter().map(|shortfall| shortfall.text).collect());
        if job.members.is_empty() {
            bail!("{}", warnings.pop().unwrap_or_else(|| nothing_in(trace)));
        }
        let lost = job.lost_events();
        warnings.extend((lost > 0).then(|| format!("the tracer dropped {}", text::counted(lost, "event"))));
        align_clocks(&mut job);
        let History { checkpoints, restarts, unmatched_globs, .. } =
            history(&job, &[trace], options, Reach::NewestWhole);
        warnings.extend(
            unmatched_globs.iter().map(|glob| format!("no file has matched {} so far", text::shell_word(glob))),
        );
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
        Ok(Status { warnings, recognition, ..describe::describe(&job, &checkpoints, &restarts, now) })
    }
}
