//! `ckptrace doctor`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::print;
use crate::capture::doctor::{Diagnosis, Verdict, examine};
use crate::capture::environment::Options;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The trace directory to check [default: $CKPTRACE_DIR, else ckptrace-out]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Check the launch as `run --several-nodes` would make it
    #[arg(long)]
    several_nodes: bool,
    /// The command that you mean to trace; it is looked at, not run
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let dir = Options { output: args.output, ..Options::default() }.dir();
    let diagnoses = examine(&dir, &args.command, args.several_nodes);
    print(&diagnoses.iter().map(|(subject, diagnosis)| lines(subject, diagnosis)).collect::<String>())?;
    let any_failed = diagnoses.iter().any(|(_, diagnosis)| diagnosis.verdict == Verdict::Failure);
    Ok(if any_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn lines(subject: &str, diagnosis: &Diagnosis) -> String {
    let verdict = match diagnosis.verdict {
        Verdict::Good => "ok",
        Verdict::Warning => "warn",
        Verdict::Failure => "FAIL",
    };
    let mut label = format!("{verdict:<6}{subject}");
    let cures = diagnosis.cure.iter().flat_map(|cure| cure.lines()).map(|cure| format!("cure: {cure}"));
    let all = diagnosis.found.lines().map(String::from).chain(cures);
    all.map(|line| format!("{:<23}{}\n", std::mem::take(&mut label), text::printable(&line))).collect()
}
