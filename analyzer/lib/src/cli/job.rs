//! `ckptrace job`, and its agent on other nodes.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::run::cannot_run;
use crate::job::{self, Options};

pub fn run(options: Options) -> Result<ExitCode> {
    // Before the folder is made, which would then belong to a mistyped command.
    if which::which(&options.command[0]).is_err() {
        let is_there = options.command[0].as_encoded_bytes().contains(&b'/') && std::fs::exists(&options.command[0])?;
        let cause = if is_there { libc::EACCES } else { libc::ENOENT };
        return Ok(cannot_run(&options.command[0], &std::io::Error::from_raw_os_error(cause)));
    }
    job::run(options).map(ExitCode::from)
}

#[derive(clap::Args)]
pub struct AgentArgs {
    trace: PathBuf,
}

pub fn serve(args: AgentArgs) -> Result<ExitCode> {
    job::agent::serve(&args.trace).map(|()| ExitCode::SUCCESS)
}
