//! What DMTCP calls in a plugin.

use core::ffi::{CStr, c_char};

use ckptrace_shared::event::Op;

use crate::os::symbols;
use crate::process::checkpoint;
use crate::process::life::SKIP_HOOK;
use crate::recorder::restorable;

const PRESUSPEND: i32 = 15;
const PRECHECKPOINT: i32 = 16;
const RESUME: i32 = 17;
const RESTART: i32 = 18;
const RUNNING: i32 = 19;

/// Keeps the ring out of the image, and keeps DMTCP from revoking it.
///
/// # Safety
/// `area` must point to DMTCP's `Area`, which starts with the address of a mapping.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dmtcp_skip_memory_region_ckpting(area: *mut usize) -> i32 {
    // SAFETY: the caller vouches for `area`, and any other definition has this signature.
    unsafe {
        if restorable::is_shared_ring(*area) {
            return 1;
        }
        symbols::after_tracer(SKIP_HOOK)
            .map_or(0, |next| core::mem::transmute::<usize, extern "C" fn(*mut usize) -> i32>(next)(area))
    }
}

#[repr(C)]
struct PluginDescriptor {
    /// The versions of the plugin interface and of DMTCP, then the name, author, address and description.
    texts: [*const c_char; 6],
    hear: extern "C" fn(i32, usize),
}

#[unsafe(no_mangle)]
pub extern "C" fn dmtcp_initialize_plugin() {
    let texts = [c"4", c"", c"ckptrace", c"", c"", c"I/O tracer"].map(CStr::as_ptr);
    // SAFETY: both functions have these signatures in DMTCP 3, 4 and 5.
    unsafe {
        if let Some(register) = symbols::first(c"dmtcp_register_plugin") {
            core::mem::transmute::<usize, extern "C" fn(PluginDescriptor)>(register)(PluginDescriptor { texts, hear });
        }
        if let Some(next) = symbols::after_tracer(c"dmtcp_initialize_plugin") {
            core::mem::transmute::<usize, extern "C" fn()>(next)();
        }
    }
}

extern "C" fn hear(event: i32, _data: usize) {
    // SAFETY: DMTCP has every other thread suspended from PRECHECKPOINT until after RESUME or RESTART.
    unsafe {
        match event {
            PRESUSPEND => checkpoint::mark(Op::Presuspend, (0, 0)),
            PRECHECKPOINT => checkpoint::begin(),
            RESUME => checkpoint::resume(),
            RESTART => checkpoint::restart(),
            RUNNING => checkpoint::mark(Op::Running, (0, 0)),
            _ => {}
        }
    }
}
