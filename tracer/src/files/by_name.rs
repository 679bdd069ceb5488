//! Finds an open file by the name that a library has opened it by.

use core::cell::Cell;
use core::ffi::CStr;

use ckptrace_shared::programs::base_name;

use super::descriptors::TABLE;
use super::file::File;
use super::names::{self, Name};
use crate::os::file::Fd;
use crate::os::text::Text;
use crate::recorder::Thread;

/// Names the file as its descriptors do, so that all layers give it the same key.
#[inline(never)]
pub(super) fn name(thread: &Thread, path: &CStr) -> (Name, Option<Fd>) {
    let opened = Fd::open(path, libc::O_PATH, 0).ok();
    let name = opened.as_ref().and_then(|opened| names::of_descriptor(thread, opened.0));
    (name.unwrap_or_else(|| names::of_path(thread, libc::AT_FDCWD, path)), opened)
}

/// The file that was opened as `given` some time ago. The process may have changed its directory since, or deleted it.
#[inline(never)]
pub fn open_file(thread: &Thread, given: &CStr) -> File {
    let (named, is_open) = (File::from(name(thread, given).0), Cell::new(false));
    TABLE.for_each(&|_, description| is_open.set(is_open.get() || description.key.get() == named.key));
    let found = Cell::new(named);
    if !is_open.get() {
        TABLE.for_each(&|fd, _| {
            let mut buffer = [0; 1024];
            let mut path = Text::new(&mut buffer);
            names::push_path_of(&mut path, fd);
            let path = path.bytes().strip_suffix(b" (deleted)").unwrap_or(path.bytes());
            if base_name(path) == base_name(given.to_bytes()) {
                found.set(File::find(thread, fd));
            }
        });
    }
    found.get()
}
