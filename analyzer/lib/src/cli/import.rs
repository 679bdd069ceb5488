//! `ckptrace import`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ckptrace_shared::settings;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::messages::{tell, warn};
use crate::strace::{ADVISED_COMMAND, Import};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    tool: Tool,
}

#[derive(clap::Subcommand)]
enum Tool {
    /// Make a trace from strace logs
    #[command(after_help = format!("The log that tells the most:\n  {ADVISED_COMMAND}"))]
    Strace(Strace),
}

#[derive(clap::Args)]
struct Strace {
    /// Logs, plain or gzip; all the files of `strace -ff`; or - for standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The trace directory, which is added to if it exists
    #[arg(short, long, value_name = "DIR", env = settings::DIR, default_value = settings::DEFAULT_DIR)]
    output: PathBuf,
    /// The directory in which strace was started, for a log that does not show it
    #[arg(long, value_name = "PATH")]
    cwd: Option<PathBuf>,
}

pub fn run(Args { tool: Tool::Strace(args) }: Args) -> anyhow::Result<ExitCode> {
    // The first signal lets the import clean up after itself; a second one ends it at once.
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, stop.clone())?;
        flag::register(signal, stop.clone())?;
    }
    let summary =
        Import { logs: &args.logs, output: &args.output, directory: args.cwd.as_deref(), stop: &stop }.run()?;
    summary.warnings.iter().for_each(warn);
    let dir = text::shell_word(&text::path(&args.output));
    tell(format_args!(
        "imported {} of {} from {}{}\nsee them with: ckptrace report {dir}",
        text::counted(summary.transfers, "request"),
        text::counted(summary.processes, "process"),
        text::counted(summary.logs, "log"),
        if summary.replaced { ", in place of an earlier import of the same" } else { "" },
    ));
    Ok(ExitCode::SUCCESS)
}
