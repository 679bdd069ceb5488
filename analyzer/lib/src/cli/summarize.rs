//! `ckptrace summarize`.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::answer::Globs;
use super::output;
use crate::model::{self, MAX_SHARDS, Options, Shard};
use crate::read::Inputs;
use crate::{private, text, timespan};

/// The variables in which each launcher gives a task its number and the count of tasks.
const LAUNCHER_VARIABLES: [(&str, &str); 3] = [
    ("PMI_RANK", "PMI_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mpiexec -n 16 ckptrace summarize trace -o shards\n  ckptrace report shards")]
pub struct Args {
    /// Trace directories
    #[arg(required = true, value_name = "DIR")]
    traces: Vec<PathBuf>,
    /// The directory that gathers the summaries of all shards
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Take shard I of N, counting from 0 [default: this task's place under mpiexec or srun, else 0/1]
    #[arg(long, value_name = "I/N", value_parser = parse_place)]
    shard: Option<(u32, u32)>,
    /// Take all that this node has, for traces on node-local disks; start one task on each node
    #[arg(long)]
    by_host: bool,
    /// The idle time that ends a burst of an ordinary file
    #[arg(long, value_name = "TIME", default_value = "1s", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    gap: f64,
    #[command(flatten)]
    globs: Globs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let host = args.by_host.then(nix::unistd::gethostname).transpose()?;
    let place = args.shard.or_else(place_under_launcher);
    let shard = Shard { place, host: host.map(|host| text::from_bytes(host.as_bytes())) };
    let inputs = Inputs::find(&args.traces)?;
    ensure!(inputs.shards.is_empty(), "these are summaries already; give them to `ckptrace report`");
    // A node on which the job did not run has an empty share.
    if let Some(empty) = inputs.empty.first().filter(|_| !args.by_host) {
        bail!("{} holds no trace: it has no .trace file", text::path(empty));
    }
    private::create_dir_all(&args.output).with_context(|| format!("cannot create {}", text::path(&args.output)))?;
    let options = Options { gap_s: args.gap, ..args.globs.options()? };
    output::emit(Some(&args.output.join(shard.file_name())), |out| {
        model::summarize(shard.clone(), &inputs, &options, out)
    })?;
    Ok(ExitCode::SUCCESS)
}

fn place_under_launcher() -> Option<(u32, u32)> {
    let variable = |name| std::env::var(name).ok();
    let place = |(number, count)| parse_place(&format!("{}/{}", variable(number)?, variable(count)?)).ok();
    LAUNCHER_VARIABLES.into_iter().find_map(place)
}

fn parse_place(typed: &str) -> Result<(u32, u32), String> {
    let number = |digits: &str| digits.trim().parse().ok();
    match typed.split_once('/').and_then(|(first, second)| number(first).zip(number(second))) {
        Some((_, count)) if count > MAX_SHARDS => Err(format!("there can be at most {MAX_SHARDS} shards")),
        Some((number, count)) if number < count => Ok((number, count)),
        _ => Err("expected a number and a larger count, as in 0/4 up to 3/4".into()),
    }
}
