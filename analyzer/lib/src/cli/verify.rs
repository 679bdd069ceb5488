//! `ckptrace verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::answer::{self, Format, Globs};
use crate::render;
use crate::verify::{self, Traced, Traces};

#[derive(clap::Args)]
pub struct Args {
    /// Images, a restart script, a program's own checkpoint files, or folders with one checkpoint or several
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The job's trace [default: the one that the images name]
    #[arg(long, value_name = "DIR")]
    trace: Option<PathBuf>,
    /// Read no trace
    #[arg(long, conflicts_with = "trace")]
    no_trace: bool,
    /// Exit with 1 also if anything is in doubt
    #[arg(long)]
    strict: bool,
    /// List every check, also those that passed
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let traces = match &args.trace {
        Some(trace) => {
            let traced = Traced::open(trace, &args.globs.options()?)?;
            answer::warn_of(traced.report(), trace);
            Traces::Given(traced)
        }
        None if args.no_trace => Traces::None,
        None => Traces::named(),
    };
    let verdict = verify::verify(&args.paths, &args.globs.compile()?, traces)?;
    let holds = verdict.ok && !(args.strict && verdict.checks.iter().any(|check| check.doubt));
    answer::judged(holds, args.format.print(&verdict, || render::verdict(&verdict, args.all)))
}
