//! HDF5's reads and writes of datasets.
//!
//! HDF5 is asked about a call only after that has succeeded. Its identifiers are then known to be good, and the errors
//! of a call that failed stay as they are.

mod datasets;
mod library;

use ckptrace_shared::event::{Event, Op};

use self::datasets::Dataset;
use self::library::Function::{H5Dget_chunk_storage_size, H5Iget_type, H5Sget_select_npoints, H5Tget_size};
use self::library::Library;
use super::pool::{self, Family, rows};
use super::request::Request;
use crate::files::File;
use crate::os::foreign;
use crate::process;
use crate::recorder::call::TimedCall;
use crate::recorder::record;

pub static FAMILY: Family = Family {
    sign: c"H5Dwrite",
    adopt: Library::adopt,
    rows: rows! {
        transfer, Hdf5Write, 0 => H5Dwrite;
        transfer, Hdf5Read, 0 => H5Dread;
        transfer_several, Hdf5Write, 0 => H5Dwrite_multi;
        transfer_several, Hdf5Read, 0 => H5Dread_multi;
        transfer_chunk, Hdf5Write, 0 => H5Dwrite_chunk;
        transfer_chunk, Hdf5Read, 0 => H5Dread_chunk H5Dread_chunk1 H5Dread_chunk2;
        flush, Hdf5Flush, 0 => H5Dclose H5Dflush H5Oclose H5Oflush H5Idec_ref;
        resize, Unseen, 0 => H5Dset_extent H5Dextend H5Drefresh H5Orefresh;
        open_without_path, Unseen, 0 =>
            H5Dcreate_anon H5Gcreate_anon H5Oopen_by_addr H5Oopen_by_token
            H5Rdereference1 H5Rdereference2 H5Ropen_object;
        link, Unseen, 0 => H5Olink;
        unlink, Unseen, 0 => H5Ldelete H5Gunlink;
        share_metadata, Unseen, 0 => H5Pset_all_coll_metadata_ops;
        close_library, Unseen, 0 => H5close;
    },
};

const FAILED: i64 = -(libc::EIO as i64);
const DATASET: i32 = 5;

/// How much a call moved to or from one dataset.
#[derive(Clone, Copy)]
enum Amount {
    /// The identifiers of its type in memory, and of its selections in memory and in the file.
    Selected([usize; 3]),
    Bytes(usize),
    /// The stored chunk whose coordinates lie at this address.
    ChunkAt(usize),
}

fn library_of(request: &Request) -> &'static Library {
    Library::of(pool::group_of(request))
}

/// Makes a call, after the mark from which a reader tells the requests within it. `finish` is given its success.
#[inline(never)]
fn call(request: &Request, finish: &dyn Fn(&TimedCall, bool)) -> isize {
    let Some(thread) = process::enter() else { return request.forward() };
    record::mark_on(thread, &File::NONE, Event::new(Op::Hdf5Enter));
    let (call, returned) = request.timed(thread);
    let errno = foreign::errno();
    finish(&call, returned as i32 >= 0);
    call.leave();
    foreign::set_errno(errno);
    returned
}

/// Records a call on `id`. `list` has the properties of the transfer, and `amount` is `None` if the call failed.
#[inline(never)]
fn record(request: &Request, call: &TimedCall, id: usize, list: usize, amount: Option<Amount>) {
    let (library, thread) = (library_of(request), call.thread);
    let mut dataset = Dataset::recall(library, id).unwrap_or_else(|| Dataset::unknown(library, id, false));
    let Some(amount) = amount else {
        let (file, aux) = if dataset.is_named() { (dataset.file, dataset.key) } else { (File::NONE, 0) };
        return call.record(&file, &Event { result: FAILED, aux, ..Event::new(request.slot.op) });
    };
    library.keeping_errors(&mut || {
        let (is_new, elements_before) = (!dataset.is_named(), dataset.elements);
        if is_new {
            library.in_silence(&mut || dataset.name(thread, library));
        }
        if is_new || dataset.may_be_resized(library) {
            dataset.count_elements(library);
            dataset.remember(library);
        }
        if dataset.file.is_ignored() {
            // A reader must learn that the call is over.
            return record::mark_on(thread, &File::NONE, Event { aux: 1, ..Event::new(Op::Hdf5Enter) });
        }
        // The values under 16 are no identifiers, but stand for a whole dataset or a whole buffer.
        let is_space = |space: &usize| *space >= 16;
        let mut bytes = 0u64;
        let mut selection = None;
        match amount {
            Amount::Selected([kind, in_memory, in_file]) => {
                selection = Some(in_file).filter(is_space);
                let space = selection.or(Some(in_memory).filter(is_space));
                let elements =
                    space.map_or(dataset.elements, |it| library.ask_of(H5Sget_select_npoints, it).max(0) as u64);
                bytes = elements.saturating_mul(library.ask_of(H5Tget_size, kind) as u64);
            }
            Amount::Bytes(given) => bytes = given as u64,
            Amount::ChunkAt(place) => {
                library.in_silence(&mut || {
                    _ = library.ask(H5Dget_chunk_storage_size, &[id, place, &raw mut bytes as usize])
                });
            }
        }
        let op = library.collective_form(request.slot.op, list);
        call.record(&dataset.file, &Event { size: bytes, result: bytes as i64, aux: dataset.key, ..Event::new(op) });
        if is_new {
            library.in_silence(&mut || dataset.tell_all(thread, library, selection));
        } else if dataset.elements != elements_before {
            dataset.tell_shape(thread, library);
        }
    });
}

extern "C" fn transfer(request: &Request) -> isize {
    let [id, kind, in_memory, in_file, list, _] = request.arguments;
    let amount = Amount::Selected([kind, in_memory, in_file]);
    call(request, &|call, succeeded| record(request, call, id, list, succeeded.then_some(amount)))
}

extern "C" fn transfer_chunk(request: &Request) -> isize {
    let [id, list, place, _, bytes, _] = request.arguments;
    let amount = if request.slot.op == Op::Hdf5Write { Amount::Bytes(bytes) } else { Amount::ChunkAt(place) };
    call(request, &|call, succeeded| record(request, call, id, list, succeeded.then_some(amount)))
}

/// Each dataset gets an equal part of the time, and none gets the requests.
extern "C" fn transfer_several(request: &Request) -> isize {
    let [count, ids, kinds, in_memory, in_file, list] = request.arguments;
    // SAFETY: the request comes straight from the stub, and these are the program's own arguments.
    let forward = || unsafe {
        request.slot.function()(count, ids, kinds, in_memory, in_file, list, request.stack_arguments::<1>()[0])
    };
    let Some(thread) = process::enter() else { return forward() };
    let mut call = TimedCall::begin(thread, false);
    let returned = forward();
    call.stop();
    let errno = foreign::errno();
    for index in 0..if returned as i32 >= 0 { count } else { 0 } {
        // SAFETY: HDF5 has just read the same lists.
        let at = |list: usize| unsafe { *(list as *const usize).add(index) };
        let amount = Amount::Selected([at(kinds), at(in_memory), at(in_file)]);
        record(request, &call.last_of(count as u64), at(ids), list, Some(amount));
    }
    call.leave();
    foreign::set_errno(errno);
    returned
}

/// A call on an object of any kind, in which a dataset may write out its cache.
extern "C" fn flush(request: &Request) -> isize {
    let dataset = Dataset::recall(library_of(request), request.argument(0));
    let Some(dataset) = dataset.filter(|it| it.is_named() && !it.file.is_ignored()) else { return request.forward() };
    call(request, &|call, succeeded| {
        let result = if succeeded { 0 } else { FAILED };
        call.record(&dataset.file, &Event { result, aux: dataset.key, ..Event::new(request.slot.op) });
    })
}

extern "C" fn resize(request: &Request) -> isize {
    let returned = request.forward();
    library_of(request).resizes.increment();
    returned
}

extern "C" fn open_without_path(request: &Request) -> isize {
    let (library, id) = (library_of(request), request.forward());
    if id > 0 {
        library.keeping_errors(&mut || match library.ask_of(H5Iget_type, id as usize) as i32 {
            DATASET => Dataset::unknown(library, id as usize, true).remember(library),
            // What is opened under this group has no path either.
            _ => library.may_search.set(true),
        });
    }
    id
}

extern "C" fn link(request: &Request) -> isize {
    let (library, returned) = (library_of(request), request.forward());
    if let Some(dataset) =
        Dataset::recall(library, request.argument(0)).filter(|it| it.is_nameless && returned as i32 >= 0)
    {
        let errno = foreign::errno();
        process::enter().inspect(|thread| library.keeping_errors(&mut || dataset.rename(thread, library)));
        foreign::set_errno(errno);
    }
    returned
}

/// An open dataset loses its path with its link.
extern "C" fn unlink(request: &Request) -> isize {
    library_of(request).may_search.set(true);
    request.forward()
}

extern "C" fn share_metadata(request: &Request) -> isize {
    if request.argument(1) as u8 != 0 {
        library_of(request).shares_metadata.set(true);
    }
    request.forward()
}

extern "C" fn close_library(request: &Request) -> isize {
    let returned = request.forward();
    library_of(request).begin_life();
    returned
}
