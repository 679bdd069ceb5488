//! Calls that make or end a process.

use core::ffi::c_void;

use ckptrace_shared::event::Event;
use ckptrace_shared::metadata::Ending;

use super::request::Request;
use crate::call::{self, int_outcome};
use crate::files::{self, File};
use crate::live::{LIVE, Phase};
use crate::thread::Thread;
use crate::{dmtcp, ring, stream, sys};

/// The calling thread, once every descriptor is marked as one that another process may move.
pub fn share_descriptors() -> Option<&'static Thread> {
    // DMTCP's gzip gets them too, but uses none, and the application should not pay for that from then on.
    call::enter().inspect(|_| {
        if !dmtcp::is_checkpointing() {
            files::share_all()
        }
    })
}

/// Whether this is a child of `vfork` or the like, which runs in the memory of the process that the stream belongs to.
pub fn is_guest() -> bool {
    sys::process_id() != LIVE.pid.get()
}

pub extern "C" fn fork(request: &Request) -> isize {
    let Some(thread) = share_descriptors() else { return request.forward() };
    let (parents_ring, interrupts_a_hook) = (LIVE.ring.get(), thread.frame.get() != 0 || thread.encoding.get());
    let (call, returned) = request.timed(thread);
    if returned as i32 != 0 {
        call.finish(&File::NONE, &Event { result: int_outcome(returned), ..Event::new(request.slot.op) });
    } else if interrupts_a_hook {
        // That hook will go on in the child too, which has no ring there.
        ring::fill_hole(parents_ring);
    }
    returned
}

/// A call in which glibc makes a child by itself.
pub extern "C" fn make_child(request: &Request) -> usize {
    share_descriptors();
    request.slot.next()
}

pub extern "C" fn vfork(request: &Request) -> usize {
    prepare_clone(libc::CLONE_VM);
    request.slot.next()
}

pub extern "C" fn clone(request: &Request) -> usize {
    prepare_clone(request.argument(2) as i32);
    request.slot.next()
}

pub fn prepare_clone(flags: i32) {
    if flags & libc::CLONE_THREAD == 0
        && let Some(thread) = share_descriptors()
        && flags & libc::CLONE_VM != 0
        && !thread.borrowed.get()
    {
        thread.lender.set(sys::thread_id());
        thread.invalidate();
    }
}

pub extern "C" fn exit_at_once(request: &Request) -> usize {
    end_stream_at_once(request.argument(0) as u8);
    request.slot.next()
}

/// A child that has done nothing that a hook sees needs no stream.
pub fn end_stream_at_once(status: u8) {
    if LIVE.phase() != Phase::New {
        end_stream(status);
    }
}

fn end_stream(status: u8) {
    if let Some(thread) = call::enter().filter(|_| !is_guest()) {
        stream::end(thread, Ending::Exit(status));
    }
}

pub fn end_stream_at_exit() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(i32, *mut c_void), argument: *mut c_void) -> i32;
    }
    extern "C" fn handler(status: i32, _: *mut c_void) {
        end_stream(status as u8);
    }
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { on_exit(handler, core::ptr::null_mut()) };
}
