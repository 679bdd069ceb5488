//! What DMTCP calls in a plugin.

use core::ffi::{CStr, c_char};

use ckptrace_shared::event::Op;

use crate::os::cells::{Address, Flag};
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::{self, Object};
use crate::process::dmtcp::{REGISTER, SKIP_HOOK, plugin_interface};
use crate::process::{checkpoint, heap, journal, zombies};
use crate::recorder::restorable;

const INITIALIZE: &CStr = c"dmtcp_initialize_plugin";

const PRESUSPEND: i32 = 15;
const PRECHECKPOINT: i32 = 16;
const RESUME: i32 = 17;
const RESTART: i32 = 18;
const RUNNING: i32 = 19;
const THREAD_RESUME: i32 = 20;

/// Keeps the ring out of the image, and keeps DMTCP from revoking it.
///
/// # Safety
/// `area` must point to DMTCP's `Area`, which starts with the address of a mapping.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dmtcp_skip_memory_region_ckpting(area: *mut usize) -> i32 {
    // SAFETY: the caller vouches for it.
    unsafe { skip(area, symbols::after_tracer(SKIP_HOOK).unwrap_or(0)) }
}

/// The skip hook of a plugin that is loaded before the tracer, as MANA's is.
static EARLIER_SKIP_HOOK: Address = Address::new();

/// Puts the tracer before the skip hook of `object`, if that has the first. Few pass the question on.
pub fn come_before_skip_hook(object: &Object, redirections: &mut Redirections) {
    unsafe extern "C" fn skip_first(area: *mut usize) -> i32 {
        // SAFETY: it is called in place of a skip hook.
        unsafe { skip(area, EARLIER_SKIP_HOOK.get()) }
    }
    if let Some(symbol) = object.symbols.definition(SKIP_HOOK).filter(|_| EARLIER_SKIP_HOOK.get() == 0) {
        EARLIER_SKIP_HOOK.set(object.symbols.address(symbol));
        // SAFETY: the new function leads to this very one.
        unsafe { redirections.redirect(&mut Editor::new(object), symbol, skip_first as *const () as usize) };
    }
}

/// `next` is 0 or the address of another skip hook.
#[inline(never)]
unsafe fn skip(area: *mut usize, next: usize) -> i32 {
    // SAFETY: the caller vouches for both.
    unsafe {
        if restorable::is_shared_ring(*area) {
            return 1;
        }
        core::mem::transmute::<usize, Option<extern "C" fn(*mut usize) -> i32>>(next).map_or(0, |next| next(area))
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
    register(hear);
    if let Some(next) = symbols::after_tracer(INITIALIZE) {
        // SAFETY: that is its signature.
        unsafe { core::mem::transmute::<usize, extern "C" fn()>(next)() };
    }
}

/// The pause is timed by a plugin of its own.
static HAS_TIMER: Flag = Flag::new();

/// The function that registers the first of the plugins that are loaded before the tracer.
static FIRST_INITIALIZER: Address = Address::new();

/// Registers the timer before the plugin of `object`, if that is the first.
///
/// A plugin hears of a checkpoint before those that register after it, and of its end after them. DMTCP's own drain
/// and refill sockets there, and MANA holds the ranks in their MPI calls, all while the application stands still.
pub fn come_before_plugins(object: &Object, redirections: &mut Redirections) {
    extern "C" fn initialize_first() {
        if !HAS_TIMER.get() {
            HAS_TIMER.set(true);
            register(time_phases);
        }
        // SAFETY: it is the function that this one is called in place of.
        unsafe { core::mem::transmute::<usize, extern "C" fn()>(FIRST_INITIALIZER.get())() };
    }
    if let Some(symbol) = object.symbols.definition(INITIALIZE).filter(|_| FIRST_INITIALIZER.get() == 0) {
        FIRST_INITIALIZER.set(object.symbols.address(symbol));
        // SAFETY: the new function leads to this very one.
        unsafe { redirections.redirect(&mut Editor::new(object), symbol, initialize_first as *const () as usize) };
    }
}

#[inline(never)]
fn register(hear: extern "C" fn(i32, usize)) {
    if let Some((register, interface)) = symbols::first(REGISTER).zip(plugin_interface()) {
        journal::expect_checkpoints();
        let texts = [interface, c"", c"ckptrace", c"", c"", c"I/O tracer"].map(CStr::as_ptr);
        // SAFETY: it has this signature in DMTCP 3, 4 and 5.
        unsafe {
            core::mem::transmute::<usize, extern "C" fn(PluginDescriptor)>(register)(PluginDescriptor { texts, hear })
        };
    }
}

extern "C" fn hear(event: i32, data: usize) {
    // SAFETY: DMTCP has every other thread suspended from PRECHECKPOINT until after RESUME or RESTART.
    unsafe {
        match event {
            PRECHECKPOINT => checkpoint::begin(),
            RESUME => checkpoint::resume(),
            RESTART => checkpoint::restart(),
            RUNNING => checkpoint::mark_running(),
            THREAD_RESUME => checkpoint::release_thread(),
            _ => {}
        }
    }
    if !HAS_TIMER.get() {
        time_pause(event, data);
    }
}

extern "C" fn time_phases(event: i32, data: usize) {
    if event == PRECHECKPOINT {
        checkpoint::mark(Op::Suspended, (0, 0));
    }
    time_pause(event, data);
}

extern "C" fn time_pause(event: i32, _data: usize) {
    match event {
        PRESUSPEND => checkpoint::mark(Op::Presuspend, (0, 0)),
        PRECHECKPOINT => {
            // SAFETY: DMTCP has suspended every other thread.
            unsafe { zombies::note() };
            journal::begin_pause();
        }
        RESUME => {
            journal::end_pause(false);
            checkpoint::end_pause();
        }
        RESTART => {
            // SAFETY: the other threads stay suspended until every plugin has heard of the restart.
            unsafe { heap::forget_old_break() };
            zombies::revive();
            journal::end_pause(true);
        }
        _ => {}
    }
}
