//! Writes a trace event by event, in formats that other tools read. `docs/reference/export.md` describes each.

mod csv;
mod labels;
mod losses;
mod parquet;
mod perfetto;
mod piom;
mod row;
pub mod tables;

use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::model::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A row for each event
    Csv,
    /// The POSIX calls, in the columns of PIOM-PX
    Piom,
    /// A timeline for the Perfetto viewer
    Perfetto,
    /// The rows of the CSV, typed and compressed
    Parquet,
}

impl Format {
    /// The format that the extension of `file` stands for.
    pub fn of_file(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "piom" => Some(Self::Piom),
            "pftrace" | "perfetto" | "perfetto-trace" => Some(Self::Perfetto),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Perfetto | Self::Parquet)
    }
}

/// With `to_terminal`, control characters in names are written as escapes.
pub fn write(trace: &Trace, format: Format, to_terminal: bool, out: &mut (dyn Write + Send)) -> Result<()> {
    match format {
        Format::Csv => csv::write(trace, to_terminal, out),
        Format::Piom => piom::write(trace, out),
        Format::Perfetto => perfetto::write(trace, out),
        Format::Parquet => parquet::write(trace, out),
    }
}
