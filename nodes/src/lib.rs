//! `libckptrace-nodes.so`: a DMTCP plugin with which a job of several nodes checkpoints and restarts.
//!
//! It is loaded before DMTCP's own libraries, and stands in for five of their functions. It needs nothing of the tracer.
//! `docs/reference/clusters.md` lists the faults that it cures.

// Only the `tracer` profile makes a library that is fit to load; the others build it to check it.
#![cfg_attr(panic = "abort", no_std)]

mod cures;
mod dmtcp;

use ckptrace_shared::several_nodes::INTERNALS;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = refuse_unknown_dmtcp;

/// Half a cure would show only at the restart, when it is too late.
extern "C" fn refuse_unknown_dmtcp() {
    if let Some(missing) = INTERNALS.into_iter().find(|name| !dmtcp::has_name(name)) {
        let problem = b"error: --several-nodes does not recognise this DMTCP: its libraries lack ";
        tell([problem, missing.to_bytes()]);
        // SAFETY: the program has not begun, so nothing is left undone.
        unsafe { libc::_exit(1) };
    }
    dmtcp::find_all();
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
