//! `ckptrace verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::answer::{self, Choice, Format, Globs};
use crate::model::CheckpointSource;
use crate::{render, verify};

#[derive(clap::Args)]
pub struct Args {
    /// Images, a restart script, or folders with one checkpoint or several
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The job's trace, which names missing ranks and tells apart checkpoints that DMTCP gave one number
    #[arg(long, value_name = "DIR")]
    trace: Option<PathBuf>,
    /// List every check, also those that passed
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let report = args
        .trace
        .map(|trace| Choice { globs: args.globs, source: Some(CheckpointSource::Dmtcp) }.analyze(&[trace]))
        .transpose()?;
    let verdict = verify::verify(&args.paths, report.as_ref().map(|report| &report.checkpoints[..]))?;
    answer::judged(verdict.ok, args.format.print(&verdict, || render::verdict(&verdict, args.all)))
}
