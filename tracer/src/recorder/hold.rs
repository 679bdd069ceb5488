//! Keeps a stream from being replaced under a thread that is on a slow path. Only a failed `exec` replaces one while
//! other threads run.

use core::sync::atomic::Ordering::SeqCst;

use super::live::LIVE;
use crate::os::signals::SignalsBlocked;
use crate::os::task;

/// In the count of holds, while the stream is being replaced.
const REPLACING: u32 = 1 << 31;

/// While this lives, signals are blocked and the stream stays. A thread has one at a time.
pub struct Hold {
    _blocked: SignalsBlocked,
}

/// Whoever is waited for has signals blocked, so it cannot be suspended. The wait is bounded all the same.
pub(super) fn wait_until(is_over: &dyn Fn() -> bool) -> bool {
    (0..10_000).any(|_| {
        is_over() || {
            task::sleep_a_millisecond();
            false
        }
    })
}

impl Hold {
    #[inline(never)]
    pub fn new() -> Self {
        let _blocked = SignalsBlocked::new();
        // SeqCst, here and below: one word orders both sides, so either the replacer sees the hold and waits, or the
        // holder sees the mark and, later, the new stream whole.
        let take = || LIVE.holds.fetch_update(SeqCst, SeqCst, |holds| (holds < REPLACING).then_some(holds + 1)).is_ok();
        if !wait_until(&take) {
            LIVE.holds.fetch_add(1, SeqCst);
        }
        Self { _blocked }
    }
}

impl Drop for Hold {
    #[inline(never)]
    fn drop(&mut self) {
        // SeqCst: as in `new`.
        LIVE.holds.fetch_sub(1, SeqCst);
    }
}

/// Runs `replace` while no thread has a hold.
pub fn without_holds(replace: impl FnOnce()) {
    let _blocked = SignalsBlocked::new();
    // SeqCst, all three: as in `Hold::new`.
    LIVE.holds.fetch_or(REPLACING, SeqCst);
    wait_until(&|| LIVE.holds.load(SeqCst) == REPLACING);
    replace();
    LIVE.holds.fetch_and(!REPLACING, SeqCst);
}
