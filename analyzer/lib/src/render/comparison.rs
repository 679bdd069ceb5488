//! Runs side by side, as text.

use serde::Serialize;

use super::answer::{ending, paragraph};
use crate::advice::{
    Changes, Comparison, CostBasis, Fit, GateResult, GroupChange, Metric, RunFigures, RunMetrics, Scaling, Spread,
};
use crate::text;

const GROUPS_SHOWN: usize = 8;

/// All that `compare` answers.
#[derive(Serialize)]
pub struct Compared {
    /// Only if every run has checkpoints.
    #[serde(flatten)]
    pub checkpoints: Option<Comparison>,
    #[serde(flatten)]
    pub changes: Changes,
    pub estimate: Option<Scaling>,
    pub gates: Vec<GateResult>,
    /// No gate failed.
    pub ok: bool,
}

pub fn comparison(compared: &Compared) -> String {
    let Compared { checkpoints: judged, changes, estimate, gates, .. } = compared;
    let parts = [
        estimate.as_ref().map(scaling),
        judged.as_ref().map(checkpoints),
        Some(totals(changes) + &gaps(changes) + "\n" + &groups(changes)),
        judged.as_ref().filter(|_| estimate.is_none()).map(|judged| ending(&judged.notes, judged.line.as_slice())),
        Some(gates.iter().map(gate).collect()),
    ];
    let parts = parts.into_iter().flatten().filter(|part| !part.is_empty());
    parts.map(|part| part.trim_end().to_owned() + "\n").collect::<Vec<_>>().join("\n")
}

fn change(first: f64, later: f64) -> String {
    match later / first {
        _ if first == later => String::new(),
        _ if first == 0.0 => "new".into(),
        0.0 => "gone".into(),
        ratio @ 0.5..2.0 => format!("{:+.1}%", (ratio - 1.0) * 100.0),
        ratio => format!("{}x", text::factor(ratio)),
    }
}

/// The value of each run, and after each but the first its change.
fn cells(metric: Metric, values: &[Option<f64>]) -> Vec<String> {
    let later = values[1..].iter().flat_map(|&value| {
        [
            text::known(value, |value| metric.show(value)),
            values[0].zip(value).map(|(first, later)| change(first, later)).unwrap_or_default(),
        ]
    });
    [text::known(values[0], |value| metric.show(value))].into_iter().chain(later).collect()
}

fn table(changes: &Changes, labels: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let names: Vec<_> = changes.io.iter().map(|run| format!(">{}", text::printable(&run.name))).collect();
    let later = names[1..].iter().flat_map(|name| [name, ">change"]);
    text::table(&labels.iter().copied().chain([&*names[0]]).chain(later).collect::<Vec<_>>(), rows)
}

fn totals(changes: &Changes) -> String {
    let all = <Metric as clap::ValueEnum>::value_variants().iter().filter(|metric| **metric < Metric::Pause);
    let rows = all.filter_map(|&metric| {
        let values: Vec<_> = changes.io.iter().map(|run| run.metrics.get(&metric).copied()).collect();
        values
            .iter()
            .flatten()
            .any(|&value| value > 0.0)
            .then(|| [vec![metric.name()], cells(metric, &values)].concat())
    });
    table(changes, &["I/O, less the system's"], rows)
}

fn gaps(changes: &Changes) -> String {
    let of_run = |run: &RunMetrics| {
        let (first, others) = run.gaps.split_first()?;
        let more = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
        Some(paragraph(&format!("The figures of {} may be too low: {}{more}.", run.name, first.description)))
    };
    changes.io.iter().filter_map(of_run).collect()
}

fn groups(changes: &Changes) -> String {
    if changes.groups.is_empty() {
        return "No group of files changed.\n".into();
    }
    let rows = |group: &GroupChange| {
        let row = |name: &str, metric: Metric| {
            let values: Vec<_> = group.runs.iter().map(|run| run.get(&metric).copied()).collect();
            [vec![name.into(), metric.name()], cells(metric, &values)].concat()
        };
        [row(&group.name, group.metric)]
            .into_iter()
            .chain((group.metric != Metric::IoTime).then(|| row("", Metric::IoTime)))
    };
    let shown = table(changes, &["Changed most", ""], changes.groups.iter().take(GROUPS_SHOWN).flat_map(rows));
    shown + if changes.groups.len() > GROUPS_SHOWN { "  and more (--format json)\n" } else { "" }
}

fn gate(result: &GateResult) -> String {
    let GateResult { metric, limit, run, .. } = result;
    let (value, first) = (metric.show(result.value), metric.show(result.first));
    let ratio = result.ratio.map_or("against".into(), |ratio| format!("{} times", text::factor(ratio)));
    let (at_least, partial) = match &result.uncounted[..] {
        [] => ("", String::new()),
        [cause, ..] => ("at least ", format!(" It cannot pass, since not all was counted: {cause}.")),
    };
    let verdict = if result.ok { "OK" } else { "FAILED" };
    paragraph(&format!(
        "{verdict}: {} of {run} is {at_least}{value}, {ratio} the first run's {first}; the limit is {limit}.{partial}",
        metric.name()
    ))
}

fn scaling(scaling: &Scaling) -> String {
    let bytes: fn(f64) -> String = |bytes| text::bytes(bytes as u64);
    let fits = [("stored size", scaling.stored_bytes, bytes), ("pause", scaling.pause_s, text::seconds)];
    let rows = fits.map(|(name, fit, show)| match fit {
        Some(Fit { estimate, fixed, per_rank, worst_miss }) => {
            let (minus, sign) = (if fixed < 0.0 { "-" } else { "" }, if per_rank < 0.0 { '-' } else { '+' });
            let line = format!("{minus}{} {sign} {} a rank", show(fixed.abs()), show(per_rank.abs()));
            vec![name.into(), show(estimate), line, text::known(worst_miss, text::percent)]
        }
        None => vec![name.into(), "-".into(), "no line fits".into(), "-".into()],
    });
    let table = text::table(&["", ">Estimate", "Fit", ">Worst miss"], rows);
    format!(
        "An estimate of a checkpoint at {}:\n{table}{}",
        text::counted(scaling.ranks, "rank"),
        ending(&scaling.notes, &[])
    )
}

fn checkpoints(comparison: &Comparison) -> String {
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
    shown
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
        row("source", &|run| run.source.traits().words.source.into()),
        row("ranks", &|run| text::count(run.ranks)),
        row("complete checkpoints", &|run| text::count(run.costs.checkpoint.count)),
        row("gzip", &|run| yes_no(run.compressed)),
        row("synced", &|run| match run.costs.synced_by_job && !run.costs.synced {
            true => "after the pause".into(),
            false => yes_no(run.costs.synced),
        }),
        row("logical size", &|run| text::bytes(run.logical_bytes)),
        row("stored size", &|run| text::known(run.stored_bytes, text::bytes)),
        row(cost, &|run| spread(run.costs.checkpoint)),
        row("of it in calls", &|run| text::known(run.costs.in_calls, spread)),
        row("restart", &|run| text::known(run.costs.restart, spread)),
    ];
    let is_telling = |row: &Vec<String>| match &*row[0] {
        "source" | "of it in calls" => runs.iter().any(|run| !run.source.traits().has_images()),
        "gzip" | "logical size" => runs.iter().any(|run| run.source.traits().has_images()),
        _ => true,
    };
    rows.retain(is_telling);
    if comparison.mtbf_s.is_some() {
        rows.push(row("best interval (estimated)", &|run| text::known(run.best_interval_s, text::seconds)));
        rows.push(row("efficiency (estimated)", &|run| text::known(run.efficiency, text::efficiency)));
    }
    let headings = row("", &|run| format!(">{}", text::printable(&run.name)));
    text::table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows)
}
