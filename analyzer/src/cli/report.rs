//! `ckptrace report`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::answer::{self, Globs};
use super::output;
use crate::model::{self, Options, Report};
use crate::render::{self, Detail};
use crate::{text, timespan};

#[derive(clap::Args)]
pub struct Args {
    /// Trace directories, or summaries of their shards
    #[arg(required = true, value_name = "DIR")]
    traces: Vec<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    format: Format,
    /// Write the report to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The idle time that ends a burst of an ordinary file
    #[arg(long, value_name = "TIME", default_value = "1s", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    gap: f64,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    detail: DetailArgs,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Html,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Detail of the text report")]
struct DetailArgs {
    /// Describe this checkpoint, and not the last complete one
    #[arg(long, value_name = "N")]
    checkpoint: Option<u32>,
    /// Every image, written and read, with its two bursts
    #[arg(long)]
    images: bool,
    /// Every file, with its request sizes, pattern, bursts and layers
    #[arg(long)]
    files: bool,
    /// Every process
    #[arg(long)]
    processes: bool,
    /// Every node, with its files by role, free memory and clock
    #[arg(long)]
    nodes: bool,
    /// Unfold libraries, devices, /proc and the like
    #[arg(long)]
    system: bool,
    /// All of the above, for every checkpoint and restart
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only files that match, such as '*.dat' or /scratch; may be repeated
    #[arg(long, value_name = "PATTERN")]
    path: Vec<String>,
    /// Only these ranks, such as 0 or 0-3,8
    #[arg(long, alias = "ranks", value_name = "LIST", allow_hyphen_values = true, value_parser = parse_ranks)]
    rank: Vec<RankRanges>,
    /// Only what starts at least this long into the trace
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse)]
    from: Option<f64>,
    /// Only what starts less than this long into the trace
    #[arg(long, alias = "to", value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse)]
    until: Option<f64>,
}

type RankRanges = Vec<(u32, u32)>;

pub fn run(args: Args) -> Result<ExitCode> {
    let Filters { path, rank, from, until } = args.filters;
    ensure!(from.zip(until).is_none_or(|(from, until)| from < until), "--from must be earlier than --until");
    let options = Options {
        gap_s: args.gap,
        paths: path.iter().map(|pattern| pattern.strip_prefix("./").unwrap_or(pattern).into()).collect(),
        ranks: rank.concat(),
        from_s: from,
        until_s: until,
        samples: args.format == Format::Html,
        checkpoint_files: args.globs.compile()?,
    };
    let mut report = model::analyze(&args.traces, &options)?;
    answer::check_globs(&mut report)?;
    let detail = args.detail.checked(&report)?;
    let findings = crate::advice::findings(&report);
    // A terminal would show each warning twice, since the text report has them too.
    if !(args.format == Format::Text && args.output.is_none() && io::stdout().is_terminal()) {
        report.warnings.iter().for_each(output::warn);
    }
    output::emit(args.output.as_deref(), |out| match args.format {
        Format::Text => Ok(out.write_all(render::text(&report, &findings, &detail).as_bytes())?),
        Format::Json => output::write_json(out, &render::Json { report: &report, findings: &findings }),
        Format::Html => Ok(out.write_all(crate::html::page(&report, &findings)?.as_bytes())?),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl DetailArgs {
    fn checked(self, report: &Report) -> Result<Detail> {
        let Self { checkpoint, images, files, processes, nodes, system, all } = self;
        let known: Vec<_> = report.checkpoints.iter().map(|checkpoint| checkpoint.generation).collect();
        if let Some(missing) = checkpoint.filter(|number| !known.contains(number)) {
            let known = if known.is_empty() { "none".into() } else { text::ranges(&known) };
            bail!("there is no checkpoint {missing}; the report has {known}");
        }
        let shown =
            if all { Detail::all() } else { Detail { images, files, processes, nodes, system, ..Detail::default() } };
        Ok(Detail { checkpoint, ..shown })
    }
}

fn parse_ranks(typed: &str) -> Result<RankRanges, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        Some((first.trim().parse().ok()?, last.trim().parse().ok()?)).filter(|(first, last)| first <= last)
    };
    let parts = typed.split(',').filter(|part| !part.trim().is_empty());
    let ranges = parts.map(range).collect::<Option<RankRanges>>().filter(|ranges| !ranges.is_empty());
    ranges.ok_or_else(|| "expected ranks and rising ranges, as in 0 or 0-3,8".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ranks_as_people_type_them() {
        assert_eq!(parse_ranks(" 0 - 3, 8,\r\n"), Ok(vec![(0, 3), (8, 8)]));
        for typed in ["", "3-1", "-1", "a", "1-", "4294967296"] {
            assert!(parse_ranks(typed).is_err(), "{typed}");
        }
    }
}
