//! Summaries of part of a trace, saved so that several machines can share the reading.
//!
//! A shard file is gzip around lines of JSON: a header, then one summary for each stream.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::summary::Summary;
use super::supervision::Record;
use super::{Options, gather, job};
use crate::read::{Inputs, SHARD_SUFFIX, Shortfall, TraceFile};
use crate::text;

/// Shards are stored data: a field that a summary gains needs a default, and a release that changes this must go on
/// reading the earlier ones.
const SIGNATURE: &str = "ckptrace summary 0.1.0";
/// The summary of a process that used ten million files is shorter.
const MAX_LINE_BYTES: u64 = 16 << 30;
/// A longer line is parsed as it is read, which is slower.
const MAX_HELD_BYTES: u64 = 1 << 20;
pub const MAX_SHARDS: u32 = 1 << 20;

/// Which part of a trace to summarize.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    /// Its number from 0, and how many there are.
    pub place: Option<(u32, u32)>,
    /// It is all that this host has, and not a share of what every host sees.
    pub host: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    shard: Shard,
    pub gap_s: f64,
    #[serde(default)]
    pub checkpoint_files: Vec<String>,
    #[serde(default)]
    pub records: Vec<Record>,
    pub sources: Vec<String>,
    /// The trace files in the directories, those of other shards included.
    files_seen: usize,
    summaries: usize,
    /// What is wrong with its files, beyond what the summaries tell.
    pub errors: Vec<Shortfall>,
}

impl Shard {
    pub fn file_name(&self) -> String {
        let host = self.host.as_ref().map(|host| format!("-{}", host.replace('/', "_")));
        let place = self.place.map(|(number, count)| format!("-{number}-of-{count}"));
        format!("shard{}{}{SHARD_SUFFIX}", place.unwrap_or_default(), host.unwrap_or_default())
    }

    /// Goes by the file's name alone, so that shards agree even if a running job adds files between their looks.
    fn holds(&self, trace: &TraceFile) -> bool {
        let name = trace.path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_ours =
            |(number, count): (u32, u32)| xxhash_rust::xxh3::xxh3_64(name) % u64::from(count) == u64::from(number);
        self.host.is_some() || self.place.is_none_or(is_ours)
    }

    /// Writes the summaries of this shard of `inputs` to `out`.
    pub fn write(&self, inputs: &Inputs, options: &Options, out: &mut dyn Write) -> Result<()> {
        let traces: Vec<_> = inputs.traces.iter().filter(|trace| self.holds(trace)).cloned().collect();
        let options =
            &Options { checkpoint_files: options.checkpoint_files.or_kept_in(&inputs.sources)?, ..options.clone() };
        let settings = gather::settings(options, inputs.traces.len());
        let gather::Gathered { summaries, shortfalls: errors } = gather::summarize(&traces, |_| settings.clone());
        let header = Header {
            shard: self.clone(),
            gap_s: options.gap_s,
            checkpoint_files: options.checkpoint_files.globs().into(),
            records: Record::all_in(&inputs.sources),
            sources: inputs.sources.clone(),
            files_seen: inputs.traces.len(),
            summaries: summaries.len(),
            errors,
        };
        let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
        writeln!(out, "{SIGNATURE}\n{}", serde_json::to_string(&header)?)?;
        for (summary, _) in &summaries {
            serde_json::to_writer(&mut out, summary)?;
            writeln!(out)?;
        }
        out.into_inner().map_err(|error| error.into_error())?.finish()?;
        Ok(())
    }
}

pub fn read(path: &Path) -> Result<(Header, Vec<Summary>)> {
    let read = || {
        ensure!(path.is_file(), "it is not a regular file");
        let mut lines = BufReader::new(GzDecoder::new(File::open(path)?));
        let mut signature = String::new();
        lines.by_ref().take(100).read_line(&mut signature).context("it is not a ckptrace summary")?;
        ensure!(signature.starts_with("ckptrace summary "), "it is not a ckptrace summary");
        ensure!(signature.trim_end() == SIGNATURE, "another release of ckptrace wrote it; summarize the trace again");
        let mut contents = || {
            let header: Header = next_line(&mut lines)?;
            ensure!(header.shard.place.is_none_or(|(number, count)| number < count && count <= MAX_SHARDS));
            let summaries = (0..header.summaries).map(|_| next_line(&mut lines)).collect::<Result<_>>()?;
            // Reading to the end checks gzip's checksum.
            ensure!(lines.fill_buf()?.is_empty(), "more follows its last summary");
            Ok((header, summaries))
        };
        contents().context("it is cut off or damaged")
    };
    read().with_context(|| format!("cannot read the shard {}", text::path(path)))
}

fn next_line<T: DeserializeOwned>(lines: &mut impl BufRead) -> Result<T> {
    let mut line = Vec::new();
    lines.take(MAX_HELD_BYTES).read_until(b'\n', &mut line)?;
    if line.ends_with(b"\n") {
        return Ok(serde_json::from_slice(&line)?);
    }
    let rest = RestOfLine { lines: lines.take(MAX_LINE_BYTES), has_ended: false };
    Ok(serde_json::from_reader(BufReader::new(line.chain(rest)))?)
}

struct RestOfLine<R> {
    lines: R,
    has_ended: bool,
}

impl<R: BufRead> Read for RestOfLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ready = if self.has_ended { &[] } else { self.lines.fill_buf()? };
        let ready = &ready[..ready.len().min(buffer.len())];
        let end = memchr::memchr(b'\n', ready);
        let count = end.map_or(ready.len(), |end| end + 1);
        buffer[..count].copy_from_slice(&ready[..count]);
        self.has_ended |= end.is_some();
        self.lines.consume(count);
        Ok(count)
    }
}

/// Names the shards that are missing from `shards`, or are there twice.
pub fn check(shards: &[(&PathBuf, &Header)]) -> Vec<String> {
    let mut sets: BTreeMap<_, BTreeMap<u32, Vec<_>>> = BTreeMap::new();
    for &(path, header) in shards {
        if let Some((number, count)) = header.shard.place {
            sets.entry((&header.sources, count)).or_default().entry(number).or_default().push((path, header));
        }
    }
    let mut warnings = Vec::new();
    for ((_, count), set) in sets {
        for (number, copies) in set.iter().filter(|(_, copies)| copies.len() > 1) {
            let paths: Vec<_> = copies.iter().map(|(path, _)| text::path(path)).collect();
            warnings.push(format!("shard {number} of {count} was given more than once: {}", paths.join(", ")));
        }
        let missing: Vec<_> = (0..count).filter(|number| !set.contains_key(number)).collect();
        if !missing.is_empty() {
            let (shards, are) = if missing.len() == 1 { ("shard", "is") } else { ("shards", "are") };
            let numbers = text::ranges(&missing);
            warnings.push(format!("{shards} {numbers} of {count} {are} missing, so every total may be too low"));
        }
        let shares = set.values().flatten().filter(|(_, header)| header.shard.host.is_none());
        if job::sorted(shares.map(|(_, header)| header.files_seen)).len() > 1 {
            warnings.push("the trace changed while its shards were summarized, so streams may be missing".into());
        }
    }
    warnings
}
