//! Keeps a node that has drained its sockets from running ahead of the others.
//!
//! A socket counts as drained when its data ends with a marker. A node that is done waits only for its own processes
//! before it sends handshakes, and these hide the marker from a slower node for ever. A barrier of the coordinator's
//! would cure that, but end a computation in which some process lacks this plugin. So the processes that have it count
//! themselves in the coordinator's key-value store, and wait only for each other.

use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::time::Duration;

use crate::{dmtcp, sockets, store};

const STILL_DRAINING: &CStr = c"draining";
/// A process that died while it drained is counted for ever. After this long, the others go on as DMTCP alone would.
const PATIENCE: Duration = Duration::from_secs(120);

/// Relaxed, everywhere: only DMTCP's checkpoint thread uses it.
static IS_COUNTED: AtomicBool = AtomicBool::new(false);

/// DMTCP has a barrier of all processes between this and the draining, so the count is whole before it falls.
pub fn begin() {
    // A job of one node sends no message, and its pause stays as it is.
    IS_COUNTED.store(sockets::any_leaves_node() && add(1).is_some(), Relaxed);
}

/// Returns when every counted process has drained its sockets.
pub fn end() {
    if !IS_COUNTED.swap(false, Relaxed) {
        return;
    }
    let (mut left, mut waited) = (add(-1), Duration::ZERO);
    while left.is_some_and(|left| left > 0) && waited < PATIENCE {
        // Ever more rarely, since thousands may be asking.
        let pause = (waited / 4).clamp(Duration::from_millis(5), Duration::from_secs(1));
        let time = libc::timespec { tv_sec: pause.as_secs() as _, tv_nsec: pause.subsec_nanos().into() };
        // SAFETY: the kernel only reads `time`.
        unsafe { dmtcp::SYSCALL.get()(libc::SYS_nanosleep, &raw const time, 0i64) };
        (left, waited) = (add(0), waited + pause);
    }
}

/// Each checkpoint has its own count, so that one which went wrong does not delay the next.
fn add(amount: i64) -> Option<i64> {
    store::add(STILL_DRAINING, dmtcp::GENERATION.get()(), amount)
}
