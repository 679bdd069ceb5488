//! Tells by its time of change that a file is as it was. Linux sets that time at each rename, link and unlink too.

use crate::os::clock;
use crate::os::file::{Stamp, Status};

/// Two changes within one step of the kernel's clock get the same time. This is well over a step.
pub const SETTLING_NANOSECONDS: u64 = 20_000_000;

/// A time by the clock that the kernel stamps files with.
#[derive(Clone, Copy)]
pub struct Moment(u64);

impl Moment {
    pub fn now() -> Self {
        Self(clock::nanoseconds(libc::CLOCK_REALTIME_COARSE))
    }
}

/// The stamp of a file, if any change after `status` gives it another. `before` must be older than `status`.
pub fn if_settled(status: &Status, before: Moment) -> Option<Stamp> {
    // Without nanoseconds, the file system's steps may be whole seconds.
    let is_fine = status.is_local && !status.change.is_multiple_of(1_000_000_000);
    (is_fine && status.change < before.0.saturating_sub(SETTLING_NANOSECONDS)).then(|| status.stamp())
}

/// A check of `stamp` and `salt`, of which the high half is the good one.
#[inline(always)]
pub fn digest(stamp: Stamp, salt: u64) -> u64 {
    mix(mix(mix(salt ^ stamp.change) ^ stamp.inode) ^ u64::from(stamp.device))
}

#[inline(always)]
pub fn mix(value: u64) -> u64 {
    (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
