//! `libckptrace-nodes.so`: a DMTCP plugin with which a job of several nodes checkpoints and restarts.
//!
//! It is loaded before DMTCP's own libraries, and stands in for a few of their functions. It needs nothing of the tracer.
//! `docs/reference/clusters.md` lists the faults that it cures.

// Only the `tracer` profile makes a library that is fit to load; the others build it to check it.
#![cfg_attr(panic = "abort", no_std)]

mod blas;
mod children;
mod cures;
mod dmtcp;
mod drain;
mod scan;
mod sockets;
mod store;
mod timer;

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ckptrace_shared::several_nodes::{REQUIRED_VARIABLE, missing_internal};

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = meet_dmtcp;

/// Relaxed, everywhere: only the constructor stores it, before the program begins.
static STANDS_ASIDE: AtomicBool = AtomicBool::new(false);
/// Relaxed, everywhere: as above.
static WANTS_SPEED: AtomicBool = AtomicBool::new(false);
/// DMTCP has a `close_range` of its own. Relaxed, everywhere: as above.
static GUARDS_RANGES: AtomicBool = AtomicBool::new(false);
const FAST: &CStr = c"CKPTRACE_FAST";

/// Half a cure would show only at the restart, when it is too late. So an unknown DMTCP gets none.
extern "C" fn meet_dmtcp() {
    if let Some(missing) = missing_internal(dmtcp::has_name) {
        STANDS_ASIDE.store(true, Relaxed);
        // SAFETY: the name ends with a zero byte.
        if !unsafe { libc::getenv(REQUIRED_VARIABLE.as_ptr()) }.is_null() {
            tell([b"error: --several-nodes does not recognise this DMTCP: its libraries lack ", missing.to_bytes()]);
            // SAFETY: the program has not begun, so nothing is left undone.
            unsafe { libc::_exit(1) };
        }
        if is_ssh() {
            let risk = b"warning: this job spans nodes and may not restart; the cures need a DMTCP that has ";
            tell([risk, missing.to_bytes()]);
        }
    }
    // SAFETY: the name ends with a zero byte, and so does a value.
    WANTS_SPEED.store(unsafe { libc::getenv(FAST.as_ptr()).as_ref() }.is_some_and(|&first| first != 0), Relaxed);
    GUARDS_RANGES.store(dmtcp::has_name(c"close_range"), Relaxed);
    dmtcp::find_all();
}

/// If not, each stand-in only passes its call on.
fn is_curing() -> bool {
    !STANDS_ASIDE.load(Relaxed)
}

/// As the job was launched: a restored process does not ask again.
fn is_fast() -> bool {
    is_curing() && WANTS_SPEED.load(Relaxed)
}

/// Whether this process is the one that DMTCP puts between a launcher and ssh.
fn is_ssh() -> bool {
    // SAFETY: glibc points it at a string.
    let name = unsafe { CStr::from_ptr(program_invocation_short_name) };
    name == c"dmtcp_ssh"
}

fn tell([first, second]: [&[u8]; 2]) {
    let parts = [&b"ckptrace: "[..], first, second, b"\n"];
    let vectors = parts.map(|part| libc::iovec { iov_base: part.as_ptr() as _, iov_len: part.len() });
    // SAFETY: the kernel only reads the slices.
    unsafe { libc::writev(libc::STDERR_FILENO, vectors.as_ptr(), vectors.len() as i32) };
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: it takes nothing, and does not return.
    unsafe { libc::abort() }
}
