//! Turns a log's time stamps, or the lack of them, into nanoseconds that only need an origin.

use super::syntax::{LEAST_EPOCH_SECONDS, SECOND, Stamp};

pub const DAY: u64 = 86_400 * SECOND;
/// A time of day that goes back by more than the end of summer time explains is on the next day.
const LONGEST_STEP_BACK: u64 = 7_200 * SECOND;
/// What a line takes where the log has no times.
const STEP: u64 = 1_000;
/// Centuries from now, and far from overflow.
const LATEST: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Style {
    #[default]
    None,
    /// `-r`.
    Relative,
    /// `-t` or `-tt`.
    OfDay,
    /// `-ttt`.
    Epoch,
}

impl Style {
    pub fn of(stamp: Option<Stamp>) -> Self {
        match stamp {
            None => Self::None,
            Some(Stamp { of_day: true, .. }) => Self::OfDay,
            Some(stamp) if stamp.nanoseconds < LEAST_EPOCH_SECONDS * SECOND => Self::Relative,
            Some(_) => Self::Epoch,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Clock {
    style: Style,
    /// The midnight before `now`, for times of day.
    midnight: u64,
    now: u64,
}

impl Clock {
    /// `origin` is the time of the first line, or for times of day one that is at most two hours after it.
    pub fn new(style: Style, origin: u64) -> Self {
        Self { style, midnight: origin - origin % DAY, now: origin }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    /// The time of the next line.
    pub fn read(&mut self, stamp: Option<Stamp>) -> u64 {
        let value = stamp.filter(|_| Style::of(stamp) == self.style).map(|stamp| stamp.nanoseconds);
        let time = match (self.style, value) {
            (Style::None, _) => self.now + STEP,
            (_, None) => self.now,
            (Style::Relative, Some(pause)) => self.now + pause,
            (Style::Epoch, Some(time)) => time,
            (Style::OfDay, Some(time)) => {
                if self.midnight + time + LONGEST_STEP_BACK < self.now {
                    self.midnight += DAY;
                }
                self.midnight + time
            }
        };
        self.now = time.min(LATEST);
        self.now
    }
}

/// `time`, moved by whole days to within half a day of `target`.
pub fn on_nearest_day(time: u64, target: u64) -> u64 {
    let earliest = target.saturating_sub(DAY / 2);
    earliest + (time % DAY + DAY - earliest % DAY) % DAY
}
