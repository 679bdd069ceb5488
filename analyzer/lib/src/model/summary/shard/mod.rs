//! Summaries of part of a trace, saved so that several machines can share the reading.
//!
//! A shard file is gzip around lines of JSON: a header, then one summary for each stream.

mod header;
mod line;
mod mirror;
mod stored;

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::DeserializeOwned;

pub use self::header::check;
pub use self::header::{Header, Shard};
use self::line::Line;
use super::name_table::NameTable;
use super::stream::Summary;
use crate::text;

/// The version in it is that of the format, and not of the release. A release that changes it must go on reading this
/// one.
const SIGNATURE: &str = "ckptrace summary 0.1.0";
/// The summary of a process that used ten million files is shorter.
const MAX_LINE_BYTES: u64 = 16 << 30;
/// A longer line is parsed as it is read, which is slower.
const MAX_HELD_BYTES: u64 = 1 << 20;
pub const MAX_SHARDS: u32 = 1 << 20;

pub fn write(header: &Header, summaries: &[&Summary], table: &NameTable, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    writeln!(out, "{SIGNATURE}\n{}", serde_json::to_string(&stored::Header::new(header, summaries.len()))?)?;
    for summary in summaries {
        serde_json::to_writer(&mut out, &Line::of(summary, table))?;
        writeln!(out)?;
    }
    out.into_inner().map_err(|error| error.into_error())?.finish()?;
    Ok(())
}

/// The paths of the uses of its summaries go into `table`.
pub fn read(path: &Path, table: &Mutex<NameTable>) -> Result<(Header, Vec<Box<Summary>>)> {
    let read = || {
        ensure!(path.is_file(), "it is not a regular file");
        let mut lines = BufReader::new(GzDecoder::new(File::open(path)?));
        let mut signature = String::new();
        lines.by_ref().take(100).read_line(&mut signature).context("it is not a ckptrace summary")?;
        ensure!(signature.starts_with("ckptrace summary "), "it is not a ckptrace summary");
        ensure!(signature.trim_end() == SIGNATURE, "another release of ckptrace wrote it; summarize the trace again");
        let mut contents = || {
            let (header, count) = next_line::<stored::Header>(&mut lines)?.into_parts();
            ensure!(header.shard.place.is_none_or(|(number, count)| number < count && count <= MAX_SHARDS));
            let summaries = (0..count).map(|_| Ok(next_line::<Line>(&mut lines)?.load(table)));
            let summaries = summaries.collect::<Result<_>>()?;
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
