//! Keeps signals away from the tracer, and the tracer's signals away from the program.

use super::Errno;

/// While this lives the thread runs no handler, so it is neither cancelled nor suspended for a checkpoint.
pub struct SignalsBlocked(u64);

impl SignalsBlocked {
    #[inline(never)]
    pub fn new() -> Self {
        let (all, mut before) = (u64::MAX, 0u64);
        // SAFETY: the kernel reads one mask and writes the other.
        _ = unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const all, &raw mut before, 8) };
        Self(before)
    }
}

impl Drop for SignalsBlocked {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: the kernel only reads the mask.
        _ = unsafe { raw!(SYS_rt_sigprocmask, libc::SIG_SETMASK, &raw const self.0, 0, 8) };
    }
}

/// Two errors come with a signal, which would kill the program once it is unblocked.
pub fn discard_signal_for(error: &Errno) {
    let signal = match error.0 {
        libc::EPIPE => libc::SIGPIPE,
        libc::EFBIG => libc::SIGXFSZ,
        _ => return,
    };
    let (set, no_wait) = (1u64 << (signal - 1), libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: the kernel only reads the set and the time.
    _ = unsafe { raw!(SYS_rt_sigtimedwait, &raw const set, 0, &raw const no_wait, 8) };
}

/// The start and length of the alternate signal stack, if the thread is on it.
pub fn active_signal_stack() -> Option<(usize, usize)> {
    let mut stack = libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the kernel writes `stack`.
    _ = unsafe { raw!(SYS_sigaltstack, 0, &raw mut stack) };
    (stack.ss_flags & libc::SS_ONSTACK != 0).then_some((stack.ss_sp as usize, stack.ss_size))
}
