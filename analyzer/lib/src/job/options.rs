//! What a user can tell `job`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::capture::environment::{size, variable};
use crate::model::DEFAULT_JOB_DIR;
use crate::{dmtcp, timespan};

#[derive(clap::Args)]
pub struct Options {
    /// The folder for the checkpoints and the trace [default: ckptrace-job, or ckptrace-job-N for a task of an array]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Mean time between failures; the interval follows from it and the measured pause [default: 24h]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    mtbf: Option<f64>,
    /// A fixed interval between checkpoints, such as 30min
    #[arg(long, value_name = "TIME", conflicts_with = "mtbf", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    every: Option<f64>,
    /// Write plain images: a shorter pause for more space. A job stays as it was launched
    #[arg(long)]
    pub no_gzip: bool,
    /// Leave out the speed-ups, and none of the safety
    #[arg(long)]
    pub stock: bool,
    /// The job's nodes [default: the scheduler's, else those that the command names]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    pub nodes: Vec<String>,
    /// The most that is copied of the job's files for each checkpoint, to undo their changes after a crash
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = size)]
    pub max_copies: u64,
    /// A checkpoint or a restart in which nothing moves for this long counts as hung
    #[arg(long, value_name = "TIME", default_value = "5min", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    patience: f64,
    /// Go on although the set-up cannot restart, a file cannot be brought back, or DMTCP has ended a child process
    #[arg(long)]
    pub force: bool,
    /// Go on from the last checkpoint of a program that ended with a failure
    #[arg(long)]
    pub retry: bool,
    /// Trust each checkpoint without reading it
    #[arg(long)]
    no_verify: bool,
    /// Under Slurm, never requeue the job
    #[arg(long)]
    pub no_requeue: bool,
    /// The program's own command, such as `python sim.py` or `mpiexec -n 4 ./app`
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

impl Options {
    pub fn dir(&self) -> PathBuf {
        let task = ["SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX", "SGE_TASK_ID"];
        let task = task.into_iter().find_map(|name| variable(name)?.to_str()?.parse::<u64>().ok());
        let default = || task.map_or(DEFAULT_JOB_DIR.into(), |task| format!("{DEFAULT_JOB_DIR}-{task}").into());
        self.dir.clone().unwrap_or_else(default)
    }

    /// The fixed interval and the time between failures. `None` leaves those of the earlier runs.
    pub fn pace(&self) -> Result<Option<(Option<f64>, Option<f64>)>> {
        if self.every.or(self.mtbf).is_some() {
            return Ok(Some((self.every, self.mtbf)));
        }
        let Some(typed) = variable(dmtcp::INTERVAL_VARIABLE) else { return Ok(None) };
        let typed = typed.to_string_lossy();
        // DMTCP's own variable is in seconds.
        let seconds = typed.trim().parse::<u32>().map(f64::from).or_else(|_| timespan::parse(&typed));
        let seconds = seconds.map_err(|cause| anyhow!("{} is no time: {cause}", dmtcp::INTERVAL_VARIABLE))?;
        Ok(Some((Some(seconds).filter(|&seconds| seconds > 0.0), None)))
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.patience.min(u32::MAX.into()))
    }

    pub fn verifies(&self) -> bool {
        !self.no_verify
    }
}
