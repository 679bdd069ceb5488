//! The command line: one module for each command, and the ways in which they all print.

mod answer;
mod causes;
mod collect;
mod compare;
mod completions;
mod demo;
mod doctor;
mod env;
mod export;
mod filters;
mod image;
mod import;
mod interval;
mod job;
mod man;
mod observe;
mod output;
mod replay;
mod report;
mod run;
mod status;
mod summarize;
mod verify;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::capture::library::{self, Libraries};
use crate::messages::tell;

/// What each checkpoint and restart of a DMTCP job writes and reads, and what to change
#[derive(Parser)]
#[command(name = "ckptrace", bin_name = "ckptrace", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Trace a built-in workload and show its report
    Demo(demo::Args),
    /// Trace a command: mpiexec, dmtcp_launch, dmtcp_restart, a job under MANA, or one rank
    Run(run::Args),
    /// Run a command to its end under DMTCP: start or resume it, checkpoint it, and trace it
    Job(crate::job::Options),
    /// Print the export lines that trace whatever a shell starts next
    Env(env::Args),
    /// Move this node's leftover rings into a trace
    Collect(collect::Args),
    /// Make a trace from another tool's logs
    Import(import::Args),
    /// Show checkpoints, restarts, files and findings
    Report(report::Args),
    /// Reduce one shard of a trace, for `report` to merge
    Summarize(summarize::Args),
    /// Write the events, the report's tables or its figures for other tools
    Export(export::Args),
    /// Put runs side by side: what changed, and which checkpoints are cheaper
    Compare(compare::Args),
    /// Say how often to checkpoint
    Interval(interval::Args),
    /// Say why checkpoint images are as large as they are, and what would shrink them
    Image(image::Args),
    /// Repeat a checkpoint and its restart on other storage
    Replay(replay::Args),
    /// Say whether a checkpoint will restart
    Verify(verify::Args),
    /// Show the last checkpoint of a running or dead job, and the work at risk
    Status(status::Args),
    /// Check that this machine can trace, and say how to cure what it cannot
    Doctor(doctor::Args),
    /// Print completions for a shell
    Completions(completions::Args),
    /// Print the manual page
    Man(man::Args),
    /// Run mtcp_restart under the restart observer; the tracer calls this
    #[command(hide = true)]
    Observe(observe::Args),
    /// Serve `job` on another of its nodes
    #[command(hide = true, name = crate::job::agent::COMMAND)]
    Agent(job::AgentArgs),
}

pub fn main(libraries: Libraries) -> ExitCode {
    library::carry(libraries);
    let outcome = match Cli::parse().command {
        Command::Demo(args) => demo::run(args),
        Command::Run(args) => run::run(args),
        Command::Job(options) => job::run(options),
        Command::Agent(args) => job::serve(args),
        Command::Env(args) => env::run(args),
        Command::Collect(args) => collect::run(args),
        Command::Import(args) => import::run(args),
        Command::Report(args) => report::run(args),
        Command::Summarize(args) => summarize::run(args),
        Command::Export(args) => export::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Interval(args) => interval::run(args),
        Command::Image(args) => image::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Status(args) => status::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
        Command::Observe(args) => observe::run(args),
    };
    outcome.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        tell(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// The reader, such as `head`, has all that it wants.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|io| io.kind() == io::ErrorKind::BrokenPipe)
}
