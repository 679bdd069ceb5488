//! Which file each MPI-IO handle stands for.

use core::cell::{Cell, UnsafeCell};
use core::ffi::CStr;

use super::by_name::name;
use super::file::File;
use super::names::{self, Name};
use crate::os::cells::{Address, Count};
use crate::os::file;
use crate::os::text::Text;
use crate::recorder::{LIVE, Thread};

struct Handle {
    /// 0 if the entry is free. Whoever changes it from 0 owns the other fields.
    value: Address,
    /// The recorder's doubt when `name` was found.
    doubt: Cell<u32>,
    name: Cell<Name>,
    /// Absolute, so that a stream after a restart can name the file again; empty if too long.
    path: UnsafeCell<[u8; 992]>,
}

// SAFETY: MPI lets one thread at a time open or close a handle, and those that use it would write the same values.
unsafe impl Sync for Handle {}

#[unsafe(link_section = ".sbss.tables")]
// SAFETY: zeros are a free entry.
static HANDLES: [Handle; 256] = unsafe { core::mem::zeroed() };
/// Entries past these were never used.
static USED: Count = Count::new();

/// `handle` is `None` if the open failed.
pub fn opened(thread: &Thread, handle: Option<usize>, given: &CStr) -> File {
    // A prefix such as `ufs:` chooses a driver.
    let colon = given.to_bytes().iter().position(|&byte| byte == b':');
    let bare = colon.and_then(|colon| CStr::from_bytes_until_nul(given.to_bytes_with_nul().get(colon + 1..)?).ok());
    let (doubt, path) = (LIVE.doubt.get(), bare.filter(|bare| file::may_access(libc::AT_FDCWD, bare, libc::F_OK)));
    let (name, opened) = name(thread, path.unwrap_or(given));
    let Some(handle) = handle else { return name.into() };
    forget(handle);
    if let Some((index, entry)) = HANDLES.iter().enumerate().find(|(_, entry)| entry.value.hand_over(0, handle)) {
        USED.raise_to(index as u32 + 1);
        entry.name.set(name);
        entry.doubt.set(doubt);
        // SAFETY: the program cannot use the handle before this call returns.
        let buffer = unsafe { &mut *entry.path.get() };
        let mut path = Text::new(buffer);
        if opened.and_then(|opened| names::push_path_of(&mut path, opened.0)).and_then(|()| path.c_str()).is_none() {
            buffer[0] = 0;
        }
    }
    name.into()
}

#[inline(never)]
fn entry(handle: usize) -> Option<&'static Handle> {
    HANDLES.iter().take(USED.get() as usize).find(|entry| handle != 0 && entry.value.get() == handle)
}

#[inline(never)]
pub fn find(thread: &Thread, handle: usize) -> File {
    let Some(entry) = entry(handle) else { return Name::UNNAMED.into() };
    if entry.doubt.replace(LIVE.doubt.get()) != LIVE.doubt.get() {
        // SAFETY: the path does not change while the handle is open.
        let path = CStr::from_bytes_until_nul(unsafe { &*entry.path.get() }).unwrap_or_default();
        entry.name.set(if path.is_empty() { Name::UNNAMED } else { name(thread, path).0 });
    }
    entry.name.get().into()
}

pub fn forget(handle: usize) {
    entry(handle).inspect(|entry| _ = entry.value.hand_over(handle, 0));
}
