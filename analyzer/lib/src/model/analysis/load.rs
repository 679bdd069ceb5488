//! Gets one summary for each stream, from trace files and from shards.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use crate::checkpoint_files::{self, CheckpointFiles};
use crate::lists::sorted;
use crate::messages::abridge;
use crate::model::checkpoints::add_unseen_renames;
use crate::model::job::nothing_in;
use crate::model::options::Options;
use crate::model::report::{Recognition, Record};
use crate::model::summary::{NameTable, Settings, Summary, gather, shard};
use crate::read::{Identity, Inputs, SharedPath, Shortfall, parallel};
use crate::text;

#[derive(Default)]
pub struct Loaded {
    pub summaries: Vec<Box<Summary>>,
    pub names: NameTable,
    pub sources: Vec<String>,
    pub warnings: Vec<String>,
    /// Processes of which nothing could be read.
    pub unreadable: u64,
    /// The gap that the shards were summarized with.
    pub gap_s: Option<f64>,
    /// The checkpoint files that the shards were summarized with.
    pub checkpoint_files: Option<CheckpointFiles>,
    pub records: Vec<Record>,
    pub recognition: Option<Recognition>,
    /// For each shard, the globs that it recognised, and the paths that its streams are known to have used.
    pub followed: Vec<(Vec<String>, Vec<SharedPath>)>,
}

/// For each stream that came in no shard, the index of its file among the inputs.
pub type Homes = FxHashMap<u64, usize>;

pub fn load(
    inputs: &Inputs,
    options: &Options,
    settings: impl Fn(&Identity) -> Settings + Sync,
) -> Result<(Loaded, Homes)> {
    let mut loaded =
        Loaded { sources: inputs.sources.clone(), records: Record::all_in(&inputs.sources), ..Loaded::default() };
    let table = Mutex::default();
    let gather::Gathered { summaries, mut shortfalls } = gather::summarize(&inputs.traces, &table, settings);
    let mut found: Vec<_> = summaries.into_iter().map(|(summary, file)| (summary, Some(file))).collect();

    let shards = parallel::map(inputs.shards.iter().enumerate().collect(), |path| shard::read(path, &table));
    loaded.names = table.into_inner().expect("no thread panics here").finish();
    let (headers, summaries): (Vec<_>, Vec<_>) = shards.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let mut gap_s = (!inputs.traces.is_empty() || options.gap_s != Options::default().gap_s).then_some(options.gap_s);
    let given = &options.checkpoint_files;
    let mut globs = (!inputs.traces.is_empty() || !given.is_empty()).then_some(given.globs());
    for (path, header) in inputs.shards.iter().zip(&headers) {
        let wanted = *globs.get_or_insert(&header.checkpoint_files);
        let (name, option) = (text::path(path), checkpoint_files::as_options(wanted));
        ensure!(
            header.checkpoint_files == wanted,
            "{name} was summarized with other checkpoint files; run `ckptrace summarize{option}` again"
        );
        let wanted = *gap_s.get_or_insert(header.gap_s);
        let (path, has, wants) = (text::path(path), text::seconds(header.gap_s), text::seconds(wanted));
        ensure!(header.gap_s == wanted, "{path} was summarized with a gap of {has}, not {wants}; summarize it again");
        loaded.records.extend(header.records.iter().cloned());
        shortfalls.extend(header.errors.iter().cloned());
        loaded
            .sources
            .extend(header.sources.iter().filter(|new| !loaded.sources.contains(new)).cloned().collect::<Vec<_>>());
    }
    loaded.gap_s = gap_s;
    loaded.checkpoint_files = globs.map(|globs| CheckpointFiles::new(globs.iter().cloned())).transpose()?;
    loaded.warnings = shard::check(&inputs.shards.iter().zip(&headers).collect::<Vec<_>>());
    for (header, summaries) in headers.iter().zip(&summaries) {
        let paths = summaries.iter().flat_map(|summary| summary.survey().paths()).cloned();
        loaded.followed.push((header.recognised.clone(), sorted(paths)));
    }
    found.extend(summaries.into_iter().flatten().map(|summary| (summary, None)));

    let shortfalls = sorted(shortfalls);
    loaded.unreadable = shortfalls.iter().map(|shortfall| shortfall.processes.min(u32::MAX.into())).sum();
    let describe = |Shortfall { text, processes }| {
        if processes > 0 && !found.is_empty() { text + "; this report is partial" } else { text }
    };
    let mut faults = abridge(shortfalls.into_iter().map(describe).collect());
    faults.extend(inputs.warnings.iter().cloned());
    faults.extend(inputs.empty.iter().map(|path| nothing_in(path)));
    loaded.warnings.extend(faults);
    if found.is_empty() {
        ensure!(!loaded.warnings.is_empty(), "the shards hold no stream");
        bail!("{}", loaded.warnings.join("\n"));
    }
    let homes = loaded.keep_distinct(found);
    add_unseen_renames(&mut loaded.summaries);
    let skipped = loaded.summaries.iter().fold(0, |sum, summary| summary.fate.skipped.saturating_add(sum));
    if skipped > 0 {
        let records = text::counted(skipped, "record");
        loaded.warnings.push(format!("skipped {records} of unknown kinds; a later ckptrace wrote this trace"));
    }
    Ok((loaded, homes))
}

impl Loaded {
    /// Whether every shard has followed the files of `globs`, or had nothing to do with them.
    pub fn shards_follow(&self, globs: &CheckpointFiles) -> bool {
        self.followed.iter().all(|(its, paths)| its == globs.globs() || !paths.iter().any(|path| globs.matches(path)))
    }

    /// Of the copies of a stream, keeps the one that was taken last.
    fn keep_distinct(&mut self, found: Vec<(Box<Summary>, Option<usize>)>) -> Homes {
        let progress = |summary: &Summary| (summary.fate.events, summary.fate.ending.is_some(), !summary.fate.damaged);
        let mut places = FxHashMap::default();
        let (mut repeated, mut homes) = (Vec::new(), Homes::default());
        for (summary, file) in found {
            let stream = summary.identity.stream;
            match places.entry(stream) {
                Entry::Vacant(entry) => {
                    entry.insert(self.summaries.len());
                    self.summaries.push(summary);
                }
                Entry::Occupied(entry) => {
                    repeated.push(stream);
                    if progress(&summary) <= progress(&self.summaries[*entry.get()]) {
                        continue;
                    }
                    self.summaries[*entry.get()] = summary;
                }
            }
            homes.extend(file.map(|file| (stream, file)));
        }
        let repeated = sorted(repeated);
        if let Some(first) = repeated.first() {
            let streams = text::counted(repeated.len() as u64, "stream");
            self.warnings.push(format!("{streams} came more than once, such as {first:016x}; each counts once"));
        }
        homes
    }
}
