//! Efficiency over the checkpoint interval. A trace cannot tell the MTBF, so the page asks, and a file has several.

use serde::Serialize;

use super::figure::{Axis, BAD, Figure, INK, Kind, READ, Series, Shape, WRITE};
use crate::advice::{Change, Costs, Lines};
use crate::model::Report;
use crate::text;

const HOUR: f64 = 3600.0;
const MTBFS: [(&str, f64, &str); 4] = [
    ("hour", HOUR, BAD),
    ("6 hours", 6.0 * HOUR, READ),
    ("day", 24.0 * HOUR, "#2a9d8f"),
    ("week", 168.0 * HOUR, WRITE),
];
const STEPS: u32 = 160;
/// The curves reach this factor beyond the best intervals.
const MARGIN: f64 = 12.0;

/// What the page works out an interval from.
#[derive(Serialize)]
pub struct Efficiency {
    cost: f64,
    restart: f64,
    /// The job's own interval.
    present: Option<f64>,
    /// A forked checkpoint must be written before the next one starts.
    shortest: f64,
    /// The lines to type, cut where the value of `-i` goes. None for a program that takes its own checkpoints.
    command: Option<Vec<String>>,
    /// What the estimate rests on.
    #[serde(skip)]
    pub basis: Vec<String>,
    #[serde(skip)]
    costs: Costs,
}

impl Efficiency {
    /// In a job with both kinds of checkpoint, of the application's.
    pub fn of(report: &Report) -> Option<Self> {
        let parts = report.by_source();
        let (costs, lines) = parts.iter().rev().find_map(|part| Some((Costs::of(part)?, Lines::of(part))))?;
        let change = Change { interval_s: Some(u32::MAX), ..Change::default() };
        // A line would only pin the interval of a job that chooses its own.
        let own_pace = lines.own_pace_note();
        let lines = [lines.resume(change), lines.launch(change)].into_iter().flatten().filter(|_| own_pace.is_none());
        let lines = lines.map(|line| line.to_string());
        let lines = lines.reduce(|first, second| format!("{first}\n{second}"));
        let (name, cost) = (costs.basis.name(), text::seconds(costs.checkpoint.mean_s));
        let restart =
            if costs.restart.is_some() { "The restart time is the trace's." } else { "No restart was measured." };
        Some(Self {
            cost: costs.checkpoint.mean_s,
            restart: costs.model(HOUR).restart_s,
            present: costs.interval.map(|interval| interval.median_s),
            shortest: costs.forked_write_s.unwrap_or(0.0).ceil(),
            command: lines.map(|lines| lines.split(&u32::MAX.to_string()).map(String::from).collect()),
            basis: [
                vec![format!("Estimated by Daly's model from a mean {name} of {cost}. {restart}")],
                costs.caveats(),
                Vec::from_iter(own_pace),
            ]
            .concat(),
            costs,
        })
    }

    pub fn figure(&self) -> Option<Figure> {
        let models = MTBFS.map(|(mtbf, mtbf_s, color)| (mtbf, self.costs.model(mtbf_s), color));
        let marked = || models.iter().map(|(_, model, _)| model.exact()).chain(self.present);
        let (shortest, longest) = (marked().reduce(f64::min)? / MARGIN, marked().reduce(f64::max)? * MARGIN);
        let intervals =
            || (0..=STEPS).map(|step| shortest * (longest / shortest).powf(f64::from(step) / f64::from(STEPS)));
        let curves = models.iter().flat_map(|(mtbf, model, color)| {
            let point = |interval_s: f64| [interval_s, 0.0, model.efficiency(interval_s) * 100.0, 0.0];
            let curve = Series::new(&format!("a failure every {mtbf}"), color, Shape::Line, intervals().map(point));
            [curve, Series::new("", color, Shape::Points, [point(model.exact())])]
        });
        let present = Series::new(
            "this job",
            INK,
            Shape::Line,
            self.present.into_iter().flat_map(|x| [[x, 0.0, 0.0, 0.0], [x, 0.0, 100.0, 0.0]]),
        );
        let lowest = (100.0 - 300.0 * (1.0 - models[0].1.best_efficiency())).max(0.0);
        let x = Axis { log: true, ..Axis::new("compute time between checkpoints", Kind::Time, [shortest, longest]) };
        let y = Axis::new("useful work", Kind::Percent, [lowest, 100.0]);
        Figure::new("efficiency", "Estimated efficiency by interval", x, y, curves.chain([present]))
    }
}
