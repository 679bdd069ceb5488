//! `ckptrace export`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::answer::{self, Globs};
use super::output;
use crate::export::{self, Format};
use crate::model::Trace;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Trace directories
    #[arg(required = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    traces: Vec<PathBuf>,
    /// The format to write; without it, the one that FILE's extension stands for, or else csv
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the export to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    globs: Globs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = args.output.as_deref().filter(|file| *file != Path::new("-"));
    let format = args.format.or_else(|| Format::of_file(file?)).unwrap_or(Format::Csv);
    let to_terminal = file.is_none() && io::stdout().is_terminal();
    ensure!(!(to_terminal && format.is_binary()), "this format is not for a terminal; name a file with -o");
    let mut trace = Trace::open(&args.traces, &args.globs.options()?)?;
    answer::check_globs(&mut trace.report)?;
    render::losses(&trace.report).iter().for_each(output::tell);
    output::emit(file, |out| export::write(&trace, format, to_terminal, out))?;
    Ok(ExitCode::SUCCESS)
}
