//! Efficiency over the checkpoint interval. A trace cannot tell the MTBF, so there is a curve for each of several.

use serde::Serialize;

use super::table::{Cell, Table};
use crate::advice::{Costs, Launch};
use crate::model::Report;
use crate::text;

const HOUR: f64 = 3600.0;
const MTBFS: [(&str, f64); 4] = [("hour", HOUR), ("6 hours", 6.0 * HOUR), ("day", 24.0 * HOUR), ("week", 168.0 * HOUR)];
const STEPS: u32 = 160;
/// The curves reach this factor beyond the best intervals.
const MARGIN: f64 = 12.0;

#[derive(Serialize)]
pub struct Efficiency {
    intervals: Vec<f64>,
    curves: Vec<Curve>,
    /// The job's own interval.
    present: Option<f64>,
    #[serde(skip)]
    pub table: Table,
    /// What the estimate rests on.
    #[serde(skip)]
    pub basis: Vec<String>,
    #[serde(skip)]
    pub command: String,
}

#[derive(Serialize)]
struct Curve {
    mtbf: &'static str,
    efficiencies: Vec<f64>,
    best_interval: f64,
    best_efficiency: f64,
}

impl Efficiency {
    pub fn of(report: &Report) -> Option<Self> {
        let costs = Costs::of(report)?;
        let models = MTBFS.map(|(mtbf, mtbf_s)| (mtbf, costs.model(mtbf_s)));
        let present = costs.interval.map(|interval| interval.median_s);
        let marked = || models.iter().map(|(_, model)| model.exact()).chain(present);
        let (shortest, longest) = (marked().reduce(f64::min)? / MARGIN, marked().reduce(f64::max)? * MARGIN);
        let interval = |step| shortest * (longest / shortest).powf(f64::from(step) / f64::from(STEPS));
        let intervals: Vec<_> = (0..=STEPS).map(interval).collect();

        let curves = models.map(|(mtbf, model)| Curve {
            mtbf,
            efficiencies: intervals.iter().map(|&interval_s| model.efficiency(interval_s)).collect(),
            best_interval: model.exact(),
            best_efficiency: model.best_efficiency(),
        });
        let rows = models.iter().map(|(mtbf, model)| {
            let launch = Launch { interval_s: Some(costs.launch_interval(model)), ..Launch::default() };
            [
                Cell::figure(Some(model.mtbf_s), |_| mtbf.to_string()),
                Cell::seconds(model.exact()),
                Cell::figure(Some(model.best_efficiency()), text::efficiency),
                Cell::figure(present.map(|interval_s| model.efficiency(interval_s)), text::efficiency),
                Cell::words(&launch.command(costs.checkpointer)),
            ]
        });
        let headings = [">a failure every", ">best interval", ">efficiency", ">at the present interval", "to type"];
        let traces: Vec<_> = report.sources.iter().map(|source| text::shell_word(source)).collect();
        Some(Self {
            intervals,
            curves: curves.into(),
            present,
            table: Table::new("intervals", headings, rows, MTBFS.len())?,
            basis: [vec![basis(&costs)], costs.caveats()].concat(),
            command: format!("ckptrace interval --trace {} --mtbf 24h", traces.join(" ")),
        })
    }
}

fn basis(costs: &Costs) -> String {
    let restart = match costs.restart {
        Some(restart) => format!("a restart of {}", text::seconds(restart.mean_s)),
        None => "no time for a restart, since none was measured".into(),
    };
    let (name, cost) = (costs.basis.name(), text::seconds(costs.checkpoint.mean_s));
    format!("Estimated by Daly's model from a mean {name} of {cost} and {restart}.")
}
