//! Calls that map a file, and that end or move a mapping.

use ckptrace_shared::event::{Event, Op};

use super::journal;
use super::request::{Request, Slot, outcome};
use crate::files::mappings;
use crate::os::arch::{page_bytes, stub, stubs};
use crate::os::patch::{self, Editor};
use crate::os::symbols::Object;
use crate::process::{self, checkpoint};

pub extern "C" fn map(request: &Request) -> isize {
    let [_, length, protection, flags, fd, offset] = request.arguments;
    if flags as i32 & libc::MAP_ANONYMOUS != 0 || (fd as i32) < 0 {
        return request.forward();
    }
    let _guard = journal::before_more_than_appending(fd as i32, flags as i32 & libc::MAP_SHARED != 0);
    let can_write = flags as i32 & libc::MAP_SHARED != 0 && protection as i32 & libc::PROT_WRITE != 0;
    request.on_descriptor(&|file, _, returned| {
        if returned != -1 && file.keeps_data() && !checkpoint::is_under_way() {
            mappings::add(file, returned as usize..returned as usize + length, can_write);
        }
        let result = if returned == -1 { outcome(returned) } else { 0 };
        Event { offset: offset as u64, size: length as u64, ..request.event(can_write.into(), result) }
    })
}

stub!(unmap_stub, padded, unmap, Op::Unseen, 0, "munmap");
stub!(remap_stub, padded, remap, Op::Unseen, 0, "mremap");

/// Hooks the calls that `object` makes of `munmap` and `mremap`.
///
/// The tracer must not export those names. UCX and Open MPI look them up and write over the code, to hear of memory
/// that `free` gives back. If they got a stub instead of glibc's code, they would go on sending from stale pages.
pub fn hook(object: &Object) {
    let mut editor = Editor::new(object);
    for stub in [unmap_stub as *const () as usize, remap_stub as *const () as usize] {
        // SAFETY: it is a stub.
        let slot = unsafe { &*(stubs::slot_of(stub) as *const Slot) };
        if let Some(function) = slot.lead_to_first() {
            // SAFETY: the stub leads to this very function.
            unsafe { patch::rebind(&mut editor, slot.name(), function, stub) };
        }
    }
}

/// Allocators call it under their locks and before the tracer starts, so it enters the tracer only for a file.
extern "C" fn unmap(request: &Request) -> isize {
    let [start, length, ..] = request.arguments;
    let in_page = page_bytes() - 1;
    if start & in_page == 0
        && let Some(end) = start.checked_add(length).and_then(|end| end.checked_add(in_page))
        && let addresses = (start..end & !in_page)
        && length > 0
        && mappings::are_any_in(&addresses)
        && let Some(thread) = process::enter()
    {
        mappings::end(thread, addresses);
    }
    request.forward()
}

extern "C" fn remap(request: &Request) -> isize {
    let ([start, old_length, length, ..], returned) = (request.arguments, request.forward());
    if returned != -1 && old_length > 0 {
        mappings::moved(start, returned as usize..returned as usize + length);
    }
    returned
}
