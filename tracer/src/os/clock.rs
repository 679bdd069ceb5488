//! Reads the time.

use ckptrace_shared::clock::{TickSource, monotonic_ticks};

use super::cells::{Address, Flag};
use super::{arch, file, symbols};

/// A millisecond or a little less, at any tick rate that the tracer meets.
pub const MOMENT: u64 = 1 << 16;

static USES_COUNTER: Flag = Flag::new();
/// glibc's own, which goes through the vDSO and which no other preload comes before. Or 0, for the system call.
static CLOCK_GETTIME: Address = Address::new();

#[inline(always)]
pub fn ticks() -> u64 {
    if USES_COUNTER.get() { arch::counter_ticks() } else { monotonic_ticks(monotonic()) }
}

/// In nanoseconds.
pub fn monotonic() -> u64 {
    nanoseconds(libc::CLOCK_MONOTONIC)
}

#[inline(never)]
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    type ClockGettime = extern "C" fn(libc::clockid_t, &mut libc::timespec) -> i32;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the address is 0 or that of `clock_gettime`, and either way only `time` is written.
    unsafe {
        match core::mem::transmute::<usize, Option<ClockGettime>>(CLOCK_GETTIME.get()) {
            Some(read) => _ = read(clock, &mut time),
            None => _ = raw!(SYS_clock_gettime, clock, &raw mut time),
        }
    }
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Chooses for this machine, which after a restart may be another. Returns the source, and the wall clock less the
/// monotonic one.
pub fn choose(may_use_counter: bool, may_use_vdso: bool) -> (TickSource, u64) {
    CLOCK_GETTIME.set(symbols::in_c_library(c"clock_gettime").filter(|_| may_use_vdso).unwrap_or(0));
    let kernels_choice = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
    USES_COUNTER.set(may_use_counter && file::read_file(kernels_choice, &mut [0; 32]) == arch::COUNTER_NAME);
    // The scheduler may come between the two clocks, so keep the tightest of a few readings.
    let (mut offset, mut least_width) = (0, u64::MAX);
    for _ in 0..3 {
        let (before, wall, after) = (monotonic(), nanoseconds(libc::CLOCK_REALTIME), monotonic());
        if after - before < least_width {
            (offset, least_width) = (wall.wrapping_sub(before.midpoint(after)), after - before);
        }
    }
    (if USES_COUNTER.get() { TickSource::Counter } else { TickSource::Monotonic }, offset)
}
