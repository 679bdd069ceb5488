//! `libckptrace.so`: the hooks that run inside traced programs. `docs/architecture.md` explains the design.
//!
//! Nothing here calls `malloc`, takes a lock, or changes `errno`. The tracer's own I/O is raw system calls.

// Only the `tracer` profile makes a library that is fit to preload; the others build it to check it.
#![cfg_attr(panic = "abort", no_std)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("ckptrace traces x86-64 Linux programs that use glibc");

mod call;
mod clock;
mod descriptors;
mod dmtcp;
mod environment;
mod files;
mod flush;
mod foreign;
mod hooks;
mod lane;
mod lineage;
mod live;
mod names;
mod recent;
mod record;
mod ring;
mod settings;
mod stream;
mod symbols;
mod sys;
mod text;
mod thread;
mod trace_file;
mod warn;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { core::arch::asm!("ud2", options(noreturn)) }
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

/// Does what is unsafe in a hook, which may run under an allocator's lock. Hooks can come before this.
extern "C" fn construct() {
    let errno = foreign::errno();
    if call::enter().is_some() {
        hooks::end_stream_at_exit();
    }
    if !stream::is_exempt() {
        environment::publish();
    }
    foreign::set_errno(errno);
}

/// AddressSanitizer stops any program in which a preload comes before it, unless it is told not to.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
