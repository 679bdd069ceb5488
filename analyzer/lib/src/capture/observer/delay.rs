//! Estimates how much longer a restart took for being observed.

#[derive(Clone, Copy, Debug, Default)]
pub struct Delay {
    nanoseconds: u64,
    stops: u64,
    /// Before those, with real work between them.
    untimed_stops: u64,
    resumed: u64,
    /// The last stop was on the way out of a call.
    is_between_calls: bool,
    /// What the stop on the way into the present call cost.
    entry_cost: u64,
}

/// What a process was stopped for.
#[derive(Clone, Copy)]
pub enum Hold {
    Entry,
    Exit,
    Other,
}

impl Delay {
    /// For a process that was held for `nanoseconds`, and then stopped so often until `resumed`.
    pub fn after(nanoseconds: u64, untimed_stops: u64, resumed: u64) -> Self {
        Self { nanoseconds, untimed_stops, resumed, ..Self::default() }
    }

    /// All stops and their nanoseconds. One that was not timed counts as an average one.
    pub fn total(self) -> (u64, u64) {
        (self.stops + self.untimed_stops, self.nanoseconds + self.nanoseconds / self.stops.max(1) * self.untimed_stops)
    }

    /// Counts a stop that is known to have lasted from `since` until `resumed`.
    ///
    /// Most of a stop goes to waking the two processes, which no clock of ours sees. But `mtcp_restart` does next to
    /// nothing between two calls, so that time is the whole cost of one stop, and stands for the next one too.
    pub fn add(&mut self, hold: Hold, since: u64, resumed: u64) {
        let (seen, lap) = (resumed.saturating_sub(since.max(self.resumed)), resumed.saturating_sub(self.resumed));
        let cost = match hold {
            Hold::Entry if self.is_between_calls => lap,
            Hold::Exit => self.entry_cost.clamp(seen, lap),
            Hold::Entry | Hold::Other => seen,
        };
        *self = Self {
            nanoseconds: self.nanoseconds + cost,
            stops: self.stops + 1,
            untimed_stops: self.untimed_stops,
            resumed,
            is_between_calls: matches!(hold, Hold::Exit),
            entry_cost: if matches!(hold, Hold::Entry) { cost } else { 0 },
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_in_calls_is_the_jobs_own() {
        // Each stop costs 30, of which the observer sees the last 5.
        let (mut delay, mut time) = (Delay::default(), 1000);
        delay.add(Hold::Exit, time, time);
        for call in [0, 7, 50_000] {
            for (hold, work) in [(Hold::Entry, 0), (Hold::Exit, call)] {
                time += work + 30;
                delay.add(hold, time - 5, time);
            }
        }
        assert_eq!(delay.nanoseconds, 6 * 30);
        delay.add(Hold::Other, time + 9000, time + 9040);
        assert_eq!((delay.nanoseconds, delay.stops), (6 * 30 + 40, 8));
    }
}
