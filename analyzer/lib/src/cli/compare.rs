//! `ckptrace compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::answer::{self, Choice, Format};
use crate::advice::{self, Changes, Costs, Gate, Scaling, lookalikes};
use crate::messages::warn;
use crate::model::{self, Report};
use crate::render::{self, Compared};
use crate::{text, timespan};

#[derive(clap::Args)]
pub struct Args {
    /// Two or more traces, one for each run
    #[arg(value_name = "DIR", required = true, num_args = 2..)]
    traces: Vec<PathBuf>,
    /// Mean time between failures, such as 24h: judge by efficiency, which counts restarts too
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    mtbf: Option<f64>,
    /// Fail if a later run has more than RATIO times the first one's METRIC, as in writes=2; may be repeated
    ///
    /// The metrics are reads, writes, bytes_read, bytes_written, opens, files, metadata_calls, io_time, metadata_time,
    /// pause and stored_bytes.
    #[arg(long, value_name = "METRIC=RATIO")]
    fail_on: Vec<Gate>,
    /// Estimate the size and the pause of a checkpoint at this many ranks, from traces at other rank counts
    #[arg(long, value_name = "N", allow_hyphen_values = true, value_parser = clap::value_parser!(u32).range(1..))]
    ranks: Option<u32>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let reports = analyze(&args)?;
    let lacking = reports.iter().find(|(_, report)| Costs::of(report).is_none());
    if let Some((name, report)) = lacking {
        let why =
            format!("cannot compare the checkpoints of {}: {}", text::printable(name), answer::why_no_cost(report));
        if args.mtbf.is_some() || args.ranks.is_some() {
            bail!(why);
        } else if reports.iter().any(|(_, report)| !report.checkpoints.is_empty()) {
            warn(why);
        }
    }
    let checkpoints = lacking.is_none().then(|| advice::compare(&reports, args.mtbf)).transpose()?;
    let estimate = checkpoints
        .as_ref()
        .zip(args.ranks)
        .map(|(judged, ranks)| Scaling::of(&judged.runs, ranks.into()))
        .transpose()?;
    let changes = Changes::of(&reports);
    let gates = args.fail_on.iter().map(|gate| gate.judge(&changes.io)).collect::<Result<Vec<_>>>()?.concat();
    let compared = Compared { ok: gates.iter().all(|gate| gate.ok), checkpoints, changes, estimate, gates };
    answer::judged(compared.ok, args.format.print(&compared, || render::comparison(&compared)))
}

/// A glob need match in only one of the runs.
fn analyze(args: &Args) -> Result<Vec<(String, Report)>> {
    let (options, mut reports) = (args.choice.globs.options()?, Vec::new());
    for trace in &args.traces {
        let report = args.choice.narrow(answer::warned(model::analyze(&[trace], &options)?, trace));
        reports.push((text::from_path(trace), report));
    }
    let ((_, first), others) = reports.split_first_mut().expect("there are two");
    first.unmatched_globs.retain(|glob| others.iter().all(|(_, other)| other.unmatched_globs.contains(glob)));
    answer::check_globs(first)?;
    lookalikes::unmatched(first).iter().for_each(warn);
    Ok(reports)
}
