//! `ckptrace observe`.

use std::ffi::OsString;
use std::process::ExitCode;

use crate::capture::observer;

#[derive(clap::Args)]
pub struct Args {
    /// mtcp_restart or MANA's lower-half, and its arguments
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    Ok(super::run::cannot_run(&args.command[0], &observer::exec_observed(&args.command)))
}
