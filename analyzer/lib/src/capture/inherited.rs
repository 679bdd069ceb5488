//! What this process inherited and Rust's runtime then changed, so that a job can be handed the original.

#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::signal::SigSet;

/// The runtime ignores the first, and `run` cannot wait for its command while the second is ignored.
const CHANGED_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];

struct Inherited {
    ignored: [bool; CHANGED_SIGNALS.len()],
    mask: SigSet,
    /// The runtime opens `/dev/null` on each standard descriptor that it finds closed.
    closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

// SAFETY: the loader calls each entry of this section once, before `main`, as a C function.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_THE_RUNTIME: extern "C" fn() = remember;

extern "C" fn remember() {
    // SAFETY: this only asks about a descriptor.
    let is_closed = |descriptor| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0;
    INHERITED.get_or_init(|| Inherited {
        ignored: CHANGED_SIGNALS.map(is_ignored),
        mask: SigSet::thread_get_mask().unwrap_or(SigSet::empty()),
        closed: [0, 1, 2].map(is_closed),
    });
}

/// Makes the next `exec` start as this process did.
pub fn restore() {
    let Some(inherited) = INHERITED.get() else { return };
    for (signal, ignored) in CHANGED_SIGNALS.into_iter().zip(inherited.ignored) {
        set_ignored(signal, ignored);
    }
    for (descriptor, _) in (0..).zip(inherited.closed).filter(|&(_, closed)| closed) {
        // SAFETY: the descriptor stays open for as long as this program runs.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    // Setting a mask that the kernel gave us cannot fail.
    let _ = inherited.mask.thread_set_mask();
}

/// Makes `command` start as this process did.
pub fn pass_on(command: &mut Command) {
    // SAFETY: `restore` allocates nothing and makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(|| {
            restore();
            Ok(())
        })
    };
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ignores `signal`, or gives it its default action.
pub fn set_ignored(signal: i32, ignored: bool) {
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}
