//! How often to checkpoint, and how much it matters.

use serde::Serialize;

use super::costs::GzipLoss;
use super::{Change, Costs, FailureModel, Line, Lines, WallTime};
use crate::model::Report;
use crate::text;

/// Every figure but the inputs is the model's estimate.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct IntervalAdvice {
    #[serde(flatten)]
    pub model: FailureModel,
    /// What the trace showed, if the cost came from one.
    pub measured: Option<Costs>,
    pub young_s: f64,
    pub daly_simple_s: f64,
    pub daly_s: f64,
    pub exact_s: f64,
    /// At `exact_s`, as is `wall_time`.
    pub efficiency: f64,
    pub wall_time: Option<WallTime>,
    pub current: Option<CurrentInterval>,
    pub wrong_mtbf: Vec<WrongMtbf>,
    pub notes: Vec<String>,
    /// The value for `-i` of `dmtcp_launch` or `mana_launch`.
    pub launch_interval_s: u32,
    /// `exact_s` as a multiple of the present interval.
    pub period_factor: Option<f64>,
    /// Launches a job. Empty where the application takes its own checkpoints.
    pub command: String,
    /// Gives the interval to the job that was traced, if it has stopped and can be restarted.
    pub resume_command: Option<String>,
    /// Where gzip costs more time than it saves: a launch without it, with the interval that would then suit.
    pub no_gzip_command: Option<String>,
    /// Those commands, to show.
    #[serde(skip)]
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CurrentInterval {
    pub interval_s: f64,
    pub efficiency: f64,
    /// Wall time beyond that of the best interval.
    pub lost_s: Option<f64>,
}

/// What keeping to `exact_s` gives if the true MTBF is another.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WrongMtbf {
    pub mtbf_s: f64,
    pub efficiency: f64,
    pub best_interval_s: f64,
    pub best_efficiency: f64,
}

/// `current_s` is the job's present interval; without it, the one in the `traced` report is judged.
pub fn interval(model: FailureModel, traced: Option<&Report>, solve_s: f64, current_s: Option<f64>) -> IntervalAdvice {
    let measured = traced.and_then(Costs::of);
    let exact_s = model.exact();
    let wall_time = model.wall_time(exact_s, solve_s);
    let current_s = current_s.or_else(|| Some(measured.as_ref()?.interval?.median_s));
    let current = current_s.map(|interval_s| CurrentInterval {
        interval_s,
        efficiency: model.efficiency(interval_s),
        lost_s: model
            .wall_time(interval_s, solve_s)
            .zip(wall_time)
            .map(|(now, best)| (now.total_s - best.total_s).max(0.0)),
    });
    let wrong_mtbf = [0.25, 0.5, 2.0, 4.0].map(|factor| {
        let truth = FailureModel { mtbf_s: model.mtbf_s * factor, ..model };
        WrongMtbf {
            mtbf_s: truth.mtbf_s,
            efficiency: truth.efficiency(exact_s),
            best_interval_s: truth.exact(),
            best_efficiency: truth.best_efficiency(),
        }
    });
    let launch_interval_s = measured.as_ref().map_or(model.whole_seconds(), |costs| costs.launch_interval(&model));
    let lines = traced.map(Lines::of).unwrap_or_default();
    let change = Change { interval_s: Some(launch_interval_s), mtbf_s: Some(model.mtbf_s), ..Change::default() };
    let (resume, launch) = (lines.resume(change), lines.launch(change));
    let no_gzip = traced.and_then(|report| without_gzip(report, model));
    let mut notes = notes(&model, measured.as_ref(), solve_s);
    notes.extend(lines.own_pace_note().map(|note| note + " So its lines name the MTBF, and fix no interval."));
    if lines.is_running() && traced.is_some_and(|report| report.job.is_some()) {
        notes.push(
            "The job is running, and keeps its setting. Stop `ckptrace job` with SIGTERM, which saves all its work, \
             and ask again for the line that resumes it."
                .into(),
        );
    } else if lines.is_running() {
        notes.push(
            "The job is running, and keeps its interval; DMTCP 3.2 and 4.2 ignore `dmtcp_command -i`. Ask again once \
             it has stopped, for a line that resumes it with the new one."
                .into(),
        );
    }
    let command = |line: &Option<Line>| line.as_ref().map(|line| line.command.clone());
    IntervalAdvice {
        model,
        young_s: model.young(),
        daly_simple_s: model.daly_simple(),
        daly_s: model.daly(),
        exact_s,
        efficiency: model.best_efficiency(),
        wall_time,
        current,
        wrong_mtbf: wrong_mtbf.into(),
        notes,
        measured,
        launch_interval_s,
        period_factor: current_s.map(|current_s| exact_s / current_s),
        command: command(&launch).unwrap_or_default(),
        resume_command: command(&resume),
        no_gzip_command: command(&no_gzip),
        lines: [resume, launch, no_gzip].into_iter().flatten().collect(),
    }
}

/// Follows `report`'s advice on gzip too. Cheaper checkpoints suit a shorter interval.
fn without_gzip(report: &Report, model: FailureModel) -> Option<Line> {
    let loss = GzipLoss::of(report)?;
    let cost_s = Some(model.cost_s - loss.lost_s / loss.checkpoints).filter(|&cost_s| cost_s > 0.0)?;
    let interval_s = Some(FailureModel { cost_s, ..model }.whole_seconds());
    let line = Lines::of(report).launch(Change {
        gzip: Some(false),
        interval_s,
        mtbf_s: Some(model.mtbf_s),
        ..Change::default()
    })?;
    let pause = text::seconds(cost_s);
    let purpose = format!("Or without gzip, for an estimated pause of {pause}, if there is room for larger images");
    Some(Line { purpose, ..line })
}

fn notes(model: &FailureModel, measured: Option<&Costs>, solve_s: f64) -> Vec<String> {
    let mut notes = measured.map(Costs::caveats).unwrap_or_default();
    if measured.is_some_and(|costs| costs.checkpoint.count == 1) {
        notes.push("One checkpoint shows no spread; trace three or more.".into());
    }
    if model.best_efficiency() < 0.5 {
        notes.push("Even at best, most of the time is lost. Make checkpoints cheaper, or use fewer nodes.".into());
    }
    if model.exact() < 1.0 && measured.is_none_or(|costs| costs.checkpointer.traits().has_images()) {
        notes.push("DMTCP counts whole seconds, so 1 s is the shortest interval that it can keep.".into());
    }
    if model.exact() > solve_s {
        notes.push(format!("A job of {} ends before its first checkpoint is due.", text::seconds(solve_s)));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::CostBasis;
    use crate::advice::examples::{MIB, checkpoint, history, restart};
    use crate::model::{Checkpoint, Restart, RestartStatus};

    fn advise(report: &Report) -> IntervalAdvice {
        interval(Costs::of(report).unwrap().model(3600.0), Some(report), 86400.0, None)
    }

    fn pausing(pause_s: f64) -> Checkpoint {
        Checkpoint { pause_s: Some(pause_s), since_previous_s: Some(30.0), ..checkpoint(&[(MIB, 1.0)]) }
    }

    #[test]
    fn the_cost_is_the_mean_pause_of_complete_checkpoints() {
        let mut report = history([pausing(2.0), pausing(4.0), Checkpoint { complete: false, ..pausing(90.0) }]);
        report.restarts = vec![restart(5.0), Restart { status: RestartStatus::Failed, ..restart(0.1) }];
        let advice = advise(&report);
        assert_eq!((advice.model.cost_s, advice.model.restart_s), (3.0, 5.0));
        assert!(advice.notes.iter().any(|note| note.contains("1 incomplete checkpoint")));
        let current = advice.current.unwrap();
        assert!(current.interval_s == 30.0 && current.efficiency < advice.efficiency && current.lost_s > Some(0.0));
    }

    #[test]
    fn says_what_stood_in_for_an_unknown_pause() {
        let advice = advise(&history([Checkpoint { pause_s: None, ..pausing(0.0) }]));
        assert_eq!((advice.model.cost_s, advice.measured.unwrap().basis), (1.0, CostBasis::Duration));
        assert!(advice.notes[0].contains("stands in for the pause"));
    }

    #[test]
    fn a_forked_checkpoint_gets_time_to_finish() {
        let advice =
            advise(&history([Checkpoint { forked: true, background: true, duration_s: Some(99.5), ..pausing(0.01) }]));
        assert!(advice.exact_s < 10.0);
        assert_eq!(advice.launch_interval_s, 100);
    }
}
