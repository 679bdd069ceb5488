//! The writes, or the reads, of one image or file.

use std::collections::BTreeMap;

use serde::Serialize;

use super::rounded;
use crate::model::{Sample, Sizes};

/// A gap that is this many times longer than the requests around it account for is taken for a rest.
const REST_FACTOR: f64 = 10.0;

#[derive(Serialize)]
pub struct Requests {
    /// Of every request: `[from, requests, bytes]`.
    histogram: Vec<[u64; 3]>,
    /// Of some: `[time, duration, offset, size]`.
    samples: Vec<(f64, f64, Option<u64>, u64)>,
    /// The places of the samples from which requests that were left out lead on to the next sample.
    bridges: Vec<usize>,
}

impl Requests {
    /// Keeps at most `points` samples, the largest of each few, and counts their times from `origin_s`. `rests` has a
    /// moment within each time in which there is known to be no request, in their order.
    pub fn new<'a>(
        sizes: impl IntoIterator<Item = &'a Sizes>,
        samples: &[Sample],
        rests: &[f64],
        origin_s: f64,
        points: usize,
    ) -> Self {
        let mut buckets = BTreeMap::new();
        for bucket in sizes.into_iter().flat_map(|sizes| &sizes.histogram) {
            let [_, requests, bytes] = buckets.entry(bucket.from).or_insert([bucket.from, 0, 0]);
            (*requests, *bytes) = (*requests + bucket.ops, bucket.bytes.saturating_add(*bytes));
        }
        let groups = samples.chunks(samples.len().div_ceil(points.max(1)).max(1));
        let kept: Vec<_> = groups.filter_map(|group| group.iter().max_by_key(|sample| sample.size).copied()).collect();
        let point = |sample: &Sample| {
            (rounded(sample.time_s - origin_s), rounded(sample.duration_s), sample.offset, sample.size)
        };
        Self {
            bridges: bridges(&kept, buckets.values().map(|[_, requests, _]| requests).sum(), rests),
            histogram: buckets.into_values().collect(),
            samples: kept.iter().map(point).collect(),
        }
    }
}

/// A line between two samples claims that the file was gone through steadily, so it spans no jump and no rest.
fn bridges(kept: &[Sample], requests: u64, rests: &[f64]) -> Vec<usize> {
    if kept.len() < 2 || kept.len() as u64 >= requests {
        return Vec::new();
    }
    let gap_s = |from: &Sample, to: &Sample| (to.time_s - from.time_s - from.duration_s).max(0.0);
    let mut gaps: Vec<_> = kept.windows(2).map(|pair| gap_s(&pair[0], &pair[1])).collect();
    let usual_gap_s = *gaps.select_nth_unstable_by((kept.len() - 1) / 2, f64::total_cmp).1;
    // Two samples may lie at the far ends of their groups, and a group may be twice the mean.
    let most_left_out = 4 * requests.div_ceil(kept.len() as u64);
    let is_steady = |from: &Sample, to: &Sample| {
        let skipped = to.offset?.checked_sub(from.offset?.saturating_add(from.size))?;
        let is_onward = (1..=most_left_out.saturating_mul(from.size.max(to.size))).contains(&skipped);
        let next_rest = rests.get(rests.partition_point(|&rest| rest < from.time_s));
        let busy_s = skipped as f64 * (from.duration_s + to.duration_s) / (from.size as f64 + to.size as f64);
        let is_prompt = gap_s(from, to) <= REST_FACTOR * (usual_gap_s + busy_s);
        Some(is_onward && is_prompt && next_rest.is_none_or(|&rest| rest > to.time_s))
    };
    (0..kept.len() - 1).filter(|&place| is_steady(&kept[place], &kept[place + 1]) == Some(true)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of writes of 10 bytes at these times and offsets, which stand for ten requests each.
    fn bridged(writes: &[(f64, u64)], rests: &[f64]) -> Vec<usize> {
        let sample =
            |&(time_s, offset)| Sample { time_s, duration_s: 0.001, offset: Some(offset), size: 10, is_write: true };
        bridges(&Vec::from_iter(writes.iter().map(sample)), 10 * writes.len() as u64, rests)
    }

    #[test]
    fn a_bridge_spans_only_steady_progress() {
        let steady = [(0.0, 0), (0.01, 100), (0.02, 200), (0.03, 300)];
        assert_eq!(bridged(&steady, &[]), [0, 1, 2]);
        assert_eq!(bridged(&steady, &[0.015]), [0, 2], "a known rest");
        assert_eq!(bridged(&[(0.0, 0), (0.01, 100), (0.5, 200), (0.51, 300)], &[]), [0, 2], "a rest that stands out");
        assert_eq!(bridged(&[(0.0, 0), (0.01, 100), (0.02, 9000), (0.03, 50)], &[]), [0], "jumps");
        assert_eq!(bridged(&[(0.0, 0), (0.01, 10), (0.02, 200)], &[]), [1], "neighbours");
    }
}
