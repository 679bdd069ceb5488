//! Arithmetic on the report's times, which are seconds and may be unknown.

use crate::read::Time;

pub fn seconds(nanoseconds: impl Into<i128>) -> f64 {
    nanoseconds.into() as f64 / 1e9
}

pub fn nanoseconds(seconds: f64) -> Time {
    (seconds * 1e9).round() as Time
}

/// The sum of `values`, if all are known.
pub fn total(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values.into_iter().try_fold(0.0, |sum, value| Some(sum + value?))
}

pub fn earliest(moments: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    moments.into_iter().flatten().reduce(f64::min)
}

pub fn latest(moments: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    moments.into_iter().flatten().reduce(f64::max)
}

/// From `start` to `end`, to the nanosecond.
pub fn elapsed(start: Option<f64>, end: Option<f64>) -> Option<f64> {
    Some(((end? - start?) * 1e9).round().max(0.0) / 1e9)
}
