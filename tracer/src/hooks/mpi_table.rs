//! The MPI functions that are hooked. They are many, so their stubs and slots come from a pool.

use core::ffi::CStr;

use ckptrace_shared::event::Op;

use super::libraries::is_in_use;
use super::mpi::{self, LARGE, NONBLOCKING};
use super::request::{Handler, Slot, form::AT};
use crate::os::arch::stubs::{POOLED_STUB_BYTES, stub_pool};
use crate::os::cells::SetAtStart;
use crate::os::patch::{Editor, Redirections};
use crate::os::symbols::Object;
use crate::os::text::Text;
use crate::process;

macro_rules! rows {
    ($($handler:ident, $op:ident, $form:expr => $($name:ident)+;)*) => {
        [$((mpi::$handler, Op::$op, $form, concat!($(stringify!($name), " "),+))),*]
    };
}

/// MPI-IO comes first, in case the pool runs out. Each transfer also has a form with a 64-bit count, `_c`. Calls that
/// only ask or poll, such as `MPI_Comm_rank` and `MPI_Test`, are left out: how often they run is chance.
const ROWS: &[(Handler, Op, u8, &str)] = &rows! {
    mark, MpiInit, 0 => Init Init_thread;
    mark, MpiFinalize, 0 => Finalize;
    open, MpiOpen, 0 => File_open;
    close, MpiClose, 0 => File_close;
    sync, MpiSync, 0 => File_sync;
    transfer, MpiWrite, 0 => File_write File_write_shared;
    transfer, MpiWrite, AT => File_write_at;
    transfer, MpiWrite, NONBLOCKING => File_iwrite File_iwrite_shared;
    transfer, MpiWrite, AT | NONBLOCKING => File_iwrite_at;
    transfer, MpiWriteAll, 0 => File_write_all File_write_ordered;
    transfer, MpiWriteAll, AT => File_write_at_all;
    transfer, MpiWriteAll, NONBLOCKING => File_iwrite_all File_write_all_begin File_write_ordered_begin;
    transfer, MpiWriteAll, AT | NONBLOCKING => File_iwrite_at_all File_write_at_all_begin;
    transfer, MpiRead, 0 => File_read File_read_shared;
    transfer, MpiRead, AT => File_read_at;
    transfer, MpiRead, NONBLOCKING => File_iread File_iread_shared;
    transfer, MpiRead, AT | NONBLOCKING => File_iread_at;
    transfer, MpiReadAll, 0 => File_read_all File_read_ordered;
    transfer, MpiReadAll, AT => File_read_at_all;
    transfer, MpiReadAll, NONBLOCKING => File_iread_all File_read_all_begin File_read_ordered_begin;
    transfer, MpiReadAll, AT | NONBLOCKING => File_iread_at_all File_read_at_all_begin;
    count, Unseen, 0 =>
        Send Ssend Bsend Rsend Recv Mrecv Isend Issend Ibsend Irsend Irecv Sendrecv Sendrecv_replace Probe Mprobe
        Start Startall Wait Waitall Waitany Waitsome
        Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw
        Reduce Allreduce Reduce_scatter Reduce_scatter_block Scan Exscan
        Ibarrier Ibcast Igather Iscatter Iallgather Ialltoall Ialltoallv Ireduce Iallreduce
        Put Get Accumulate Win_create Win_allocate Win_fence Win_free
        Comm_dup Comm_split Comm_split_type Comm_create Comm_free Cart_create
        File_delete File_set_view File_set_size File_preallocate File_seek File_seek_shared
        File_read_all_end File_read_at_all_end File_read_ordered_end
        File_write_all_end File_write_at_all_end File_write_ordered_end;
};

/// One for each function above. Its `MPI_` name is an alias of its `PMPI_` name in the common libraries; in others
/// each takes a slot, which leaves enough for MPI-IO.
const POOL: usize = 160;

static SLOTS: SetAtStart<[Slot; POOL]> = SetAtStart::new([const { Slot::unused() }; POOL]);
stub_pool!(stubs, SLOTS, POOL);

/// What makes an object the MPI library. Profilers and Fortran bindings only call it.
const SIGN: &CStr = c"PMPI_Init";

/// Hooks `object` if it is the MPI library.
pub fn hook(object: &Object, editor: &mut Editor, redirections: &mut Redirections) {
    let symbols = &object.symbols;
    let first_stub = stubs as *const () as usize;
    let pool = first_stub..first_stub + POOL * POOLED_STUB_BYTES;
    if symbols.definition(SIGN).is_none_or(|sign| pool.contains(&symbols.address(sign))) {
        return;
    }
    // The handles of two libraries could not be told apart.
    if is_in_use(SIGN, pool) {
        return redirections.fail();
    }
    process::mpi::adopt(symbols);

    let mut used = 0;
    let hook_function: &mut dyn FnMut(&CStr, Handler, Op, u8) = &mut |name, handler, op, form| {
        let Some(symbol) = symbols.definition(name) else { return };
        let function = symbols.address(symbol);
        let is_alias = SLOTS.get().get(usize::wrapping_sub(used, 1)).is_some_and(|last| last.next() == function);
        used += usize::from(!is_alias);
        // SAFETY: no library leads to the pool but this one, whose code has not run yet.
        let is_filled =
            unsafe { SLOTS.change(|slots| slots.get_mut(used - 1).map(|slot| slot.fill(handler, op, form, function))) };
        match is_filled {
            // SAFETY: that stub now leads to this very function.
            Some(()) => unsafe { redirections.redirect(editor, symbol, first_stub + (used - 1) * POOLED_STUB_BYTES) },
            None => redirections.fail(),
        }
    };
    for &(handler, op, form, names) in ROWS {
        let variants: &[(&str, u8)] = &[("", 0), ("_c", LARGE)];
        for name in names.as_bytes().split(|&byte| byte == b' ').filter(|name| !name.is_empty()) {
            for &(suffix, choice) in variants.iter().take(1 + usize::from(op.direction().is_some())) {
                for prefix in [&b"PMPI_"[..], b"MPI_"] {
                    if let Some(name) = Text::new(&mut [0; 48]).push(prefix).push(name).push(suffix.as_bytes()).c_str()
                    {
                        hook_function(name, handler, op, form | choice);
                    }
                }
            }
        }
    }
}
