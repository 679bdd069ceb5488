//! How the I/O of later runs differs from that of the first, in all and by group of files.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Costs;
use super::costs::complete;
use super::gaps::{self, Gap};
use crate::model::{FileGroup, Report};
use crate::{dmtcp, paths, text};

const GROUPS_KEPT: usize = 100;
/// Fewer are the looks that any program takes at its folder.
const MANY_LOOKUPS: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Metric {
    Writes,
    BytesWritten,
    Reads,
    BytesRead,
    Opens,
    Files,
    MetadataCalls,
    IoTime,
    MetadataTime,
    Pause,
    StoredBytes,
}

/// One that a run cannot tell is left out.
pub type Metrics = BTreeMap<Metric, f64>;

/// Counts and bytes are whole numbers.
fn as_numbers(metrics: &Metrics) -> BTreeMap<Metric, Value> {
    let number = |(&metric, &value): (&Metric, &f64)| {
        (metric, if metric.is_time() { value.into() } else { (value as u64).into() })
    };
    metrics.iter().map(number).collect()
}

fn serialize_one<S: Serializer>(metrics: &Metrics, serializer: S) -> Result<S::Ok, S::Error> {
    as_numbers(metrics).serialize(serializer)
}

fn serialize_each<S: Serializer>(runs: &[Metrics], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(runs.iter().map(as_numbers))
}

fn serialize_gaps<S: Serializer>(gaps: &[Gap], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(gaps.iter().map(|gap| &gap.description))
}

impl Metric {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).expect("none is hidden").get_name().into()
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::IoTime | Self::MetadataTime | Self::Pause)
    }

    pub fn show(self, value: f64) -> String {
        match self {
            _ if self.is_time() => text::seconds(value),
            Self::BytesRead | Self::BytesWritten | Self::StoredBytes => text::bytes(value as u64),
            _ => text::count(value as u64),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Changes {
    /// For each run, over all but the system's files. The pause and the stored bytes are means of its checkpoints.
    pub io: Vec<RunMetrics>,
    /// Those that changed, most first.
    pub groups: Vec<GroupChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunMetrics {
    pub name: String,
    #[serde(flatten, serialize_with = "serialize_one")]
    pub metrics: Metrics,
    /// Some I/O was not counted, so the figures may be too low.
    pub partial: bool,
    #[serde(rename = "uncounted", serialize_with = "serialize_gaps")]
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupChange {
    /// The files' name, whatever their folder, with `*` for numbers.
    pub name: String,
    /// The count or size that changed by the largest factor.
    pub metric: Metric,
    #[serde(serialize_with = "serialize_each")]
    pub runs: Vec<Metrics>,
}

fn add(sums: &mut Metrics, group: &FileGroup) {
    use Metric::*;
    let totals = group.totals;
    let counts = [
        (Writes, totals.writes),
        (BytesWritten, totals.bytes_written),
        (Reads, totals.reads),
        (BytesRead, totals.bytes_read),
        (Opens, group.opens),
        (Files, if group.is_idle { 0 } else { group.files }),
        (MetadataCalls, group.metadata_calls),
    ];
    counts.into_iter().for_each(|(metric, count)| *sums.entry(metric).or_default() += count as f64);
    for (metric, seconds) in [(IoTime, group.io_s()), (MetadataTime, group.metadata_s)] {
        // Once unknown, the sum stays so.
        match seconds {
            Some(seconds) => sums.get_mut(&metric).into_iter().for_each(|sum| *sum += seconds),
            None => _ = sums.remove(&metric),
        }
    }
}

fn zeros() -> Metrics {
    let all = <Metric as clap::ValueEnum>::value_variants().iter();
    all.filter(|metric| !matches!(metric, Metric::Pause | Metric::StoredBytes)).map(|&metric| (metric, 0.0)).collect()
}

impl Changes {
    pub fn of(reports: &[(String, Report)]) -> Self {
        let (mut io, mut by_shape) = (Vec::new(), BTreeMap::<String, (String, Vec<Metrics>)>::new());
        for (run, (name, report)) in reports.iter().enumerate() {
            let mut metrics = zeros();
            report.files.groups().iter().for_each(|group| add(&mut metrics, group));
            for group in report.files.groups().iter().filter(|it| !it.is_idle || it.metadata_calls >= MANY_LOOKUPS) {
                // DMTCP names an image anew in each run.
                let name = &*dmtcp::with_any_process(paths::base(&group.name));
                let shape = paths::shape(&name.replace('*', "0"));
                let (known, runs) =
                    by_shape.entry(shape).or_insert_with_key(|_| (name.into(), vec![zeros(); reports.len()]));
                if known != name {
                    *known = paths::shape(&name.replace('*', "0")).replace('0', "*");
                }
                add(&mut runs[run], group);
            }
            metrics.extend(Costs::of(report).map(|costs| (Metric::Pause, costs.checkpoint.mean_s)));
            let sizes: Vec<_> = complete(report).map(|checkpoint| checkpoint.stored_bytes as f64).collect();
            metrics.extend(
                (!sizes.is_empty())
                    .then(|| (Metric::StoredBytes, (sizes.iter().sum::<f64>() / sizes.len() as f64).round())),
            );
            let gaps = gaps::find(report, &reports[0].1);
            io.push(RunMetrics { name: name.clone(), metrics, partial: !gaps.is_empty(), gaps });
        }
        let weighed = by_shape.into_values().filter_map(|(name, runs)| {
            Some((weight(&runs, &io), GroupChange { name, metric: most_changed(&runs)?, runs }))
        });
        let mut groups: Vec<_> = weighed.collect();
        groups.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self { io, groups: groups.into_iter().take(GROUPS_KEPT).map(|(_, group)| group).collect() }
    }
}

/// The least and the most of `metric`.
fn range(runs: &[Metrics], metric: Metric) -> Option<(f64, f64)> {
    runs.iter()
        .filter_map(|run| run.get(&metric))
        .map(|&value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Times differ by chance, so one counts only if nothing else changed, and it did by much.
fn most_changed(runs: &[Metrics]) -> Option<Metric> {
    let factors = runs[0].keys().filter(|metric| !metric.is_time()).filter_map(|&metric| {
        range(runs, metric).filter(|(least, most)| least < most).map(|(least, most)| (most / least, metric))
    });
    let slowed = range(runs, Metric::IoTime).filter(|(least, most)| *most >= 2.0 * least && most - least >= 0.1);
    factors.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, metric)| metric).or(slowed.map(|_| Metric::IoTime))
}

/// The shares of the whole job's figures by which the group changed.
fn weight(runs: &[Metrics], io: &[RunMetrics]) -> f64 {
    use Metric::*;
    let share = |metrics: &[Metric]| {
        let change: f64 =
            metrics.iter().filter_map(|&metric| range(runs, metric)).map(|(least, most)| most - least).sum();
        let whole =
            io.iter().map(|run| metrics.iter().filter_map(|metric| run.metrics.get(metric)).sum()).fold(0.0, f64::max);
        if change > 0.0 { change / whole } else { 0.0 }
    };
    share(&[Reads, Writes, MetadataCalls]) + share(&[BytesRead, BytesWritten]) + share(&[IoTime])
}
