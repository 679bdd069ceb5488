//! The functions of MANA's plugin, in the upper half.

use core::ffi::CStr;

use ckptrace_shared::event::{Op, unseen};

use super::dmtcp;
use super::libraries::mark_unseen;
use super::request::{Request, Slot};
use crate::os::arch::{stub, stubs};
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::Object;
use crate::process::mana;

stub!(open_file, before, note_mpi_io, Op::Unseen, 0, "PMPI_File_open");
stub!(initialize, before, register_before_mana, Op::Unseen, 0, "dmtcp_initialize_plugin");

extern "C" fn note_mpi_io(request: &Request) -> usize {
    mark_unseen(unseen::MANA_MPI_IO);
    request.slot.next()
}

/// MANA holds the ranks in their MPI calls from its own PRESUSPEND on, a second or so before the tracer's.
extern "C" fn register_before_mana(request: &Request) -> usize {
    dmtcp::register_timer();
    request.slot.next()
}

/// Hooks `object` if it is MANA's plugin.
pub fn hook(object: &Object, redirections: &mut Redirections) {
    if object.symbols.definition(mana::SIGN).is_none() {
        return;
    }
    let mut editor = Editor::new(object);
    let hooks: [(extern "C" fn(), Option<&CStr>); 3] =
        [(open_file, None), (open_file, Some(c"MPI_File_open")), (initialize, None)];
    for (hook, alias) in hooks {
        // SAFETY: it is a stub.
        let slot = unsafe { &*(stubs::slot_of(hook as usize) as *const Slot) };
        if let Some(symbol) = object.symbols.definition(alias.unwrap_or(slot.name())) {
            slot.lead_to(object.symbols.address(symbol));
            // SAFETY: the stub now leads to this very function.
            unsafe { redirections.redirect(&mut editor, symbol, hook as usize) };
        }
    }
}
