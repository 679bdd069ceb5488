//! What the commands that answer a question share, such as `interval` and `verify`.

use std::borrow::Cow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::output::{self, TextOrJson};
use crate::advice::{Costs, lookalikes};
use crate::checkpoint_files::{self, CheckpointFiles};
use crate::messages::{tell, warn};
use crate::model::{self, CheckpointSource, Options, Report};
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

#[derive(clap::Args)]
pub struct Globs {
    /// The application's own checkpoint files, such as 'restart.*'; may be repeated. 'none' turns recognition off
    /// [default: those given to `run`, or else recognised]
    #[arg(long, value_name = "GLOB", value_parser = checkpoint_files::parse)]
    checkpoint_files: Vec<String>,
}

impl Globs {
    pub fn compile(&self) -> Result<CheckpointFiles> {
        CheckpointFiles::new(self.checkpoint_files.iter().cloned())
    }

    pub fn options(&self) -> Result<Options> {
        Ok(Options { checkpoint_files: self.compile()?, ..Options::default() })
    }
}

/// Adds a warning for each glob that matches nothing. If all that were typed do so in a finished job, that is an error.
pub fn check_globs(report: &mut Report) -> Result<()> {
    let unmatched = lookalikes::unmatched(report);
    let is_mistake =
        report.needs_globs && unmatched.len() == report.checkpoint_files.len() && report.running_processes == 0;
    ensure!(!is_mistake, "{}", unmatched.join("\n"));
    report.warnings.extend(unmatched);
    Ok(())
}

/// Which checkpoints a question is about.
#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    pub globs: Globs,
    /// In a job with both kinds, whose checkpoints to take [default: application]
    #[arg(long, value_enum, ignore_case = true)]
    pub source: Option<CheckpointSource>,
}

impl clap::ValueEnum for CheckpointSource {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Dmtcp, Self::Application]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(match self {
            Self::Dmtcp => "dmtcp".into(),
            Self::Application => "application".into(),
        })
    }
}

impl Choice {
    /// For a question about images, as if the user had given `--source dmtcp`.
    pub fn of_images(globs: Globs) -> Self {
        Self { globs, source: Some(CheckpointSource::Dmtcp) }
    }

    pub fn analyze(&self, trace: &[impl AsRef<Path>]) -> Result<Report> {
        let mut report = model::analyze(trace, &self.globs.options()?)?;
        check_globs(&mut report)?;
        Ok(self.narrow(warned(report, trace[0].as_ref())))
    }

    /// Keeps one kind of checkpoint, and says so if that was not asked for.
    pub fn narrow(&self, report: Report) -> Report {
        let sources = report.checkpoint_sources();
        if self.source.is_none() && sources.len() > 1 {
            tell("the job has both kinds of checkpoint; these are the application's, and --source dmtcp takes DMTCP's");
        }
        match report.of_source(self.source.or(sources.last().copied()).unwrap_or_default()) {
            Cow::Owned(part) => part,
            Cow::Borrowed(_) => report,
        }
    }
}

/// Warns of whatever makes the report on `trace` less than whole.
pub fn warned(report: Report, trace: &Path) -> Report {
    warn_of(&report, trace);
    report
}

pub fn warn_of(report: &Report, trace: &Path) {
    let name = text::path(trace);
    report.warnings.iter().for_each(|warning| warn(format_args!("{name}: {warning}")));
    if report.lost_events > 0 {
        let lost = text::counted(report.lost_events, "event");
        warn(format_args!("{name}: the tracer dropped {lost}, so figures may be too low"));
    }
}

/// With the way out, for a job that may take its own checkpoints.
pub fn why_no_cost(report: &Report) -> String {
    let suggested = report.recognition.as_ref().map_or(&[][..], |recognition| &recognition.globs);
    let (why, options) = (Costs::why_unknown(report), checkpoint_files::as_options(suggested));
    match report.checkpoints.is_empty() && report.checkpoint_files.is_empty() {
        true if options.is_empty() => {
            format!("{why}; if the program writes its own, name them with --checkpoint-files")
        }
        true => format!("{why}, but some files look like the program's own; try{options}"),
        false => why.into(),
    }
}
