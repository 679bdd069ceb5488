//! How one process moves through one file in one direction.

use super::sequence::Sequence;
use crate::model::report::{BLOCK_BYTES, Pattern};

/// A distance that 90% of the requests share cannot be crowded out of even this few.
const DISTANCES: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessPattern {
    /// Requests that follow another.
    pub judged: u64,
    pub sequential: u64,
    /// Jumps, of a block or more, to the middle of a block.
    pub misaligned: u64,
    /// The start and the end of the last request.
    pub(super) last: Option<(u64, u64)>,
    pub(super) reopened: bool,
    pub(super) interrupted: bool,
    pub(super) distances: Option<Box<[Distance; DISTANCES]>>,
}

/// A distance from one request's start to the next one's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distance {
    pub(super) bytes: i64,
    pub(super) requests: u64,
    /// The requests at this distance that were not sequential.
    pub(super) jumps: u64,
}

impl AccessPattern {
    #[inline(always)]
    pub fn add(&mut self, offset: u64, size: u64) {
        let starts_over = std::mem::take(&mut self.reopened) && offset == 0;
        let starts_over = std::mem::take(&mut self.interrupted) || starts_over;
        let last = self.last.replace((offset, offset.wrapping_add(size)));
        let Some((last_start, last_end)) = last.filter(|_| !starts_over) else { return };
        self.judged += 1;
        self.sequential += u64::from(offset == last_end);
        self.misaligned += u64::from(offset != last_end && size >= BLOCK_BYTES && !offset.is_multiple_of(BLOCK_BYTES));

        self.count_distance(offset.wrapping_sub(last_start) as i64, 1, offset != last_end);
    }

    /// Adds the requests of `sequence`, whose first one was the last to be added.
    pub fn add_sequence(&mut self, &Sequence { size, count, next_offset, .. }: &Sequence) {
        self.last = Some((next_offset - size, next_offset));
        (self.judged, self.sequential) = (self.judged + count, self.sequential + count);
        self.count_distance(size as i64, count, false);
    }

    #[inline(always)]
    fn count_distance(&mut self, bytes: i64, requests: u64, is_jump: bool) {
        let distances = self.distances.get_or_insert_default();
        let known = distances.iter().position(|distance| distance.bytes == bytes);
        let index = known.unwrap_or_else(|| {
            let rarest = (0..DISTANCES).min_by_key(|&index| distances[index].requests).unwrap_or(0);
            distances[rarest] = Distance { bytes, requests: 0, jumps: 0 };
            rarest
        });
        distances[index].requests += requests;
        distances[index].jumps += u64::from(is_jump);
    }

    /// Opening a file again to go through it from its start is no jump.
    pub fn reopen(&mut self) {
        self.reopened = true;
    }

    /// The next request is not judged.
    pub fn interrupt(&mut self) {
        self.interrupted = true;
    }

    pub fn has_offsets(&self) -> bool {
        self.last.is_some()
    }

    /// `None` if no request followed another.
    pub fn pattern(&self) -> Option<Pattern> {
        let distances = self.distances.as_ref()?;
        let is_most = |requests: u64| requests * 10 >= self.judged * 9;
        let strided = || distances.iter().any(|distance| distance.requests > 1 && is_most(distance.requests));
        Some(match is_most(self.sequential) {
            true => Pattern::Sequential,
            false if strided() => Pattern::Strided,
            false => Pattern::Random,
        })
    }

    /// The distance that most jumps share, and how many do. It takes two to make a stride.
    pub fn stride(&self) -> Option<(i64, u64)> {
        let commonest = self.distances.as_ref()?.iter().max_by_key(|distance| distance.jumps)?;
        (commonest.jumps > 1).then_some((commonest.bytes, commonest.jumps))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern_of(offsets: impl IntoIterator<Item = u64>) -> Option<Pattern> {
        let mut access = AccessPattern::default();
        offsets.into_iter().for_each(|offset| access.add(offset, 10));
        access.pattern()
    }

    #[test]
    fn ninety_percent_is_the_line() {
        let with_jumps = |jumps: u64| (0..=100u64).map(move |n| n * 10 + n.min(jumps).pow(2) * 1000);
        assert_eq!(pattern_of(with_jumps(10)), Some(Pattern::Sequential));
        assert_eq!(pattern_of(with_jumps(11)), Some(Pattern::Random));
    }

    #[test]
    fn a_stride_is_found_after_a_noisy_start_and_backwards() {
        let noisy = (0..10).map(|n| n * n * 77);
        assert_eq!(pattern_of(noisy.chain((0..200).map(|n| 100_000 + n * 64))), Some(Pattern::Strided));
        assert_eq!(pattern_of((0..50).rev().map(|n| n * 64)), Some(Pattern::Strided));
    }

    #[test]
    fn a_first_request_is_not_judged() {
        assert_eq!(pattern_of([4096]), None);
        assert_eq!(pattern_of([4096, 4106]), Some(Pattern::Sequential));
    }
}
