//! What the commands that answer a question share, such as `interval` and `verify`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::output::{self, TextOrJson};
use crate::model::{self, Report};
use crate::text;

#[derive(clap::Args)]
pub struct Format {
    /// The form of the result
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub format: TextOrJson,
}

impl Format {
    pub fn print(&self, answer: &impl Serialize, show: impl FnOnce() -> String) -> Result<ExitCode> {
        match self.format {
            TextOrJson::Text => output::print(&show())?,
            TextOrJson::Json => output::emit(None, |out| output::write_json(out, answer))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The exit code of a check whose result was `printed`. A reader that leaves early must not make a failure a pass.
pub fn judged(holds: bool, printed: Result<ExitCode>) -> Result<ExitCode> {
    match printed {
        Err(error) if !super::is_closed_pipe(&error) => Err(error),
        _ => Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

/// The report on a trace, after a warning for whatever makes it less than whole.
pub fn analyze(trace: &[impl AsRef<Path>]) -> Result<Report> {
    let report = model::analyze(trace, &model::Options::default())?;
    let name = text::path(trace[0].as_ref());
    report.warnings.iter().for_each(|warning| output::warn(format_args!("{name}: {warning}")));
    if report.lost_events > 0 {
        let lost = text::counted(report.lost_events, "event");
        output::warn(format_args!("{name}: the tracer dropped {lost}, so figures may be too low"));
    }
    Ok(report)
}
