//! Which file each MPI-IO handle stands for.

use core::cell::{Cell, UnsafeCell};
use core::ffi::CStr;

use crate::files::File;
use crate::live::{Address, LazyTable};
use crate::names;
use crate::sys::{self, Fd};
use crate::text::Text;
use crate::thread::Thread;

struct Handle {
    /// 0 if the entry is free. Whoever changes it from 0 owns the other fields.
    value: Address,
    /// The stream that has named `file`.
    era: Cell<u32>,
    file: Cell<File>,
    /// Absolute, so that a stream after a restart can name the file again; empty if too long.
    path: UnsafeCell<[u8; 984]>,
}

static HANDLES: LazyTable<Handle, 256> = LazyTable::new();

/// Names the file as its descriptors do, so that both layers give it the same key.
fn name(thread: &Thread, path: &CStr) -> (File, Option<Fd>) {
    let opened = Fd::open(path, libc::O_PATH, 0).ok();
    let file = opened.as_ref().and_then(|opened| names::of_descriptor(thread, opened.0));
    (file.unwrap_or_else(|| names::of_path(thread, libc::AT_FDCWD, path)), opened)
}

/// `handle` is `None` if the open failed.
pub fn opened(thread: &Thread, handle: Option<usize>, given: &CStr) -> File {
    // A prefix such as `ufs:` chooses a driver.
    let colon = given.to_bytes().iter().position(|&byte| byte == b':');
    let bare = colon.and_then(|colon| CStr::from_bytes_until_nul(given.to_bytes_with_nul().get(colon + 1..)?).ok());
    let (file, opened) =
        name(thread, bare.filter(|bare| sys::may_access(libc::AT_FDCWD, bare, libc::F_OK)).unwrap_or(given));
    let Some(handle) = handle else { return file };
    forget(handle);
    // SAFETY: zeros are a valid `Handle`.
    if let Some(entry) = unsafe { HANDLES.get() }.iter().find(|entry| entry.value.hand_over(0, handle)) {
        entry.file.set(file);
        entry.era.set(thread.era.get());
        // SAFETY: the program cannot use the handle before this call returns.
        let buffer = unsafe { &mut *entry.path.get() };
        let mut path = Text::new(buffer);
        if opened.and_then(|opened| names::push_path_of(&mut path, opened.0)).and_then(|()| path.c_str()).is_none() {
            buffer[0] = 0;
        }
    }
    file
}

fn entry(handle: usize) -> Option<&'static Handle> {
    HANDLES.existing().iter().find(|entry| handle != 0 && entry.value.get() == handle)
}

pub fn find(thread: &Thread, handle: usize) -> File {
    let Some(entry) = entry(handle) else { return File::UNNAMED };
    if entry.era.replace(thread.era.get()) != thread.era.get() {
        // SAFETY: the path does not change while the handle is open.
        let path = CStr::from_bytes_until_nul(unsafe { &*entry.path.get() }).unwrap_or_default();
        entry.file.set(if path.is_empty() { File::UNNAMED } else { name(thread, path).0 });
    }
    entry.file.get()
}

pub fn forget(handle: usize) {
    entry(handle).inspect(|entry| _ = entry.value.hand_over(handle, 0));
}
