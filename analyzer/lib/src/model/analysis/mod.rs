//! Runs the stages of the model on a whole trace, or on its shards.

mod events;
mod load;
mod pipeline;
mod summarize;

use std::path::Path;

use anyhow::Result;

pub use self::events::{Trace, TraceEvent};
use self::pipeline::Analysis;
pub use self::summarize::summarize;
use super::options::Options;
use super::report::Report;
use crate::read::Inputs;

/// The report on `paths`: trace directories, trace files or shard summaries.
pub fn analyze(paths: &[impl AsRef<Path>], options: &Options) -> Result<Report> {
    Ok(Analysis::of(&Inputs::find(paths)?, options)?.report)
}

/// The report on `streams`, which are distinct and already in memory. Time filters do not apply to their files.
#[cfg(feature = "internals")]
pub fn analyze_streams(streams: Vec<crate::read::Stream>, options: &Options) -> Report {
    let settings = super::summary::Settings::new(options, streams.len());
    let summarize = |stream| super::summary::Summary::of(stream, settings.clone(), &|_| ());
    let summaries = streams.into_iter().map(summarize).collect();
    Analysis::new(load::Loaded { summaries, ..<_>::default() }, options).report
}
