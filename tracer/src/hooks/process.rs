//! Calls that make or end a process.

use ckptrace_shared::event::Event;

use super::request::{Request, int_outcome};
use crate::files::File;
use crate::process::{children, life};
use crate::recorder::{forks, stream};

pub extern "C" fn fork(request: &Request) -> isize {
    let Some(thread) = children::share_descriptors() else { return request.forward() };
    let (parents_ring, interrupts_a_hook) = (stream::ring_address(), thread.is_in_a_hook());
    let (call, returned) = request.timed(thread);
    if returned as i32 != 0 {
        call.finish(&File::NONE, &Event { result: int_outcome(returned), ..Event::new(request.slot.op) });
        return returned;
    }
    forks::notice(thread);
    if interrupts_a_hook {
        children::adopt_interrupted_hook(parents_ring);
    }
    returned
}

/// A call in which glibc makes a child by itself.
pub extern "C" fn make_child(request: &Request) -> usize {
    children::share_descriptors();
    request.slot.next()
}

pub extern "C" fn vfork(request: &Request) -> usize {
    children::prepare_clone(libc::CLONE_VM);
    request.slot.next()
}

pub extern "C" fn clone(request: &Request) -> usize {
    children::prepare_clone(request.argument(2) as i32);
    request.slot.next()
}

pub extern "C" fn exit_at_once(request: &Request) -> usize {
    life::exit_at_once(request.argument(0) as u8);
    request.slot.next()
}
