//! Runs the first stage alone, on one shard of a trace.

use std::io::Write;
use std::sync::Mutex;

use anyhow::Result;

use crate::checkpoint_files::CheckpointFiles;
use crate::model::checkpoints::recognise;
use crate::model::options::Options;
use crate::model::report::{Recognition, Record};
use crate::model::summary::{Header, Settings, Shard, gather, shard};
use crate::read::Inputs;

/// Writes the summaries of `shard` of `inputs` to `out`.
pub fn summarize(shard: Shard, inputs: &Inputs, options: &Options, out: &mut dyn Write) -> Result<()> {
    let traces: Vec<_> = inputs.traces.iter().filter(|trace| shard.holds(trace)).cloned().collect();
    let options =
        &Options { checkpoint_files: options.checkpoint_files.or_kept_in(&inputs.sources)?, ..options.clone() };
    let settings = Settings::new(options, inputs.traces.len());
    let read = |settings: &Settings| {
        let table = Mutex::default();
        (gather::summarize(&traces, &table, |_| settings.clone()), table)
    };
    let first = read(&settings);
    let recognition = options.checkpoint_files.is_empty().then(|| recognise(first.0.summaries.iter().map(|it| &*it.0)));
    let recognised = recognition.flatten().filter(Recognition::is_taken).map(|it| it.globs).unwrap_or_default();
    let (gather::Gathered { summaries, shortfalls }, table) = match CheckpointFiles::new(recognised.iter().cloned())? {
        globs if globs.is_empty() => first,
        checkpoint_files => {
            drop(first);
            read(&Settings { checkpoint_files, ..settings })
        }
    };
    let header = Header {
        shard,
        gap_s: options.gap_s,
        checkpoint_files: options.checkpoint_files.globs().into(),
        recognised,
        records: Record::all_in(&inputs.sources),
        sources: inputs.sources.clone(),
        files_seen: inputs.traces.len(),
        errors: shortfalls,
    };
    let summaries: Vec<_> = summaries.iter().map(|(summary, _)| &**summary).collect();
    shard::write(&header, &summaries, &table.into_inner().expect("no thread panics here"), out)
}
