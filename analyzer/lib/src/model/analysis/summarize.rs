//! Runs the first stage alone, on one shard of a trace.

use std::io::Write;
use std::sync::Mutex;

use anyhow::Result;

use crate::model::options::Options;
use crate::model::report::Record;
use crate::model::summary::{Header, Settings, Shard, gather, shard};
use crate::read::Inputs;

/// Writes the summaries of `shard` of `inputs` to `out`.
pub fn summarize(shard: Shard, inputs: &Inputs, options: &Options, out: &mut dyn Write) -> Result<()> {
    let traces: Vec<_> = inputs.traces.iter().filter(|trace| shard.holds(trace)).cloned().collect();
    let options =
        &Options { checkpoint_files: options.checkpoint_files.or_kept_in(&inputs.sources)?, ..options.clone() };
    let settings = Settings::new(options, inputs.traces.len());
    let table = Mutex::default();
    let gather::Gathered { summaries, shortfalls } = gather::summarize(&traces, &table, |_| settings.clone());
    let header = Header {
        shard,
        gap_s: options.gap_s,
        checkpoint_files: options.checkpoint_files.globs().into(),
        records: Record::all_in(&inputs.sources),
        sources: inputs.sources.clone(),
        files_seen: inputs.traces.len(),
        errors: shortfalls,
    };
    let summaries: Vec<_> = summaries.iter().map(|(summary, _)| &**summary).collect();
    shard::write(&header, &summaries, &table.into_inner().expect("no thread panics here"), out)
}
