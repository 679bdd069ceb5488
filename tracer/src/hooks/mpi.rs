//! Counts MPI calls and records MPI-IO, for any MPI library: handles are passed on as they came, and never looked into.

use core::ffi::CStr;

use ckptrace_shared::event::{Direction, Event, NO_OFFSET};

use super::mpi_files;
use super::request::{Request, form};
use crate::call::{self, Call};
use crate::files::File;
use crate::foreign::{self, Reader};
use crate::live::Address;
use crate::record::{self, MPI_TICK};
use crate::symbols;
use crate::thread::{Thread, stack_pointer};

/// The count is 64 bits wide.
pub const LARGE: u8 = form::FIRST_CHOICE;
/// The call only starts the transfer, and has no status.
pub const NONBLOCKING: u8 = form::SECOND_CHOICE;

const FAILED: i64 = -(libc::EIO as i64);

/// An MPI call that the program made itself. A Fortran binding, a profiler and the library make more within it.
struct Outermost {
    thread: &'static Thread,
    tick: u64,
}

impl Outermost {
    #[inline(always)]
    fn begin() -> Option<Self> {
        let (thread, here) = (Thread::current(), stack_pointer());
        // A frame that lies deeper was left by an exception or a jump.
        if here < thread.mpi_frame.get() {
            return None;
        }
        thread.mpi_frame.set(here);
        thread.mpi_io_tick.set(0);
        Some(Self { thread, tick: MPI_TICK.add(1) + 1 })
    }

    #[inline(always)]
    fn end(self) {
        self.thread.mpi_frame.set(0);
        self.thread.mpi_io_tick.set(0);
    }
}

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
    call::enter().inspect(|thread| record::mark(thread, request.slot.op, 0, 0));
    let returned = request.forward();
    outermost.end();
    returned
}

/// Makes an MPI-IO call. `finish` is given whether it succeeded, and records it.
#[inline(never)]
fn file_call(request: &Request, finish: &dyn Fn(&Call, bool)) -> isize {
    let Some(outermost) = Outermost::begin() else { return request.forward() };
    outermost.thread.mpi_io_tick.set(outermost.tick);
    let returned = match call::enter() {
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
        let file = Reader::wary().string(name).map_or(File::NONE, |name| mpi_files::opened(call.thread, handle, name));
        call.finish(&file, &event(request, succeeded));
    })
}

pub extern "C" fn close(request: &Request) -> isize {
    let handle = Reader::wary().word(request.argument(0)).unwrap_or(0);
    file_call(request, &|call, succeeded| {
        call.finish(&mpi_files::find(call.thread, handle), &event(request, succeeded));
        mpi_files::forget(handle);
    })
}

pub extern "C" fn sync(request: &Request) -> isize {
    file_call(request, &|call, succeeded| {
        call.finish(&mpi_files::find(call.thread, request.argument(0)), &event(request, succeeded));
    })
}

pub extern "C" fn transfer(request: &Request) -> isize {
    let (slot, mut request, mut own_status) = (request.slot, *request, [0u64; 8]);
    let has_offset = slot.has(form::AT);
    let [count, datatype, given_status] = [2, 3, 4].map(|index| request.argument(index + usize::from(has_offset)));
    let count = if slot.has(LARGE) { count as i64 } else { (count as i32).into() };
    // Only its status tells how much a read got before the end of the file.
    let has_status = slot.op.direction() == Some(Direction::Read) && !slot.has(NONBLOCKING);
    let library = has_status.then(Library::find).flatten();
    let is_ignored = library.is_some_and(|library| library.ignored_status == given_status);
    let status = if is_ignored { own_status.as_mut_ptr() as usize } else { given_status };
    request.arguments[4 + usize::from(has_offset)] = status;

    file_call(&request, &|call, succeeded| {
        let mut event = Event { aux: slot.has(NONBLOCKING).into(), ..event(&request, succeeded) };
        event.offset = if has_offset { request.argument(1) as u64 } else { NO_OFFSET };
        // Asking about a bad datatype would end the job.
        if succeeded && count > 0 {
            let asked = TYPE_SIZE.ask(&[datatype]).unwrap_or(0).saturating_mul(count);
            let got = library.and_then(|library| ELEMENTS.ask(&[status, library.byte_type]));
            (event.size, event.result) = (asked as u64, got.filter(|&got| got <= asked).unwrap_or(asked));
        }
        call.finish(&mpi_files::find(call.thread, request.argument(0)), &event);
    })
}

/// A symbol of the MPI library, looked for once.
struct Symbol(&'static CStr, Address);

static TYPE_SIZE: Symbol = Symbol(c"PMPI_Type_size_x", Address::new());
static ELEMENTS: Symbol = Symbol(c"PMPI_Get_elements_x", Address::new());
static OPEN_MPI_BYTE: Symbol = Symbol(c"ompi_mpi_byte", Address::new());
static MPICH_ONLY: Symbol = Symbol(c"MPIR_Dup_fn", Address::new());

impl Symbol {
    fn address(&self) -> Option<usize> {
        if self.1.get() == 0 {
            self.1.set(symbols::first(self.0).unwrap_or(usize::MAX));
        }
        Some(self.1.get()).filter(|&address| address != usize::MAX)
    }

    /// Calls a function that takes one or two arguments and then a place for a count.
    fn ask(&self, arguments: &[usize]) -> Option<i64> {
        let mut count = -1i64;
        let [a, b, c] = [0, 1, 2].map(|index| arguments.get(index).copied().unwrap_or(&raw mut count as usize));
        // SAFETY: the MPI standard fixes the signature, and the library has just accepted the same arguments.
        let status = unsafe {
            core::mem::transmute::<usize, extern "C" fn(usize, usize, usize) -> i32>(self.address()?)(a, b, c)
        };
        Some(count).filter(|&count| status == 0 && count >= 0)
    }
}

/// The two constants that differ between the families of MPI libraries.
#[derive(Clone, Copy)]
struct Library {
    byte_type: usize,
    ignored_status: usize,
}

impl Library {
    fn find() -> Option<Self> {
        let open_mpi = OPEN_MPI_BYTE.address().map(|byte_type| Self { byte_type, ignored_status: 0 });
        open_mpi.or_else(|| MPICH_ONLY.address().map(|_| Self { byte_type: 0x4c00_010d, ignored_status: 1 }))
    }
}
