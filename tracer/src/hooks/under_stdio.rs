//! The requests that stdio makes of the kernel.
//!
//! glibc makes them by internal calls, which no preload can replace. But every stream reaches them through a table of
//! functions, so those entries are pointed at hooks. This covers inlined `putc`, `fscanf` and the flush at exit too.

use core::ffi::CStr;

use ckptrace_shared::event::{Op, unseen};

use super::libraries::mark_unseen;
use super::request::{Request, form::STREAM};
use super::{descriptor, transfer};
use crate::files::stdio::StdioRequests;
use crate::os::arch::stub;
use crate::os::patch::Editor;
use crate::os::symbols;

stub!(write, around, count_write, Op::Write, STREAM, "_IO_file_write");
stub!(read, around, transfer::general, Op::Read, STREAM, "_IO_file_read");
stub!(seek, around, descriptor::seek, Op::Seek, STREAM, "_IO_file_seek");
stub!(close, around, descriptor::close, Op::Close, STREAM, "_IO_file_close");

extern "C" fn count_write(request: &Request) -> isize {
    StdioRequests::current().writes.update(|writes| writes.wrapping_add(1));
    transfer::general(request)
}

const TABLE_BYTES: usize = 21 * 8;

pub fn follow_stdio() {
    if redirect_tables().is_none() {
        mark_unseen(unseen::STDIO);
    }
}

fn redirect_tables() -> Option<()> {
    let library = symbols::c_library()?.object();
    let find = |name: &CStr| library.symbols.find(name);
    let pairs = [
        (find(c"_IO_file_write")?, write as extern "C" fn()),
        (find(c"_IO_file_read")?, read),
        (find(c"_IO_file_seek")?, seek),
        (find(c"_IO_file_close")?, close),
    ];
    let (narrow, wide, constants) =
        (find(c"_IO_file_jumps")?, find(c"_IO_wfile_jumps")?, library.relocated_constants());
    // Older versions keep the tables among writable data, and name only the two that matter most.
    let tables = if constants.contains(&narrow) {
        [constants, 0..0]
    } else {
        [narrow..narrow + TABLE_BYTES, wide..wide + TABLE_BYTES]
    };
    let (mut editor, mut count) = (Editor::new(&library), 0);
    for table in tables {
        for word in (table.start.div_ceil(8)..table.end / 8).map(|index| 8 * index) {
            // SAFETY: the word is data of glibc's. A thread that reads it gets one working function or the other.
            unsafe {
                if let Some(&(_, hook)) = pairs.iter().find(|(original, _)| *original == *(word as *const usize)) {
                    count += usize::from(editor.write(word, hook as usize));
                }
            }
        }
    }
    (count >= pairs.len()).then_some(())
}
