//! `ckptrace compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::answer::{self, Format};
use crate::advice::{self, Comparison, CostBasis, RunFigures, Spread};
use crate::model::Report;
use crate::render::answer::{ending, paragraph};
use crate::{text, timespan};

#[derive(clap::Args)]
pub struct Args {
    /// Two or more traces, one for each run
    #[arg(value_name = "DIR", required = true, num_args = 2..)]
    traces: Vec<PathBuf>,
    /// Mean time between failures, such as 24h: judge by efficiency, which counts restarts too
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = timespan::parse_positive)]
    mtbf: Option<f64>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let named = |trace: &PathBuf| {
        let Report { checkpoints, restarts, .. } = answer::analyze(&[trace])?;
        let name = text::from_path(trace);
        Ok((name, Report { checkpoints, restarts, ..Report::default() }))
    };
    let comparison = advice::compare(&args.traces.iter().map(named).collect::<Result<Vec<_>>>()?, args.mtbf)?;
    args.format.print(&comparison, || show(&comparison))
}

fn show(comparison: &Comparison) -> String {
    let mut shown = format!("{}\n{}\n", paragraph(&comparison.reason), figures(comparison));
    if let Some(speed) = comparison.gzip_pays_below {
        let mut words =
            format!("gzip pays on storage slower than an estimated {}, for the whole job.", text::rate(speed));
        for run in comparison.runs.iter().filter(|run| !run.compressed) {
            words.extend(run.bandwidth.map(|speed| format!(" {} wrote at {}.", run.name, text::rate(speed))));
        }
        shown += &paragraph(&words);
        shown.push('\n');
    }
    shown + &ending(&comparison.notes, &comparison.command)
}

fn figures(comparison: &Comparison) -> String {
    let runs = &comparison.runs;
    let row = |name: &str, cell: &dyn Fn(&RunFigures) -> String| -> Vec<String> {
        [name.into()].into_iter().chain(runs.iter().map(cell)).collect()
    };
    let yes_no = |yes: bool| if yes { "yes" } else { "no" }.to_owned();
    let spread = |spread: Spread| {
        let deviation = spread.deviation_s.map(|deviation| format!(" ± {}", text::seconds(deviation)));
        text::seconds(spread.mean_s) + &deviation.unwrap_or_default()
    };
    let cost = if runs[0].costs.basis == CostBasis::Pause { "pause" } else { "write time (for the pause)" };
    let mut rows = vec![
        row("ranks", &|run| text::count(run.ranks)),
        row("complete checkpoints", &|run| text::count(run.costs.checkpoint.count)),
        row("gzip", &|run| yes_no(run.compressed)),
        row("synced", &|run| yes_no(run.costs.synced)),
        row("logical size", &|run| text::bytes(run.logical_bytes)),
        row("stored size", &|run| text::known(run.stored_bytes, text::bytes)),
        row(cost, &|run| spread(run.costs.checkpoint)),
        row("restart", &|run| text::known(run.costs.restart, spread)),
    ];
    if comparison.mtbf_s.is_some() {
        rows.push(row("best interval (estimated)", &|run| text::known(run.best_interval_s, text::seconds)));
        rows.push(row("efficiency (estimated)", &|run| text::known(run.efficiency, text::efficiency)));
    }
    let headings = row("", &|run| format!(">{}", text::printable(&run.name)));
    text::table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}
