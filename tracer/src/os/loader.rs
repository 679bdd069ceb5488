//! Walks all loaded objects, under the loader's lock. So this is for constructors, and never for a hook.

use core::ffi::c_void;

use super::symbols::{self, Object};

type Visitor<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;

/// `visit` says whether it has seen enough.
#[inline(never)]
fn walk(mut visit: Visitor) {
    extern "C" fn call(info: &libc::dl_phdr_info, _: usize, visit: *mut c_void) -> i32 {
        // SAFETY: `walk` passed it, and waits.
        (!symbols::is_in_vdso(info.dlpi_phdr as usize) && unsafe { (*visit.cast::<Visitor>())(info) }).into()
    }
    type Iterate = extern "C" fn(extern "C" fn(&libc::dl_phdr_info, usize, *mut c_void) -> i32, *mut c_void) -> i32;
    // glibc's own, because a sanitizer's wrapper may not be ready yet.
    if let Some(iterate) = symbols::in_c_library(c"dl_iterate_phdr") {
        // SAFETY: that is its signature.
        unsafe { core::mem::transmute::<usize, Iterate>(iterate)(call, (&raw mut visit).cast()) };
    }
}

/// In the order in which they were loaded.
#[inline(never)]
pub fn for_each_object(visit: &mut dyn FnMut(&Object)) {
    walk(&mut |info| {
        // SAFETY: the loader keeps an object's program headers while the object is loaded.
        let segments = unsafe { core::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        visit(&Object::new(info.dlpi_addr as usize, segments));
        false
    });
}

/// How many objects are loaded now.
pub fn object_count() -> u64 {
    let mut count = 0;
    walk(&mut |_| {
        count += 1;
        false
    });
    count
}

/// How many objects were ever loaded.
pub fn load_count() -> u64 {
    let mut count = 0;
    walk(&mut |info| {
        count = info.dlpi_adds;
        true
    });
    count
}
