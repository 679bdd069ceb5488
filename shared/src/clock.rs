//! The ticks that events are timed in, and the anchors that turn them into wall time.

/// What a running process counts time with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum TickSource {
    /// `CLOCK_MONOTONIC`.
    Monotonic = 0,
    /// The CPU's counter. Used only where the kernel keeps time by it, which it does only when the counter is
    /// invariant and agrees across cores.
    Counter = 1,
}

/// Ticks of 8 to 16 ns keep the duration of a short call in one byte.
const MONOTONIC_SHIFT: u32 = 4;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn counter_ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { core::arch::x86_64::_rdtsc() >> 5 }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn counter_ticks() -> u64 {
    let (count, hertz);
    // SAFETY: Linux lets every process read both registers, and that touches no memory.
    unsafe {
        core::arch::asm!("mrs {}, cntvct_el0; mrs {}, cntfrq_el0", out(reg) count, out(reg) hertz, options(nostack));
    }
    scaled_ticks(count, hertz)
}

/// Makes 2^26 to 2^27 ticks a second of a counter with any rate. Those of Arm processors run at 19 MHz to over 1 GHz.
#[inline(always)]
pub const fn scaled_ticks(count: u64, hertz: u64) -> u64 {
    let power = (hertz | 1).ilog2();
    count << 26u32.saturating_sub(power) >> power.saturating_sub(26)
}

pub const fn monotonic_ticks(nanoseconds: u64) -> u64 {
    nanoseconds >> MONOTONIC_SHIFT
}

/// One moment, on both scales.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Anchor {
    pub ticks: u64,
    /// Since the Unix epoch, by the clock of the stream's host.
    pub nanoseconds: u64,
}

impl Anchor {
    /// The present moment. `wall_offset` is the wall clock less the monotonic one when the stream began: a step of
    /// the wall clock must not stretch the calls around it.
    pub fn take(source: TickSource, wall_offset: u64, monotonic: impl Fn() -> u64) -> Self {
        if source == TickSource::Monotonic {
            let now = monotonic();
            return Self { ticks: monotonic_ticks(now), nanoseconds: now.wrapping_add(wall_offset) };
        }
        // A reading that the scheduler interrupted would skew every time near it, so keep the tightest of a few.
        let (mut best, mut best_width) = (Self::default(), u64::MAX);
        for _ in 0..3 {
            let before = counter_ticks();
            let now = monotonic();
            let width = counter_ticks().wrapping_sub(before);
            if width <= best_width {
                best = Self { ticks: before.wrapping_add(width / 2), nanoseconds: now.wrapping_add(wall_offset) };
                best_width = width;
            }
        }
        best
    }
}
