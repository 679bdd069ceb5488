//! Finds and opens the trace of the job that wrote a set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check::{CheckName, Checks};
use super::history::History;
use super::sets::Set;
use crate::model::{self, Checkpoint, Options, Report, Trace};
use crate::read::Inputs;

/// A job's trace.
pub enum Traced {
    Events(Box<Trace>),
    /// Shards, which hold no events.
    Summary(Box<Report>),
}

impl Traced {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        Ok(match Inputs::find(&[path])?.shards.is_empty() {
            true => Self::Events(Trace::open(&[path], options)?.into()),
            false => Self::Summary(model::analyze(&[path], options)?.into()),
        })
    }

    pub fn report(&self) -> &Report {
        match self {
            Self::Events(trace) => trace.report(),
            Self::Summary(report) => report,
        }
    }

    /// `checkpoint` is the one that `set` is.
    pub(super) fn history(&self, checkpoint: &Checkpoint, set: &Set, checks: &mut Checks) -> Option<History> {
        let Self::Events(trace) = self else { return None };
        History::of(trace, checkpoint, &set.processes()).unwrap_or_else(|error| {
            checks.not_checked(CheckName::Trace, &set.folder, format!("The trace's events cannot be read: {error:#}."));
            None
        })
    }
}

/// Which trace to take for each set.
pub enum Traces {
    None,
    Given(Traced),
    /// The one that its images name. These have been tried so far.
    Named(BTreeMap<PathBuf, Result<Traced>>),
}

impl Traces {
    pub fn named() -> Self {
        Self::Named(BTreeMap::new())
    }

    pub(super) fn of(&mut self, set: &Set, checks: &mut Checks) -> Option<&Traced> {
        let tried = match self {
            Self::None => return None,
            Self::Given(traced) => return Some(traced),
            Self::Named(tried) => tried,
        };
        let named = set.images.iter().find_map(|image| image.needs()?.trace.as_ref())?;
        // It may have been moved along with the job.
        let below = set.home().and_then(|home| named.strip_prefix(home).ok());
        let moved = below.into_iter().flat_map(|below| set.folder.ancestors().take(3).map(move |it| it.join(below)));
        let path = [named.clone()].into_iter().chain(moved).find(|path| path.is_dir()).unwrap_or_else(|| named.clone());
        match tried.entry(path.clone()).or_insert_with(|| Traced::open(&path, &Options::default())) {
            Ok(traced) => Some(traced),
            Err(error) => {
                let detail =
                    format!("The job was traced to here: {error:#}. If the trace is elsewhere, give it with --trace.");
                checks.not_checked(CheckName::Trace, &path, detail);
                None
            }
        }
    }
}
