//! Runs side by side, and whether the figures say which is better.

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::costs::{complete, gzip_pays_below};
use super::{Change, CostBasis, Costs, FailureModel, Line, Lines};
use crate::model::{Checkpoint, CheckpointSource, Report, Role};
use crate::text;

/// Costs closer than this share are alike, however steady they are.
const ALIKE: f64 = 0.05;
/// With fewer, a difference that cannot be proven says more about the sample than about the runs.
const ENOUGH_CHECKPOINTS: u64 = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub mtbf_s: Option<f64>,
    pub runs: Vec<RunFigures>,
    pub verdict: Verdict,
    /// The run with the best figures, whether or not they prove anything.
    pub leader: String,
    pub winner: Option<String>,
    pub reason: String,
    /// Estimated bytes a second, for the whole job, from the first run with gzip.
    pub gzip_pays_below: Option<f64>,
    pub notes: Vec<String>,
    pub command: String,
    /// The same, to show.
    #[serde(skip)]
    pub line: Option<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Winner,
    TooClose,
    TooFewCheckpoints,
}

/// Sizes are the means of the complete checkpoints.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunFigures {
    pub name: String,
    pub source: CheckpointSource,
    pub ranks: u64,
    pub compressed: bool,
    pub forked: bool,
    pub folder: Option<String>,
    pub logical_bytes: u64,
    pub stored_bytes: Option<u64>,
    /// Stored bytes a second while the images were written.
    pub bandwidth: Option<f64>,
    #[serde(flatten)]
    pub costs: Costs,
    /// This and what follows are estimates; the first two need an MTBF.
    pub best_interval_s: Option<f64>,
    pub efficiency: Option<f64>,
    pub gzip_pays_below: Option<f64>,
}

fn ranks(report: &Report, checkpoint: &Checkpoint) -> u64 {
    match checkpoint.source.traits().has_images() {
        true => checkpoint.images.iter().filter(|image| image.role == Role::Rank).count() as u64,
        false => report.ranks.len() as u64,
    }
}

impl RunFigures {
    fn of(name: &str, report: &Report, basis: CostBasis) -> Result<Self> {
        let unknown = || format!("cannot compare {name}: {}", Costs::why_unknown(report));
        let (costs, last) = Costs::by(report, basis).zip(complete(report).next_back()).with_context(unknown)?;
        let total = |bytes: fn(&Checkpoint) -> u64| complete(report).map(|c| bytes(c) as f64).sum::<f64>();
        let (count, stored) = (complete(report).count() as f64, total(|checkpoint| checkpoint.stored_bytes));
        let stored = complete(report).flat_map(|c| &c.images).all(|image| image.stored_measured).then_some(stored);
        let writing_s: Option<f64> = complete(report).map(|checkpoint| checkpoint.duration_s).sum();
        Ok(Self {
            name: name.into(),
            source: last.source,
            ranks: ranks(report, last),
            compressed: last.compressed,
            forked: last.forked,
            folder: last.folder().map(Into::into),
            logical_bytes: (total(|checkpoint| checkpoint.logical_bytes) / count) as u64,
            stored_bytes: stored.map(|bytes| (bytes / count) as u64),
            bandwidth: stored.zip(writing_s.filter(|&seconds| seconds > 0.0)).map(|(bytes, seconds)| bytes / seconds),
            costs,
            best_interval_s: None,
            efficiency: None,
            gzip_pays_below: gzip_pays_below(complete(report)),
        })
    }
}

/// Ranks runs by their efficiency if there is an MTBF, and else by their pause.
struct Judge {
    mtbf_s: Option<f64>,
    /// Only if every run has one; else a run would lose by having been measured.
    counts_restarts: bool,
}

impl Judge {
    fn model(&self, run: &RunFigures) -> FailureModel {
        let model = run.costs.model(self.mtbf_s.unwrap_or(f64::INFINITY));
        FailureModel { restart_s: if self.counts_restarts { model.restart_s } else { 0.0 }, ..model }
    }

    fn score(&self, model: FailureModel) -> f64 {
        if self.mtbf_s.is_some() { model.best_efficiency() } else { -model.cost_s }
    }

    /// Whether `leader` stays ahead when all that chance could explain is counted against it.
    fn beats(&self, leader: &RunFigures, other: &RunFigures) -> Option<bool> {
        let (ours, theirs) = (self.model(leader), self.model(other));
        let margin = leader.costs.checkpoint.margin(&other.costs.checkpoint)?;
        let restart_margin = leader.costs.restart.zip(other.costs.restart).and_then(|(a, b)| a.margin(&b));
        // A shorter restart counts only as far as it is proven.
        let proven_s = restart_margin.map_or(f64::INFINITY, |margin| ours.restart_s + margin);
        let restart_s = proven_s.min(theirs.restart_s).max(ours.restart_s);
        let cost_s = ours.cost_s + margin.max(ALIKE * ours.cost_s);
        Some(self.score(FailureModel { cost_s, restart_s, ..ours }) > self.score(theirs))
    }
}

/// Compares the named reports, of which there must be two or more.
pub fn compare(reports: &[(String, Report)], mtbf_s: Option<f64>) -> Result<Comparison> {
    ensure!(reports.len() >= 2, "a comparison needs two traces");
    let all_paused = reports.iter().all(|(_, report)| Costs::by(report, CostBasis::Pause).is_some());
    let basis = if all_paused { CostBasis::Pause } else { CostBasis::Duration };
    let mut runs =
        reports.iter().map(|(name, report)| RunFigures::of(name, report, basis)).collect::<Result<Vec<_>>>()?;
    let judge = Judge { mtbf_s, counts_restarts: runs.iter().all(|run| run.costs.restart.is_some()) };
    for run in &mut runs {
        let model = mtbf_s.map(|_| judge.model(run));
        (run.best_interval_s, run.efficiency) = model.map(|model| (model.exact(), model.best_efficiency())).unzip();
    }

    let mut ranked: Vec<&RunFigures> = runs.iter().collect();
    ranked.sort_by(|a, b| judge.score(judge.model(b)).total_cmp(&judge.score(judge.model(a))));
    let leader = ranked[0];
    let has_enough = |run: &RunFigures| run.costs.checkpoint.count >= ENOUGH_CHECKPOINTS;
    let (rival, verdict) = match ranked[1..].iter().find(|other| judge.beats(leader, other) != Some(true)) {
        None => (ranked[1], Verdict::Winner),
        Some(&rival) if has_enough(leader) && has_enough(rival) => (rival, Verdict::TooClose),
        Some(&rival) => (rival, Verdict::TooFewCheckpoints),
    };
    let line = next_line(verdict, [leader, rival], &judge, reports);
    Ok(Comparison {
        mtbf_s,
        verdict,
        leader: leader.name.clone(),
        winner: (verdict == Verdict::Winner).then(|| leader.name.clone()),
        reason: reason(verdict, leader, rival),
        gzip_pays_below: runs.iter().find_map(|run| run.gzip_pays_below),
        notes: notes(&runs, &judge),
        command: line.as_ref().map(|line| line.command.clone()).unwrap_or_default(),
        line,
        runs,
    })
}

fn reason(verdict: Verdict, leader: &RunFigures, rival: &RunFigures) -> String {
    let (first, second) = (&leader.name, &rival.name);
    let cost = |run: &RunFigures| text::seconds(run.costs.checkpoint.mean_s);
    let mut figures = format!("a {} of {} against {}", leader.costs.basis.name(), cost(leader), cost(rival));
    if let Some((ours, theirs)) = leader.efficiency.zip(rival.efficiency) {
        let (ours, theirs) = (text::efficiency(ours), text::efficiency(theirs));
        figures += &format!(", and an estimated efficiency of {ours} against {theirs}");
    }
    match verdict {
        Verdict::Winner => format!("{first} wins over {second}, with {figures}."),
        Verdict::TooClose => format!(
            "No winner: {first} leads {second}, with {figures}, but that is too close for the spread of their \
             checkpoints. More checkpoints may settle it."
        ),
        Verdict::TooFewCheckpoints => format!(
            "Too few checkpoints to tell. {first} leads {second}, with {figures}, but chance could explain that. \
             Trace {ENOUGH_CHECKPOINTS} or more in each run."
        ),
    }
}

fn notes(runs: &[RunFigures], judge: &Judge) -> Vec<String> {
    let mut notes = Vec::new();
    for run in runs {
        notes.extend(run.costs.caveats().into_iter().map(|caveat| format!("{}: {caveat}", run.name)));
    }
    if judge.mtbf_s.is_some() && !judge.counts_restarts {
        notes.push("Not every run has a measured restart, so the efficiencies count none.".into());
    }
    if runs.iter().any(|run| run.ranks != runs[0].ranks) {
        notes
            .push("The runs differ in their ranks. This compares their checkpoints, not how fast they compute.".into());
    }
    notes
}

/// The winner's settings, or a way to get more checkpoints.
fn next_line(
    verdict: Verdict,
    [leader, rival]: [&RunFigures; 2],
    judge: &Judge,
    reports: &[(String, Report)],
) -> Option<Line> {
    let launch = |run: &RunFigures, interval_s| {
        let lines = Lines::of(&reports.iter().find(|(name, _)| *name == run.name)?.1);
        // The run's own command has its folder already.
        let folder = run.folder.as_deref().filter(|_| leader.folder != rival.folder && !lines.knows_launch());
        let mtbf_s = judge.mtbf_s.filter(|_| verdict == Verdict::Winner);
        let line =
            lines.launch(Change { gzip: Some(run.compressed), folder, interval_s, mtbf_s, ..Change::default() })?;
        Some((line, lines.knows_launch()))
    };
    if verdict == Verdict::Winner {
        return Some(launch(leader, judge.mtbf_s.map(|_| leader.costs.launch_interval(&judge.model(leader))))?.0);
    }
    let fewest = if rival.costs.checkpoint.count < leader.costs.checkpoint.count { rival } else { leader };
    Some(match launch(fewest, Some((fewest.costs.checkpoint.mean_s * 10.0).ceil().max(10.0) as u32))? {
        (line, true) => line,
        (line, false) => {
            Line { command: format!("ckptrace run -o {} -- {}", text::shell_word(&fewest.name), line.command), ..line }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::advice::examples::{MIB, checkpoint, gzip_checkpoint, history, restart};

    fn plain(pauses: &[f64]) -> Report {
        history(pauses.iter().map(|&pause| checkpoint(&[(400 * MIB, pause)])))
    }

    fn judged(a: Report, b: Report, mtbf_s: Option<f64>) -> Comparison {
        compare(&[("a".into(), a), ("b".into(), b)], mtbf_s).unwrap()
    }

    #[test]
    fn plain_wins_on_fast_storage_and_gzip_on_slow() {
        let gzip = |writing_s| history([5.9, 6.0, 6.1].map(|compressing_s| gzip_checkpoint(compressing_s, writing_s)));
        let fast = judged(gzip(0.25), plain(&[1.0, 1.1, 0.9]), None);
        assert_eq!((fast.winner.as_deref(), &*fast.command), (Some("b"), "dmtcp_launch --no-gzip YOUR_COMMAND"));
        // 300 MiB saved in 6 s.
        assert!((fast.gzip_pays_below.unwrap() / (50 * MIB) as f64 - 1.0).abs() < 1e-9);
        assert_eq!(judged(gzip(10.0), plain(&[40.0, 41.0, 39.0]), Some(86400.0)).winner.as_deref(), Some("a"));
        // At that very speed the two take the same time.
        assert_eq!(judged(gzip(2.0), plain(&[7.9, 8.0, 8.1]), None).verdict, Verdict::TooClose);
    }

    #[test]
    fn names_no_winner_that_chance_could_explain() {
        assert_eq!(judged(plain(&[1.0, 3.0, 2.0]), plain(&[2.0, 4.0, 3.0]), None).verdict, Verdict::TooClose);
        assert_eq!(judged(plain(&[1.0; 3]), plain(&[1.01; 3]), None).verdict, Verdict::TooClose);
        assert_eq!(judged(plain(&[1.0, 1.1]), plain(&[4.0, 6.0]), None).verdict, Verdict::TooFewCheckpoints);
        let once = judged(plain(&[9.0]), plain(&[1.0, 1.0]), None);
        assert_eq!((once.verdict, &*once.leader, once.winner), (Verdict::TooFewCheckpoints, "b", None));
        assert!(once.command.starts_with("ckptrace run -o a -- "));
    }

    #[test]
    fn a_restart_counts_when_every_run_has_one() {
        let with_restarts =
            |report, seconds: &[f64]| Report { restarts: seconds.iter().copied().map(restart).collect(), ..report };
        let slow_to_restart = || with_restarts(plain(&[1.0, 1.0]), &[600.0, 601.0]);
        let winner = |other| judged(slow_to_restart(), other, Some(3600.0)).winner;
        assert_eq!(winner(plain(&[2.0, 2.0])).as_deref(), Some("a"));
        assert_eq!(winner(with_restarts(plain(&[2.0, 2.0]), &[1.0, 2.0])).as_deref(), Some("b"));
        assert_eq!(winner(with_restarts(plain(&[2.0, 2.0]), &[1.0])), None);
    }

    #[test]
    fn never_sets_a_pause_against_a_write_time() {
        let (mut paused, mut imported) = (plain(&[1.0, 1.0]), plain(&[2.0, 2.0]));
        paused.checkpoints.iter_mut().for_each(|checkpoint| checkpoint.pause_s = Some(3.0));
        imported.checkpoints.iter_mut().for_each(|checkpoint| checkpoint.pause_s = None);
        assert_eq!(judged(paused, imported, None).winner.as_deref(), Some("a"));
    }
}
