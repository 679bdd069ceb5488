//! Counts MPI calls and records MPI-IO, for any MPI library: handles are passed on as they came, and never looked into.

use ckptrace_shared::event::{Direction, Event, NO_FILE, NO_OFFSET};

use super::request::{Request, form};
use crate::files::{File, mpi_handles};
use crate::os::foreign::{self, Reader};
use crate::process;
use crate::process::mpi::{self, Outermost};
use crate::recorder::call::TimedCall;
use crate::recorder::record;

/// The count is 64 bits wide.
pub const LARGE: u8 = form::FIRST_CHOICE;
/// The call only starts the transfer, and has no status.
pub const NONBLOCKING: u8 = form::SECOND_CHOICE;

const FAILED: i64 = -(libc::EIO as i64);

pub extern "C" fn count(request: &Request) -> isize {
    let outermost = Outermost::begin();
    let ([a, b, c, d, e, f], function) = (request.arguments, request.slot.function());
    // SAFETY: the request comes straight from the stub, and no hooked function has more than 12 arguments.
    let returned = unsafe {
        let [g, h, i, j, k, l] = request.stack_arguments();
        function(a, b, c, d, e, f, g, h, i, j, k, l)
    };
    if let Some(outermost) = outermost {
        outermost.end();
    }
    returned
}

/// `MPI_Init` and `MPI_Finalize`.
pub extern "C" fn mark(request: &Request) -> isize {
    let Some(outermost) = Outermost::begin() else { return request.forward() };
    process::enter().inspect(|thread| record::mark(thread, request.slot.op, NO_FILE, (0, 0)));
    let returned = request.forward();
    outermost.end();
    returned
}

/// Makes an MPI-IO call. `finish` is given whether it succeeded, and records it.
#[inline(never)]
fn file_call(request: &Request, finish: &dyn Fn(&TimedCall, bool)) -> isize {
    let Some(outermost) = Outermost::begin() else { return request.forward() };
    outermost.mark_as_io();
    let returned = match process::enter() {
        Some(thread) => {
            let (call, returned) = request.timed(thread);
            let errno = foreign::errno();
            finish(&call, returned as i32 == 0);
            foreign::set_errno(errno);
            returned
        }
        None => request.forward(),
    };
    outermost.end();
    returned
}

fn event(request: &Request, succeeded: bool) -> Event {
    Event { result: if succeeded { 0 } else { FAILED }, ..Event::new(request.slot.op) }
}

pub extern "C" fn open(request: &Request) -> isize {
    let [_, name, _, _, handle_address, _] = request.arguments;
    file_call(request, &|call, succeeded| {
        let handle = Reader::wary().word(handle_address).filter(|_| succeeded);
        let file =
            Reader::wary().string(name).map_or(File::NONE, |name| mpi_handles::opened(call.thread, handle, name));
        call.finish(&file, &event(request, succeeded));
    })
}

pub extern "C" fn close(request: &Request) -> isize {
    let handle = Reader::wary().word(request.argument(0)).unwrap_or(0);
    file_call(request, &|call, succeeded| {
        call.finish(&mpi_handles::find(call.thread, handle), &event(request, succeeded));
        mpi_handles::forget(handle);
    })
}

pub extern "C" fn sync(request: &Request) -> isize {
    file_call(request, &|call, succeeded| {
        call.finish(&mpi_handles::find(call.thread, request.argument(0)), &event(request, succeeded));
    })
}

pub extern "C" fn transfer(request: &Request) -> isize {
    let (slot, mut request, mut own_status) = (request.slot, *request, [0u64; 8]);
    let has_offset = slot.has(form::AT);
    let [count, datatype, given_status] = [2, 3, 4].map(|index| request.argument(index + usize::from(has_offset)));
    let count = if slot.has(LARGE) { count as i64 } else { (count as i32).into() };
    // Only its status tells how much a read got before the end of the file.
    let has_status = slot.op.direction() == Some(Direction::Read) && !slot.has(NONBLOCKING);
    let ignored_status = mpi::ignored_status().filter(|_| has_status);
    let status = if ignored_status == Some(given_status) { own_status.as_mut_ptr() as usize } else { given_status };
    request.arguments[4 + usize::from(has_offset)] = status;

    file_call(&request, &|call, succeeded| {
        let mut event = Event { aux: slot.has(NONBLOCKING).into(), ..event(&request, succeeded) };
        event.offset = if has_offset { request.argument(1) as u64 } else { NO_OFFSET };
        if succeeded && count > 0 {
            let asked = mpi::type_size(datatype).unwrap_or(0).saturating_mul(count);
            let got = ignored_status.and_then(|_| mpi::bytes_in(status));
            (event.size, event.result) = (asked as u64, got.filter(|&got| got <= asked).unwrap_or(asked));
        }
        call.finish(&mpi_handles::find(call.thread, request.argument(0)), &event);
    })
}
