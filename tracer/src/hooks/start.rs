//! What the loader and the sanitizers call before `main`.

use core::ffi::{c_char, c_void};

use super::libraries;
use crate::os::{foreign, patch};
use crate::process::{self, environment, life};

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

/// Does what is unsafe in a hook, which may run under an allocator's lock. Hooks can come before this.
extern "C" fn construct() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
    }
    extern "C" fn end_stream(status: i32, _: *mut c_void) {
        life::exit(status as u8);
    }
    let errno = foreign::errno();
    patch::bypass_interceptors();
    libraries::hook_new_ones();
    if process::enter().is_some() {
        // SAFETY: the library is never unloaded, so the handler stays.
        unsafe { on_exit(end_stream, core::ptr::null_mut()) };
    }
    if !life::is_exempt() {
        environment::publish();
    }
    foreign::set_errno(errno);
}

/// The start-up code that compilers put into every library calls this, if anyone defines it, before that library's
/// constructors. By then the loader has relocated all the libraries that came with it, and still holds its lock.
/// Wrapping `dlopen` would be too late for the constructors, and would change whose search path it uses.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    let errno = foreign::errno();
    libraries::hook_new_ones();
    foreign::set_errno(errno);
}

/// AddressSanitizer stops any program in which a preload comes before it, unless it is told not to.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
