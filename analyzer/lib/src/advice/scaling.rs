//! Estimates a checkpoint at a number of ranks that was not traced.
//!
//! The problem's data is divided among the ranks, and each rank adds its own libraries and buffers. So the fit is a line.

use anyhow::{Result, ensure};
use serde::Serialize;

use super::RunFigures;

/// Past this multiple of the traced ranks, the line is a guess.
const TRUSTED_REACH: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scaling {
    pub ranks: u64,
    /// Always true.
    pub estimated: bool,
    /// Absent where the line falls to zero before `ranks`.
    pub stored_bytes: Option<Fit>,
    pub pause_s: Option<Fit>,
    pub notes: Vec<String>,
}

/// `fixed + per_rank × ranks`, by least squares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub estimate: f64,
    pub fixed: f64,
    pub per_rank: f64,
    /// The largest share by which it misses a traced run. Two rank counts fit any line, and leave it unknown.
    pub worst_miss: Option<f64>,
}

impl Fit {
    fn of(points: &[(f64, f64)], ranks: f64, is_tested: bool) -> Option<Self> {
        let mean =
            |of: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| of(x, y)).sum::<f64>() / points.len() as f64;
        let (mean_x, mean_y) = (mean(&|x, _| x), mean(&|_, y| y));
        let per_rank = mean(&|x, y| (x - mean_x) * (y - mean_y)) / mean(&|x, _| (x - mean_x).powi(2));
        let fixed = mean_y - per_rank * mean_x;
        let misses = points.iter().map(|&(x, y)| ((fixed + per_rank * x) / y - 1.0).abs());
        let fit = Self {
            estimate: fixed + per_rank * ranks,
            fixed,
            per_rank,
            worst_miss: misses.reduce(f64::max).filter(|_| is_tested),
        };
        (fit.estimate > 0.0).then_some(fit)
    }
}

impl Scaling {
    pub fn of(runs: &[RunFigures], ranks: u64) -> Result<Self> {
        let ranks_of = |run: &RunFigures| run.ranks.max(1);
        let mut counts: Vec<_> = runs.iter().map(ranks_of).collect();
        counts.sort_unstable();
        counts.dedup();
        ensure!(
            counts.len() > 1,
            "--ranks needs traces at two or more rank counts, and all of these have {}",
            counts[0]
        );
        let kind = |run: &RunFigures| (run.source, run.compressed, run.forked);
        ensure!(
            runs.iter().all(|run| kind(run) == kind(&runs[0])),
            "--ranks needs checkpoints of one kind, but these differ in their source, gzip or forking"
        );
        let fit = |value: fn(&RunFigures) -> Option<f64>| {
            let points: Option<Vec<_>> = runs.iter().map(|run| Some((ranks_of(run) as f64, value(run)?))).collect();
            Fit::of(&points?, ranks as f64, counts.len() > 2)
        };
        let mut notes = vec!["The estimate assumes the same problem, storage and nodes as the traces.".to_owned()];
        if counts.len() == 2 {
            notes.push("Two rank counts fit any line. Trace a third to see how well it holds.".into());
        }
        if ranks > TRUSTED_REACH * counts[counts.len() - 1] {
            notes.push(format!(
                "{ranks} ranks lie far beyond the {} that were traced, so it may be far off.",
                counts[counts.len() - 1]
            ));
        }
        let (stored_bytes, pause_s) =
            (fit(|run| Some(run.stored_bytes? as f64)), fit(|run| Some(run.costs.checkpoint.mean_s)));
        Ok(Self { ranks, estimated: true, stored_bytes, pause_s, notes })
    }
}
