//! Where a thread stands among its MPI calls, and the little that must be known of the MPI library.

use core::cell::Cell;

use crate::os::arch::{one_for_each_thread, stack_pointer};
use crate::os::cells::Address;
use crate::os::symbols::{self, Symbols};
use crate::recorder::Thread;
use crate::recorder::record::MPI_TICK;

/// The stack pointer of the outermost MPI hook under way.
#[repr(C)]
struct MpiFrame(Cell<usize>);

one_for_each_thread!(MpiFrame);

/// An MPI call that the program made itself. A Fortran binding and the library make more within it.
pub struct Outermost {
    tick: u64,
}

impl Outermost {
    #[inline(always)]
    pub fn begin() -> Option<Self> {
        let (frame, here) = (&MpiFrame::current().0, stack_pointer());
        // A frame that lies deeper was left by an exception or a jump.
        if here < frame.get() {
            return None;
        }
        frame.set(here);
        Thread::current().mpi_io_tick.set(0);
        Some(Self { tick: MPI_TICK.add(1) + 1 })
    }

    /// The events until its end are made within an MPI-IO call.
    pub fn mark_as_io(&self) {
        Thread::current().mpi_io_tick.set(self.tick);
    }

    #[inline(always)]
    pub fn end(self) {
        MpiFrame::current().0.set(0);
        Thread::current().mpi_io_tick.set(0);
    }
}

/// Each is 0 if the library lacks it.
static TYPE_SIZE: Address = Address::new();
static ELEMENTS: Address = Address::new();
static BYTE_TYPE: Address = Address::new();
static IGNORED_STATUS: Address = Address::new();

const MPICH_BYTE_TYPE: usize = 0x4c00_010d;

/// Learns what differs between MPI libraries from the one whose calls are about to be hooked.
pub fn adopt(library: &Symbols) {
    TYPE_SIZE.set(library.find(c"PMPI_Type_size_x").unwrap_or(0));
    ELEMENTS.set(library.find(c"PMPI_Get_elements_x").unwrap_or(0));
    // A program has its own copy of the library's variables that it names.
    let in_program = || symbols::executable()?.find(c"ompi_mpi_byte");
    let open_mpi = library.find(c"ompi_mpi_byte").map(|own| (in_program().unwrap_or(own), 0));
    let (byte_type, ignored) =
        open_mpi.or_else(|| library.find(c"MPIR_Dup_fn").map(|_| (MPICH_BYTE_TYPE, 1))).unwrap_or_default();
    BYTE_TYPE.set(byte_type);
    IGNORED_STATUS.set(ignored);
}

/// `MPI_STATUS_IGNORE`, if the library is of a known family.
pub fn ignored_status() -> Option<usize> {
    (BYTE_TYPE.get() != 0).then(|| IGNORED_STATUS.get())
}

/// Only for a datatype that the library has just accepted: asking about a bad one would end the job.
pub fn type_size(datatype: usize) -> Option<i64> {
    ask(&TYPE_SIZE, &[datatype])
}

/// Only for a status that the library has just filled, and if there is an [`ignored_status`].
pub fn bytes_in(status: usize) -> Option<i64> {
    ask(&ELEMENTS, &[status, BYTE_TYPE.get()])
}

/// Calls a function that takes one or two arguments and then a place for a count.
#[inline(never)]
fn ask(function: &Address, arguments: &[usize]) -> Option<i64> {
    let mut count = -1i64;
    let [a, b, c] = [0, 1, 2].map(|index| arguments.get(index).copied().unwrap_or(&raw mut count as usize));
    // SAFETY: the address is 0 or that of a function whose signature the MPI standard fixes.
    let function =
        unsafe { core::mem::transmute::<usize, Option<extern "C" fn(usize, usize, usize) -> i32>>(function.get()) }?;
    let status = function(a, b, c);
    Some(count).filter(|&count| status == 0 && count >= 0)
}
