//! Runs the stages of the model on a whole trace, or on its shards.

mod allocator;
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
    // A large job needs the room that the list of its trace files takes.
    let (loaded, _) = pipeline::load(&Inputs::find(paths)?, options)?;
    Ok(Analysis::new(loaded, options).report)
}

/// The report on `streams`, which are distinct and already in memory. Time filters do not apply to their files.
#[cfg(feature = "internals")]
pub fn analyze_streams(streams: Vec<crate::read::Stream>, options: &Options) -> Report {
    let settings = super::summary::Settings::new(options, streams.len());
    let table = std::sync::Mutex::default();
    let summarize = |stream| super::summary::Summary::of(stream, settings.clone(), &table, &|_| ());
    let summaries = streams.into_iter().map(summarize).collect();
    let names = table.into_inner().expect("no thread panics here");
    Analysis::new(load::Loaded { summaries, names, ..<_>::default() }, options).report
}
