//! Findings about what each process spends on the application's own files.

use std::collections::BTreeMap;

use super::least_stake_s;
use crate::advice::{Finding, FindingKind, lookalikes};
use crate::lists::median;
use crate::model::{FileGroup, Report};
use crate::text;

const MANY_CALLS: u64 = 1000;
const MANY_BYTES: f64 = (16 << 20) as f64;

fn own_groups(report: &Report) -> impl Iterator<Item = &FileGroup> {
    report.files.groups().iter().filter(|group| group.class.is_applications())
}

pub fn metadata_time(report: &Report) -> Option<Finding> {
    let timed = report.processes.iter().filter_map(|process| process.own_metadata_s.zip(process.own_data_s));
    let (metadata_s, data_s) = timed.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let group =
        own_groups(report).max_by(|a, b| a.metadata_s.unwrap_or(0.0).total_cmp(&b.metadata_s.unwrap_or(0.0)))?;
    let calls = own_groups(report).map(|group| group.metadata_calls).sum();
    let is_heavy = calls >= MANY_CALLS && metadata_s > data_s && metadata_s >= least_stake_s(report, 0.05);
    (is_heavy && report.filters.is_empty()).then(|| Finding {
        kind: FindingKind::MetadataTime,
        title: "Opens and lookups take longer than the data".into(),
        evidence: format!(
            "One process spent {} in such calls, and {} in reads and writes. The job made {} of them, {} on {}.",
            text::seconds(metadata_s),
            text::seconds(data_s),
            text::count(calls),
            text::count(group.metadata_calls),
            group.name,
        ),
        advice: "Keep files open, and pack small ones into one. On shared storage each such call asks a server.".into(),
        command: lookalikes::report_on(group, report),
        seconds_at_stake: Some(metadata_s),
    })
}

pub fn imbalance(report: &Report) -> Option<Finding> {
    let mut by_rank: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for process in report.processes.iter() {
        let Some((rank, data_s)) = process.rank.zip(process.own_data_s) else { continue };
        let (seconds, bytes) = by_rank.entry(rank).or_default();
        (*seconds, *bytes) = (*seconds + data_s, *bytes + process.own_bytes.unwrap_or(0) as f64);
    }
    let mean_s = by_rank.values().map(|load| load.0).sum::<f64>() / by_rank.len() as f64;
    let (&rank, &(seconds, bytes)) = by_rank.iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    by_rank.remove(&rank);
    let (mut times, mut sizes): (Vec<_>, Vec<_>) = by_rank.into_values().unzip();
    let (usual_s, usual_bytes) = median(&mut times).zip(median(&mut sizes))?;
    let moves_more = bytes >= 2.0 * usual_bytes && bytes - usual_bytes >= MANY_BYTES;
    // Equal ranks differ by chance, so a lag without a cause must be far clearer.
    let lags = if moves_more { seconds >= 2.0 * usual_s } else { seconds >= 3.0 * usual_s && seconds - usual_s >= 1.0 };
    // Collective I/O leaves the requests to a few ranks on purpose.
    let is_collective = own_groups(report).map(|group| group.collective_bytes).sum::<u64>() as f64 >= bytes / 2.0;
    let matters = seconds - mean_s >= least_stake_s(report, 0.02) && report.filters.is_empty();
    (lags && matters && !is_collective).then(|| Finding {
        kind: FindingKind::RankImbalance,
        title: format!("Rank {rank} spends longest on I/O"),
        evidence: format!(
            "It took {} for {}, where the median of the other ranks is {} for {}.",
            text::seconds(seconds),
            text::bytes(bytes as u64),
            text::seconds(usual_s),
            text::bytes(usual_bytes as u64),
        ),
        advice: match moves_more {
            true => "The others wait for it. Let each rank move its own share, or use collective I/O.".into(),
            false => "Its bytes do not explain it. Look at its node, and at where its files are stored.".into(),
        },
        command: format!("ckptrace report {} --rank {rank}", report.trace_words()),
        seconds_at_stake: Some(seconds - mean_s),
    })
}
