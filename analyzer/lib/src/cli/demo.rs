//! `ckptrace demo`.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::output::print;
use crate::capture::collect::{Listing, collect};
use crate::capture::demo;
use crate::capture::environment::Options;
use crate::capture::supervise::Supervisor;
use crate::messages::tell;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the trace in this directory, to try the other commands on
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[arg(long, hide = true)]
    play_rank: Option<u64>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(rank) = args.play_rank {
        demo::play(rank).with_context(|| format!("rank {rank} stopped"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Made first, so that Ctrl-C cannot leave the folder behind.
    let supervisor = Supervisor::new()?;
    let folder = crate::private::tempdir_in(&std::env::temp_dir(), "ckptrace-demo-")
        .context("cannot make a temporary folder")?;
    let dir = args.output.clone().unwrap_or_else(|| folder.path().join("trace"));
    let setup = Options { output: Some(dir.clone()), ..Options::default() }.prepare()?;

    print(&format!("{}\n", demo::DESCRIPTION))?;
    let outcome = demo::conduct(&supervisor, &setup, folder.path());
    collect(&Listing::of(&setup.dir)?);
    outcome?;
    let report = supervisor.spawn(Command::new(std::env::current_exe()?).args(["report", "--"]).arg(&dir))?;
    let (status, _) = supervisor.wait(report)?;
    if args.output.is_none() {
        tell("the demo's files are deleted; `ckptrace demo -o DIR` keeps its trace");
    } else {
        tell(format_args!("the trace is in {}", text::path(&dir)));
    }
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
