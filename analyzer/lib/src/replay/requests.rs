//! The requests on one image, rebuilt from their histogram.

use crate::model::{Bucket, ImageBurst};

/// Larger requests are made in pieces, which bounds the buffers and the wait after Ctrl-C.
const LARGEST_PIECE: u64 = 64 << 20;
const PAGE: u64 = 4096;

/// Bursts in their order, each with its buckets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Requests(Vec<Vec<Bucket>>);

impl Requests {
    pub fn of(bursts: &[ImageBurst]) -> Self {
        Self(bursts.iter().map(|burst| burst.sizes.histogram.clone()).collect())
    }

    pub fn even(ops: u64, bytes: u64) -> Self {
        Self(vec![vec![Bucket { from: 0, ops: ops.max(1), bytes }]])
    }

    pub fn ops(&self) -> u64 {
        self.0.iter().flatten().map(|bucket| bucket.ops).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().flatten().map(|bucket| bucket.bytes).fold(0, u64::saturating_add)
    }

    pub fn largest_piece(&self) -> usize {
        let sizes = self.0.iter().flatten().map(next_size);
        sizes.max().unwrap_or(0).clamp(1, LARGEST_PIECE) as usize
    }

    /// Each bucket keeps its count and its bytes. Within a burst they are mixed, as headers and data are.
    /// Requests larger than `piece`, which is not zero, are split.
    pub fn sizes(&self, piece: usize) -> impl Iterator<Item = usize> {
        let requests = self.0.iter().cloned().flat_map(|mut buckets| {
            let mut random = fastrand::Rng::with_seed(0);
            std::iter::from_fn(move || draw(&mut buckets, &mut random))
        });
        requests
            .flat_map(move |size| (0..size as usize).step_by(piece).map(move |done| piece.min(size as usize - done)))
    }
}

/// Takes one request out of `buckets`.
fn draw(buckets: &mut [Bucket], random: &mut fastrand::Rng) -> Option<u64> {
    let left: u64 = buckets.iter().map(|bucket| bucket.ops).sum();
    let mut choice = random.u64(0..=left.checked_sub(1)?);
    let bucket =
        buckets.iter_mut().find(|bucket| choice.checked_sub(bucket.ops).map(|rest| choice = rest).is_none())?;
    let size = next_size(bucket);
    (bucket.ops, bucket.bytes) = (bucket.ops - 1, bucket.bytes - size);
    Some(size)
}

/// About the mean, and never more than at the bucket's first request.
///
/// DMTCP and gzip write whole pages, and storage takes longer over requests that straddle them.
fn next_size(bucket: &Bucket) -> u64 {
    let mean = bucket.bytes.div_ceil(bucket.ops.max(1));
    if mean < PAGE { mean } else { mean.checked_next_multiple_of(PAGE).unwrap_or(mean).min(bucket.bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_bytes_are_kept_and_the_header_comes_first() {
        let bucket = |from, ops, bytes| Bucket { from, ops, bytes };
        let memory = vec![bucket(4096, 3, 3 * 4096), bucket(8192, 2, 20_001), bucket(1 << 26, 1, 100 << 20)];
        let mut sizes: Vec<_> = Requests(vec![vec![bucket(16, 1, 28)], memory]).sizes(64 << 20).collect();
        assert_eq!(sizes[0], 28);
        sizes.sort();
        assert_eq!(sizes, [28, 4096, 4096, 4096, 7713, 12_288, 36 << 20, 64 << 20]);
    }
}
