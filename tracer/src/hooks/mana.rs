//! The functions of MANA's plugin, in the upper half.

use ckptrace_shared::event::{Op, unseen};

use super::libraries::mark_unseen;
use super::request::{Request, Slot};
use crate::os::arch::{stub, stubs};
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::Object;
use crate::process::mana;

stub!(open_file, before, note_mpi_io, Op::Unseen, 0, "PMPI_File_open");

extern "C" fn note_mpi_io(request: &Request) -> usize {
    mark_unseen(unseen::MANA_MPI_IO);
    request.slot.next()
}

/// Hooks `object` if it is MANA's plugin.
pub fn hook(object: &Object, redirections: &mut Redirections) {
    if object.symbols.definition(mana::SIGN).is_none() {
        return;
    }
    let mut editor = Editor::new(object);
    let hook = open_file as *const () as usize;
    // SAFETY: it is a stub.
    let slot = unsafe { &*(stubs::slot_of(hook) as *const Slot) };
    for name in [slot.name(), c"MPI_File_open"] {
        if let Some(symbol) = object.symbols.definition(name) {
            slot.lead_to(object.symbols.address(symbol));
            // SAFETY: the stub now leads to this very function.
            unsafe { redirections.redirect(&mut editor, symbol, hook) };
        }
    }
}
