//! The requests that stdio makes of the kernel.
//!
//! glibc makes them by internal calls, which no preload can replace. But every stream reaches them through a table of
//! functions, so those entries are pointed at hooks. This covers inlined `putc`, `fscanf` and the flush at exit too.

use core::ffi::CStr;

use ckptrace_shared::event::{Op, unseen};
use ckptrace_shared::ring::PAGE_BYTES;

use super::entry::stub;
use super::request::{Request, form::STREAM};
use super::{descriptor, transfer};
use crate::live::Address;
use crate::thread::Thread;
use crate::{call, record, symbols, sys};

stub!(write, around, count_write, Op::Write, STREAM, "_IO_file_write");
stub!(read, around, transfer::general, Op::Read, STREAM, "_IO_file_read");
stub!(seek, around, descriptor::seek, Op::Seek, STREAM, "_IO_file_seek");
stub!(close, around, descriptor::close, Op::Close, STREAM, "_IO_file_close");

extern "C" fn count_write(request: &Request) -> isize {
    let writes = &Thread::current().stdio_writes;
    writes.set(writes.get().wrapping_add(1));
    transfer::general(request)
}

const TABLE_BYTES: usize = 21 * 8;

pub fn follow_stdio() {
    if redirect_tables().is_none()
        && let Some(thread) = call::enter()
    {
        record::mark(thread, Op::Unseen, 0, unseen::STDIO);
    }
}

fn redirect_tables() -> Option<()> {
    let library = symbols::c_library()?;
    let pair = |name: &CStr, hook: extern "C" fn()| Some((library.find(name)?, hook as usize));
    let pairs = [
        pair(c"_IO_file_write", write)?,
        pair(c"_IO_file_read", read)?,
        pair(c"_IO_file_seek", seek)?,
        pair(c"_IO_file_close", close)?,
    ];
    let (narrow, (start, length)) = (library.find(c"_IO_file_jumps")?, library.relocated_constants()?);
    // SAFETY: each range is data of glibc's that the loader has relocated, and is writable while it is changed.
    let count = unsafe {
        if narrow.wrapping_sub(start) >= length {
            // Older versions keep the tables among writable data, and name only the two that matter most.
            redirect(narrow, TABLE_BYTES, &pairs) + redirect(library.find(c"_IO_wfile_jumps")?, TABLE_BYTES, &pairs)
        } else {
            let [first_page, end_page] = [start, start + length].map(|address| address & !(PAGE_BYTES - 1));
            sys::protect(first_page, end_page - first_page, sys::READ_WRITE).ok()?;
            let count = redirect(start, length, &pairs);
            _ = sys::protect(first_page, end_page - first_page, libc::PROT_READ);
            count
        }
    };
    (count >= pairs.len()).then_some(())
}

/// Replaces each word that equals the first of a pair by the second, and counts them.
unsafe fn redirect(start: usize, length: usize, pairs: &[(usize, usize)]) -> usize {
    // SAFETY: the caller vouches for the range. Another thread that reads a word gets one working function or the other.
    let words = unsafe { core::slice::from_raw_parts(start.next_multiple_of(8) as *const Address, length / 8) };
    let hook_for = |word: &Address| pairs.iter().find(|(original, _)| *original == word.get());
    words.iter().filter_map(|word| hook_for(word).map(|&(_, hook)| word.set(hook))).count()
}
