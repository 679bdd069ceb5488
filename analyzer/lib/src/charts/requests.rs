//! The writes, or the reads, of one image or file.

use std::collections::BTreeMap;

use serde::Serialize;

use super::rounded;
use crate::model::{Sample, Sizes};

#[derive(Serialize)]
pub struct Requests {
    /// Of every request: `[from, requests, bytes]`.
    histogram: Vec<[u64; 3]>,
    /// Of some: `[time, duration, offset, size]`.
    samples: Vec<(f64, f64, Option<u64>, u64)>,
}

impl Requests {
    /// Keeps at most `points` samples, the largest of each few, and counts their times from `origin_s`.
    pub fn new<'a>(
        sizes: impl IntoIterator<Item = &'a Sizes>,
        samples: &[Sample],
        origin_s: f64,
        points: usize,
    ) -> Self {
        let mut buckets = BTreeMap::new();
        for bucket in sizes.into_iter().flat_map(|sizes| &sizes.histogram) {
            let [_, requests, bytes] = buckets.entry(bucket.from).or_insert([bucket.from, 0, 0]);
            (*requests, *bytes) = (*requests + bucket.ops, bucket.bytes.saturating_add(*bytes));
        }
        let groups = samples.chunks(samples.len().div_ceil(points.max(1)).max(1));
        let kept = groups.filter_map(|group| group.iter().max_by_key(|sample| sample.size));
        let point = |sample: &Sample| {
            (rounded(sample.time_s - origin_s), rounded(sample.duration_s), sample.offset, sample.size)
        };
        Self { histogram: buckets.into_values().collect(), samples: kept.map(point).collect() }
    }
}
