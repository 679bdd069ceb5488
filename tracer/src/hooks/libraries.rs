//! Makes the tracer's names match those that the process really has.
//!
//! Programs test for a function by its name, so the tracer must define none that nothing else does. It exports only
//! the C library's names, and hides those that this C library lacks. Any other function is hooked where it is defined,
//! once its library is there.

use core::ffi::CStr;

use ckptrace_shared::event::{Direction, NO_FILE, Op, unseen};

use super::request::{Request, Slot};
use super::{dmtcp, mana, mapping, mpi_table, pool, restore_buffer, under_stdio};
use crate::files::{self, names};
use crate::os::arch::stubs;
use crate::os::cells::{Flag, Number};
use crate::os::foreign::Reader;
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::{self, Object};
use crate::os::{accounting, loader};
use crate::process;
use crate::recorder::record;

/// The loader's count of loads when the objects were last looked at.
static LOADS_SEEN: Number = Number::new();
static HAS_HIDDEN_NAMES: Flag = Flag::new();
/// What the loader reads of each library before it maps it.
const LOADER_READ_BYTES: usize = 832;

pub fn hook_new_ones() {
    let loads = loader::load_count();
    let loads_before = LOADS_SEEN.swap(loads);
    let Some(tracer) = symbols::tracer().filter(|_| loads != loads_before).map(|tracer| tracer.object()) else {
        return;
    };
    if loads_before != 0 {
        accounting::note(Direction::Read, (loads - loads_before) as usize * LOADER_READ_BYTES);
    }
    let mut redirections = Redirections::new();
    if loads_before == 0 {
        hide_absent_names(&tracer, &mut redirections);
        under_stdio::follow_stdio();
    }
    // New objects come last. What a library before the tracer defines is left to that library, as with any preload.
    let (mut old, mut is_past_tracer) = (loader::object_count().saturating_sub(loads - loads_before), false);
    let mut is_new_program = loads_before == 0;
    loader::for_each_object(&mut |object| {
        if is_past_tracer && (old == 0 || loads_before == 0) {
            hook(object, &tracer, &mut redirections);
        }
        if is_past_tracer && (old == 0 || loads_before == 0) || core::mem::take(&mut is_new_program) {
            mapping::hook(object);
        }
        old = old.saturating_sub(1);
        is_past_tracer |= object.is_tracer();
        if loads_before == 0 {
            restore_buffer::hook(object, &mut redirections);
        }
        if !is_past_tracer && loads_before == 0 {
            dmtcp::come_before_skip_hook(object, &mut redirections);
            dmtcp::come_before_plugins(object, &mut redirections);
            mana::hook(object, &mut redirections);
        }
    });
    if !redirections.finish() {
        mark_unseen(unseen::LATE_HOOKS);
    }
}

fn hide_absent_names(tracer: &Object, redirections: &mut Redirections) {
    let Some(c_library) = symbols::c_library().map(|library| library.object()) else { return };
    let mut editor = Editor::new(tracer);
    for symbol in tracer.symbols.definitions().filter(|&symbol| !is_callback(tracer.symbols.name(symbol))) {
        let name = tracer.symbols.name(symbol);
        if c_library.symbols.definition(name).is_none() && symbols::after_tracer(name).is_none() {
            HAS_HIDDEN_NAMES.set(true);
            // SAFETY: the symbol is the tracer's.
            unsafe { redirections.hide(&mut editor, symbol) };
        }
    }
}

/// Whether `name` is exported for others to find, and stands in for no function.
fn is_callback(name: &CStr) -> bool {
    [&b"dmtcp_"[..], b"__asan_", b"__gmon_"].iter().any(|prefix| name.to_bytes().starts_with(prefix))
}

fn hook(object: &Object, tracer: &Object, redirections: &mut Redirections) {
    let mut editor = Editor::new(object);
    mpi_table::hook(object, &mut editor, redirections);
    pool::hook(object, &mut editor, redirections);
    // Before glibc 2.34, some of its functions come with librt, libdl or libutil.
    for hidden in
        tracer.symbols.definitions().take_while(|_| HAS_HIDDEN_NAMES.get()).filter(|symbol| symbol.is_hidden())
    {
        let stub = tracer.symbols.address(hidden);
        // SAFETY: the tracer hides only stubs.
        let slot = unsafe { &*(stubs::slot_of(stub) as *const Slot) };
        // A stub serves one definition at a time.
        if let Some(symbol) = object.symbols.definition(slot.name()).filter(|_| !is_in_use(slot.name(), stub..stub + 1))
        {
            slot.lead_to(object.symbols.address(symbol));
            // SAFETY: the stub now leads to this very function.
            unsafe { redirections.redirect(&mut editor, symbol, stub) };
        }
    }
}

/// Whether the definition of `name` in some loaded library has been redirected to one of `stubs`.
#[inline(never)]
pub fn is_in_use(name: &CStr, stubs: core::ops::Range<usize>) -> bool {
    let mut is_found = false;
    loader::for_each_object(&mut |object| {
        let address = object.symbols.definition(name).map(|symbol| object.symbols.address(symbol));
        is_found |= !object.is_tracer() && address.is_some_and(|address| stubs.contains(&address));
    });
    is_found
}

#[inline(never)]
pub fn mark_unseen(way: u64) {
    process::enter().inspect(|thread| record::mark(thread, Op::Unseen, NO_FILE, (0, way)));
}

/// `dlopen` and `dlmopen`. The slot's index is that of the name, which the flags follow.
pub extern "C" fn load(request: &Request) -> usize {
    let flags = request.indexed(1) as i32;
    let is_elsewhere = request.slot.index() == 1 && request.argument(0) as libc::Lmid_t != libc::LM_ID_BASE;
    if (is_elsewhere || flags & libc::RTLD_DEEPBIND != 0)
        && flags & libc::RTLD_NOLOAD == 0
        && let Some(library) = Reader::wary().string(request.indexed(0))
        && let Some(thread) = process::enter()
    {
        // Its calls go straight to the C library, and may move any position.
        files::share_all();
        let way = if is_elsewhere { unseen::NAMESPACE } else { unseen::DEEPBIND };
        record::mark(thread, Op::Unseen, names::of_library(thread, library), (0, way));
    }
    // A program that is built for gprof has its own, so nobody will tell us of the new library.
    if !symbols::is_tracers(c"__gmon_start__") {
        mark_unseen(unseen::LATE_HOOKS);
    }
    request.slot.next()
}
