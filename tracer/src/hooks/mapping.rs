//! Calls that map a file, and that end or move a mapping.

use ckptrace_shared::event::Event;

use super::journal;
use super::request::{Request, outcome};
use crate::files::mappings;
use crate::os::arch::page_bytes;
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

/// Allocators call it under their locks and before the tracer starts, so it enters the tracer only for a file.
pub extern "C" fn unmap(request: &Request) -> usize {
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
    request.slot.next()
}

pub extern "C" fn remap(request: &Request) -> isize {
    let ([start, old_length, length, ..], returned) = (request.arguments, request.forward());
    if returned != -1 && old_length > 0 {
        mappings::moved(start, returned as usize..returned as usize + length);
    }
    returned
}
