//! Lets a program with OpenBLAS fork, as NumPy's and R's do for any child process.
//!
//! OpenBLAS ends its threads in a handler of `fork`. DMTCP runs that under a lock which an ending thread needs, so the
//! program would hang. The threads are therefore ended first, and the handler finds nothing left to do.

use core::ffi::{CStr, c_char, c_void};
use core::ptr::null;

use ckptrace_shared::programs::base_name;

const HANDLER: &CStr = c"blas_thread_shutdown_";

/// NumPy, SciPy and others each bring a copy of their own.
type Paths = [*const c_char; 16];

pub fn end_threads() {
    unsafe extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> i32 {
        // SAFETY: the loader passes a loaded object, and `end_threads` its list.
        let (path, paths) = unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *paths.cast::<Paths>()) };
        // Some systems load it as `libblas`.
        let is_blas = base_name(path.to_bytes()).windows(4).any(|part| part == b"blas");
        paths.iter_mut().filter(|place| is_blas && place.is_null()).take(1).for_each(|place| *place = path.as_ptr());
        0
    }
    let mut paths: Paths = [null(); _];
    // SAFETY: the list outlives the walk, and a program does not unload its BLAS while it forks. The handler takes
    // nothing, and `fork` is about to call it anyway.
    unsafe {
        libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast());
        for path in paths.into_iter().take_while(|path| !path.is_null()) {
            let library = libc::dlopen(path, libc::RTLD_NOLOAD | libc::RTLD_LAZY);
            if !library.is_null() {
                let handler = libc::dlsym(library, HANDLER.as_ptr());
                core::mem::transmute::<*mut c_void, Option<extern "C" fn() -> i32>>(handler).map(|handler| handler());
                libc::dlclose(library);
            }
        }
    }
}
