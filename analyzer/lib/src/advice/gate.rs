//! A limit on how much a figure may grow from the first run to a later one.

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde::Serialize;

use super::{Metric, RunMetrics};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gate {
    pub metric: Metric,
    pub limit: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GateResult {
    pub metric: Metric,
    pub limit: f64,
    pub run: String,
    pub first: f64,
    pub value: f64,
    /// Unknown if the first run had none.
    pub ratio: Option<f64>,
    /// The value may be too low, so the run cannot be shown to pass.
    pub partial: bool,
    /// Why.
    pub uncounted: Vec<String>,
    pub ok: bool,
}

impl std::str::FromStr for Gate {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (name, ratio) =
            typed.split_once(['=', ':', '>']).map_or((typed, None), |(name, ratio)| (name, Some(ratio)));
        let name = name.trim().replace(['-', ' '], "_");
        let metric = Metric::from_str(&name, true).map_err(|_| {
            let names: Vec<_> = Metric::value_variants().iter().map(|metric| metric.name()).collect();
            let nearest = text::nearest(&name, &names).expect("there are metrics");
            format!("there is no such metric; the nearest is {nearest}, of {}", names.join(", "))
        })?;
        let ratio = ratio.unwrap_or_default().trim();
        let number = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        let (cause, instead) = match number(ratio.trim_matches(['x', 'X', '×'])) {
            Some(limit) if limit > 0.0 => return Ok(Self { metric, limit }),
            Some(_) => ("the ratio must be above 0", 1.0),
            None if ratio.is_empty() => ("the ratio is missing", 2.0),
            None => match (ratio.strip_suffix('%').and_then(number), number(&ratio.replace(',', "."))) {
                (Some(percent), _) => {
                    ("a percentage could mean that much more or that much in all", (100.0 + percent.abs()) / 100.0)
                }
                (_, Some(limit)) if limit > 0.0 => ("a ratio has a point and no comma", limit),
                _ => ("the ratio is not a number", 2.0),
            },
        };
        Err(format!("{cause}; {}={instead} allows {instead} times the first run's", metric.name()))
    }
}

impl Gate {
    /// Sets each later one of `runs` against the first.
    pub fn judge(self, runs: &[RunMetrics]) -> Result<Vec<GateResult>> {
        let Self { metric, limit } = self;
        if let Some(run) = runs.iter().find(|run| !run.metrics.contains_key(&metric)) {
            let (lacks, instead) = match metric {
                Metric::Pause => ("no complete checkpoint with times", "io_time"),
                Metric::StoredBytes => ("no complete checkpoint", "bytes_written"),
                _ => ("no times", "writes"),
            };
            bail!(
                "cannot judge {}: {} has {lacks}; the nearest metric is {instead}",
                metric.name(),
                text::printable(&run.name)
            );
        }
        let result = |run: &RunMetrics| {
            let (first, value) = (runs[0].metrics[&metric], run.metrics[&metric]);
            // A gap in the first run only makes the limit stricter.
            let gaps = run.gaps.iter().filter(|gap| gap.hides.contains(&metric));
            let uncounted: Vec<_> = gaps.map(|gap| gap.description.clone()).collect();
            let partial = !uncounted.is_empty();
            let ratio = (first > 0.0).then(|| value / first);
            let ok = ratio.map_or(value == 0.0, |ratio| ratio <= limit) && !partial;
            GateResult { metric, limit, run: run.name.clone(), first, value, ratio, partial, uncounted, ok }
        };
        Ok(runs[1..].iter().map(result).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_gates_as_people_type_them() {
        for typed in ["bytes_written=1.5", " Bytes-Written = 1.5x\r", "BYTES_WRITTEN>1.50"] {
            assert_eq!(typed.parse(), Ok(Gate { metric: Metric::BytesWritten, limit: 1.5 }), "{typed}");
        }
        let cures = [
            ("write=2", "nearest is writes,"),
            ("reads=10%", "reads=1.1 "),
            ("pause=1,5", "pause=1.5 "),
            ("opens", "missing"),
            ("opens=-1", "above 0"),
            ("opens=nan", "not a number"),
        ];
        for (typed, cure) in cures {
            assert!(typed.parse::<Gate>().unwrap_err().contains(cure), "{typed}");
        }
    }
}
