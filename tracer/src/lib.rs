//! `libckptrace.so`: the hooks that run inside traced programs.
//! `docs/reference/architecture.md` explains the design and its words.
//!
//! Nothing here calls `malloc`, waits without a bound, or changes `errno`. The tracer's own I/O is raw system calls.
//!
//! Each module below is a layer, and imports only from those after it: `hooks`, `process`, `files`, `recorder`, `os`.

// Only the `tracer` profile makes a library that is fit to preload; the others build it to check it.
#![cfg_attr(panic = "abort", no_std)]
// The unit tests run without the hooks, which would trace the tests themselves.
#![cfg_attr(test, allow(dead_code, unused_imports, unused_macros))]

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
compile_error!("ckptrace traces Linux programs that use glibc");

mod files;
#[cfg(not(test))]
mod hooks;
mod os;
mod process;
mod recorder;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    os::arch::trap()
}
