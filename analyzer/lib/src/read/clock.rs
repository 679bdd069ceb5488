//! Ticks to wall time, by interpolation between a stream's anchors.

use ckptrace_shared::clock::Anchor;

use super::Time;

/// The year 2116. With no time past it, sums and differences of two times cannot overflow.
const LATEST: Time = (1 << 62) - 1;
/// Anchors closer than this would give a slope that is mostly noise.
const MIN_TICKS_APART: u64 = 1 << 16;
/// A slope is nanoseconds a tick in fixed point, which converts a time far faster than floating point does.
const FRACTION_BITS: u32 = 40;

pub fn wall_time(anchor: Anchor) -> Time {
    anchor.nanoseconds.min(LATEST as u64) as Time
}

pub struct Clock {
    /// Rising on both scales, and never empty.
    anchors: Vec<Anchor>,
    /// Over the whole stream, for times outside its anchors.
    overall_slope: i64,
    segment: Segment,
}

/// The ticks from `from` up to `until`, which lie on one line.
#[derive(Default)]
struct Segment {
    from: u64,
    until: u64,
    base_ticks: u64,
    base_time: Time,
    slope: i64,
    /// Its length in ticks, if two sane anchors bound it. No time within it can then overflow.
    between_anchors: u64,
}

impl Clock {
    pub fn new(start: Anchor, mut others: Vec<Anchor>) -> Self {
        others.sort_unstable_by_key(|anchor| anchor.ticks);
        let latest = others.last().copied();
        let mut anchors = vec![start];
        for anchor in others {
            let last = anchors[anchors.len() - 1];
            let apart = if anchors.len() == 1 && Some(anchor) == latest { 1 } else { MIN_TICKS_APART };
            if anchor.ticks.saturating_sub(last.ticks) >= apart && anchor.nanoseconds >= last.nanoseconds {
                anchors.push(anchor);
            }
        }
        let overall_slope =
            if anchors.len() > 1 { slope(start, anchors[anchors.len() - 1]) } else { 1 << FRACTION_BITS };
        Self { anchors, overall_slope, segment: Segment::default() }
    }

    /// The wall times of the `start` and the `end` of a call.
    #[inline(always)]
    pub fn span(&mut self, start: u64, end: u64) -> (Time, Time) {
        let Segment { between_anchors, base_ticks, base_time, slope, .. } = self.segment;
        let [from, until] = [start, end].map(|ticks| ticks.wrapping_sub(base_ticks));
        if from.max(until) < between_anchors {
            let time = |ticks| base_time + ((u128::from(ticks) * u128::from(slope as u64)) >> FRACTION_BITS) as Time;
            return (time(from), time(until));
        }
        (self.at(start), self.at(end))
    }

    #[inline(never)]
    fn at(&mut self, ticks: u64) -> Time {
        if ticks < self.segment.from || ticks >= self.segment.until {
            self.seek(ticks);
        }
        let Segment { base_ticks, base_time, slope, .. } = self.segment;
        let since_base = (i128::from(ticks.wrapping_sub(base_ticks) as i64) * i128::from(slope)) >> FRACTION_BITS;
        base_time.wrapping_add(since_base as i64).clamp(0, LATEST)
    }

    #[cold]
    fn seek(&mut self, ticks: u64) {
        let next = self.anchors.partition_point(|anchor| anchor.ticks <= ticks);
        let (before, after) = (next.checked_sub(1).map(|index| self.anchors[index]), self.anchors.get(next).copied());
        let base = before.unwrap_or(self.anchors[0]);
        self.segment = Segment {
            from: before.map_or(0, |anchor| anchor.ticks),
            until: after.map_or(u64::MAX, |anchor| anchor.ticks),
            base_ticks: base.ticks,
            base_time: wall_time(base),
            slope: before.zip(after).map_or(self.overall_slope, |(before, after)| slope(before, after)),
            between_anchors: after
                .filter(|after| before.is_some() && after.nanoseconds.max(after.ticks - base.ticks) <= LATEST as u64)
                .map_or(0, |after| after.ticks - base.ticks),
        };
    }
}

fn slope(from: Anchor, to: Anchor) -> i64 {
    let slope = (u128::from(to.nanoseconds - from.nanoseconds) << FRACTION_BITS) / u128::from(to.ticks - from.ticks);
    slope.try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchor(ticks: u64, nanoseconds: u64) -> Anchor {
        Anchor { ticks, nanoseconds }
    }

    #[test]
    fn interpolates_between_anchors_and_extends_past_them() {
        let others = vec![anchor(3_000_000, 80_000_000), anchor(2_000_000, 60_000_000)];
        let mut clock = Clock::new(anchor(1_000_000, 50_000_000), others);
        assert_eq!(clock.at(2_500_000), 70_000_000);
        assert_eq!(clock.at(1_500_000), 55_000_000);
        assert_eq!(clock.at(4_000_000), 95_000_000);
        assert_eq!(clock.at(0), 35_000_000);
        for (start, end) in (0..40).map(|step| (step * 100_003, step * 100_003 + 77_777)) {
            assert_eq!(clock.span(start, end), (clock.at(start), clock.at(end)));
        }
    }

    #[test]
    fn a_short_stream_still_learns_its_rate() {
        let mut clock = Clock::new(anchor(100, 5_000), vec![anchor(150, 5_800), anchor(200, 6_600)]);
        assert_eq!(clock.at(110), 5_160);
    }
}
