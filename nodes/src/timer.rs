//! Shortens the draining of sockets. DMTCP looks whether it is done only when a timer of 100 ms runs out.

use core::ffi::{CStr, c_void};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::{dmtcp, is_curing};

/// The place of `onTimeoutInterval` among the virtual functions of a `jalib::JMultiSocketProgram`.
const LOOK: usize = 5;
/// The timer that this module knows, in seconds.
const USUAL: f64 = 0.1;
/// DMTCP warns after 102 looks, which it takes for 10 s. The late looks make up for the early ones.
const LONGEST_MS: u32 = 135;
const FAST: &CStr = c"CKPTRACE_FAST";

/// Relaxed, everywhere: only the constructor stores it, before the program begins.
static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// The timers so far in this drain; 0 if it is left alone. Relaxed, everywhere: only DMTCP's checkpoint thread uses it.
static WAITED_MS: AtomicU32 = AtomicU32::new(0);

/// For the constructor, since a program may change its environment.
pub fn read_setting() {
    // SAFETY: the name ends with a zero byte, and so does a value.
    IS_WANTED.store(unsafe { libc::getenv(FAST.as_ptr()).as_ref() }.is_some_and(|&first| first != 0), Relaxed);
}

/// # Safety
/// `drainer` must be a `jalib::JMultiSocketProgram`.
#[unsafe(export_name = "_ZN5jalib19JMultiSocketProgram14monitorSocketsEd")]
pub unsafe extern "C" fn drain(drainer: *mut c_void, seconds: f64) {
    // SAFETY: the object starts with the address of its virtual functions, and these lie amid DMTCP's other tables.
    let look = || unsafe { *(*drainer.cast::<*const *const ()>()).add(LOOK) };
    // Unless the looks come here, nothing would lengthen the timer again.
    let is_known = || [look_at_sockets as *const (), look_at_ssh as *const ()].contains(&look());
    let hurries = IS_WANTED.load(Relaxed) && is_curing() && seconds == USUAL && dmtcp::SET_TIMER.exists() && is_known();
    WAITED_MS.store(hurries.into(), Relaxed);
    dmtcp::DRAIN.get()(drainer, if hurries { as_seconds(1) } else { seconds });
}

#[unsafe(export_name = "_ZN5dmtcp19KernelBufferDrainer17onTimeoutIntervalEv")]
pub extern "C" fn look_at_sockets(drainer: *mut c_void) {
    dmtcp::LOOK_AT_SOCKETS.get()(drainer);
    lengthen(drainer);
}

#[unsafe(export_name = "_ZN5dmtcp10SSHDrainer17onTimeoutIntervalEv")]
pub extern "C" fn look_at_ssh(drainer: *mut c_void) {
    dmtcp::LOOK_AT_SSH.get()(drainer);
    lengthen(drainer);
}

fn lengthen(drainer: *mut c_void) {
    let waited = WAITED_MS.load(Relaxed);
    if waited > 0 {
        WAITED_MS.store(waited.saturating_add(timer_after(waited)), Relaxed);
        dmtcp::SET_TIMER.get()(drainer, as_seconds(timer_after(waited)));
    }
}

const fn timer_after(waited_ms: u32) -> u32 {
    match waited_ms / 4 {
        0 => 1,
        part @ ..LONGEST_MS => part,
        _ => LONGEST_MS,
    }
}

const _: () = {
    let (mut looks, mut waited) = (0, 0);
    while looks < 102 {
        (looks, waited) = (looks + 1, waited + timer_after(waited));
    }
    assert!(waited >= 10_200, "the warning would come early");
};

/// DMTCP sleeps for the whole milliseconds and spins for the rest, so this must not round down.
fn as_seconds(milliseconds: u32) -> f64 {
    f64::from(milliseconds) / 1e3 + 2e-6
}

#[cfg(test)]
#[test]
fn the_setting_has_the_shared_name() {
    assert_eq!(FAST.to_bytes(), ckptrace_shared::settings::FAST.as_bytes());
}
