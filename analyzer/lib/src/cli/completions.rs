//! `ckptrace completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to load them
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The generators would offer hidden commands too.
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("ckptrace").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    // They also panic on a closed pipe, so they write to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "ckptrace", &mut script);
    output::print(str::from_utf8(&script)?)?;
    Ok(ExitCode::SUCCESS)
}
