//! `ckptrace export`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::answer::{self, Globs};
use super::filters::Filters;
use super::output;
use crate::charts::{Charts, svg};
use crate::export::tables::{self, Table};
use crate::export::{self, Format};
use crate::messages::tell;
use crate::model::{self, Options, Report, Trace};
use crate::{text, view};

#[derive(clap::Args)]
pub struct Args {
    /// Trace directories
    #[arg(required = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    traces: Vec<PathBuf>,
    /// The format of the events or the table; without it, the one that FILE's extension stands for, or else csv
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the export to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write this table of the report as CSV or Parquet, and no events
    #[arg(long, value_enum, ignore_case = true)]
    table: Option<Table>,
    /// Write the report's figures as SVG into this folder, and no events
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["format", "output", "table"])]
    figures: Option<PathBuf>,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let file = args.output.as_deref().filter(|file| *file != Path::new("-"));
    let format = args.format.or_else(|| Format::of_file(file?)).unwrap_or(Format::Csv);
    let to_terminal = file.is_none() && io::stdout().is_terminal();
    let options = args.filters.applied_to(Options { samples: args.figures.is_some(), ..args.globs.options()? })?;
    let analyze = || model::analyze(&args.traces, &options).and_then(|mut report| check(&mut report).map(|()| report));
    let suits_a_table = matches!(format, Format::Csv | Format::Parquet);
    ensure!(args.table.is_none() || suits_a_table, "--table writes only CSV and Parquet");
    ensure!(!(to_terminal && format.is_binary()), "this format is not for a terminal; name a file with -o");
    if let Some(folder) = &args.figures {
        write_figures(&analyze()?, folder)?;
    } else if let Some(table) = args.table {
        let report = analyze()?;
        output::emit(file, |out| match format {
            Format::Parquet => tables::write_parquet(&report, table, out),
            _ => tables::write_csv(&report, table, to_terminal, out),
        })?;
    } else {
        let is_svg = file.and_then(Path::extension).is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
        ensure!(!is_svg, "there are several figures; name a folder for them with --figures");
        let mut trace = Trace::open(&args.traces, &options)?;
        check(trace.report_mut())?;
        output::emit(file, |out| export::write(&trace, format, to_terminal, out))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn check(report: &mut Report) -> Result<()> {
    answer::check_globs(report)?;
    view::losses(report).iter().for_each(tell);
    Ok(())
}

/// Prints the path of each.
fn write_figures(report: &Report, folder: &Path) -> Result<()> {
    let figures = Charts::figures(report);
    ensure!(!figures.is_empty(), "the trace has no checkpoint and no timed request to draw");
    crate::private::create_dir_all(folder).with_context(|| format!("cannot create {}", text::path(folder)))?;
    let mut written = String::new();
    for figure in figures {
        let (path, drawing) = (folder.join(figure.name).with_extension("svg"), svg::draw(&figure)?);
        output::emit(Some(&path), |out| Ok(out.write_all(drawing.as_bytes())?))?;
        written += &format!("{}\n", text::path(&path));
    }
    output::print(&written)
}
