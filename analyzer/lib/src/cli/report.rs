//! `ckptrace report`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::answer::{self, Globs};
use super::filters::Filters;
use super::output;
use crate::messages::warn;
use crate::model::{self, Options, Report};
use crate::view::Detail;
use crate::{render, text, timespan};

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
    /// Libraries, devices, /proc, MPI's own files, and names with no I/O
    #[arg(long)]
    system: bool,
    /// All of the above, for every checkpoint and restart
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = Options { gap_s: args.gap, samples: args.format == Format::Html, ..args.globs.options()? };
    let options = args.filters.applied_to(options)?;
    let mut report = model::analyze(&args.traces, &options)?;
    answer::check_globs(&mut report)?;
    super::causes::add_to(&mut report);
    let detail = args.detail.checked(&report)?;
    let findings = crate::advice::findings(&report);
    // A terminal would show each warning twice, since the text report has them too.
    if !(args.format == Format::Text && args.output.is_none() && io::stdout().is_terminal()) {
        report.warnings.iter().for_each(warn);
    }
    output::emit(args.output.as_deref(), |out| match args.format {
        Format::Text => Ok(out.write_all(render::text(&report, &findings, &detail).as_bytes())?),
        Format::Json => output::write_json(out, &render::Json { report: &report, findings: &findings }),
        Format::Html => Ok(out.write_all(crate::html::page(&report, &findings)?.as_bytes())?),
    })?;
    // Freeing a large job takes a second, which nobody should wait for.
    std::mem::forget(report);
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
