//! Reads the time.

use ckptrace_shared::clock::{Anchor, TickSource, counter_ticks, monotonic_ticks};

use crate::live::{Address, LIVE};
use crate::{ring, settings, symbols, sys};

/// About 3 seconds, at any tick rate that the tracer meets.
pub const FLUSH_PERIOD: u64 = 1 << 28;
/// A millisecond or a little less.
pub const MOMENT: u64 = 1 << 16;

/// glibc's own, which needs no system call and which DMTCP's wrapper does not come before.
static CLOCK_GETTIME: Address = Address::new();

#[inline(always)]
pub fn ticks() -> u64 {
    if LIVE.uses_counter.get() { counter_ticks() } else { monotonic_ticks(monotonic()) }
}

#[inline(never)]
fn monotonic() -> u64 {
    type ClockGettime = extern "C" fn(libc::clockid_t, &mut libc::timespec) -> i32;
    // SAFETY: the address is 0 or that of `clock_gettime`.
    let Some(read) = (unsafe { core::mem::transmute::<usize, Option<ClockGettime>>(CLOCK_GETTIME.get()) }) else {
        return sys::nanoseconds(libc::CLOCK_MONOTONIC);
    };
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    read(libc::CLOCK_MONOTONIC, &mut time);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Chooses for this machine, which after a restart may be another. Returns the source and the wall offset.
pub fn choose() -> (TickSource, u64) {
    CLOCK_GETTIME.set(symbols::c_library().and_then(|library| library.find(c"clock_gettime")).unwrap_or(0));
    let kernels_choice = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let uses_counter = !settings::get().monotonic && sys::read_file(kernels_choice, &mut [0; 8]) == b"tsc\n";
    LIVE.uses_counter.set(uses_counter);
    let source = if uses_counter { TickSource::Counter } else { TickSource::Monotonic };
    // The scheduler may come between the two clocks, so keep the tightest of a few readings.
    let readings = [(); 3].map(|()| (monotonic(), sys::nanoseconds(libc::CLOCK_REALTIME), monotonic()));
    let tightest = readings.into_iter().min_by_key(|(before, _, after)| after - before).unwrap_or_default();
    (source, tightest.1.wrapping_sub(tightest.0.midpoint(tightest.2)))
}

pub fn anchor() -> Anchor {
    let header = ring::header();
    Anchor::take(header.tick_source, header.wall_offset, monotonic)
}
