//! Tells the journal of `ckptrace job` what a call is about to change. Without a job, each of these tests one flag.

use core::ffi::CStr;

use ckptrace_shared::settings::DEFAULT_SHM_DIR;

use super::request::{Request, form};
use super::{descriptor, open, path};
use crate::os::file;
use crate::os::foreign::Reader;
use crate::os::signals::SignalsBlocked;
use crate::os::text::Text;
use crate::process::journal::{self, Change, Path};

/// `remove`, which takes a folder too.
pub const ANY_KIND: u8 = form::FIRST_CHOICE;
/// `rmdir`, and `mkdir`.
pub const FOLDER: u8 = form::SECOND_CHOICE;
/// `shm_unlink`.
pub const REMOVES: u8 = form::FIRST_CHOICE;

const NEW: i32 = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL;

/// The call must be made while this lives.
pub type Guard = Option<SignalsBlocked>;

#[inline(always)]
fn before<'a>(change: impl FnOnce() -> Option<Change<'a>>) -> Guard {
    if journal::is_on() { journal::before(&change()?) } else { None }
}

#[inline(never)]
fn read<'a>((directory, address): (i32, usize)) -> Option<Path<'a>> {
    Some(Path { directory, text: Reader::wary().string(address).map(CStr::to_bytes)? })
}

#[inline(always)]
pub fn before_open(path: (i32, usize), flags: impl FnOnce() -> i32) -> Guard {
    before(|| {
        let flags = Some(flags()).filter(|flags| flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0)?;
        Some(Change::Open { path: read(path)?, flags })
    })
}

/// The call may change any byte of the file of `fd`, even if that only appends so far.
#[inline(never)]
fn before_overwriting(fd: i32, is_needed: fn(i32) -> bool) -> Guard {
    before(|| {
        let flags = Some(file::status_flags(fd)).filter(|&flags| is_needed(flags))?;
        Some(Change::Descriptor { fd, flags: flags & !libc::O_APPEND })
    })
}

/// For a call that ends `O_APPEND`, or maps the file shared. Any other descriptor's file was copied when it was opened.
#[inline(always)]
pub fn before_more_than_appending(fd: i32, goes_further: bool) -> Guard {
    if goes_further && journal::is_on() { before_overwriting(fd, |flags| flags & libc::O_APPEND != 0) } else { None }
}

/// `freopen` with no path, which opens the file of `fd` again.
pub fn before_reopening(fd: i32, flags: impl FnOnce() -> i32) -> Guard {
    before(|| Some(Change::Descriptor { fd, flags: flags() }))
}

pub fn before_removing(request: &Request) -> Guard {
    before(|| {
        let slot = request.slot;
        let only_folder =
            slot.has(FOLDER) || slot.has(form::AT) && request.argument(2) as i32 & libc::AT_REMOVEDIR != 0;
        let takes_folder = only_folder || slot.has(ANY_KIND);
        Some(Change::Remove { path: read(request.path())?, takes_file: !only_folder, takes_folder })
    })
}

pub fn before_renaming(from: (i32, usize), to: (i32, usize), flags: u32) -> Guard {
    before(|| Some(Change::Rename { from: read(from)?, to: read(to)?, flags }))
}

pub extern "C" fn truncate(request: &Request) -> isize {
    let _guard = before_overwriting(request.descriptor(), |_| true);
    descriptor::truncate(request)
}

pub extern "C" fn allocate(request: &Request) -> isize {
    let _guard = before_overwriting(request.descriptor(), |_| true);
    descriptor::allocate(request)
}

pub extern "C" fn remove_folder(request: &Request) -> isize {
    let _guard = before_removing(request);
    path::change_meaning(request)
}

/// `mkdir`, `symlink`, `mkfifo` and the like.
pub extern "C" fn make(request: &Request) -> isize {
    let _guard = before(|| {
        let path = read(request.path())?;
        Some(if request.slot.has(FOLDER) { Change::MakeFolder(path) } else { Change::Open { path, flags: NEW } })
    });
    request.forward()
}

/// `mkstemp`, `mkdtemp` and the like, which choose the name themselves. So the record follows the call.
pub extern "C" fn make_temporary(request: &Request) -> isize {
    let blocked = journal::is_on().then(SignalsBlocked::new);
    let is_folder = request.slot.has(FOLDER);
    let returned = if is_folder { request.forward() } else { open::unnamed(request) };
    if blocked.is_some() && if is_folder { returned != 0 } else { returned as i32 >= 0 } {
        before(|| read(request.path()).map(Change::Made));
    }
    returned
}

pub extern "C" fn link(request: &Request) -> isize {
    let _guard = before(|| {
        let [_, second, third, fourth, flags, _] = request.arguments;
        let is_at = request.slot.has(form::AT);
        let (from, to) = (read(request.path())?, if is_at { (third as i32, fourth) } else { (libc::AT_FDCWD, second) });
        Some(Change::Link { from, to: read(to)?, follows: is_at && flags as i32 & libc::AT_SYMLINK_FOLLOW != 0 })
    });
    request.forward()
}

/// `openat2`, whose flags start the structure that is its third argument.
pub extern "C" fn open_by_structure(request: &Request) -> isize {
    let path = (request.argument(0) as i32, request.argument(1));
    let _guard = before_open(path, || Reader::wary().word(request.argument(2)).unwrap_or(0) as i32);
    open::unnamed(request)
}

/// `posix_spawn_file_actions_addopen`. glibc will open the file in the child, by a call that passes no hook.
pub extern "C" fn open_for_child(request: &Request) -> isize {
    before_open((libc::AT_FDCWD, request.argument(2)), || request.argument(3) as i32);
    request.forward()
}

/// `shm_open` and `shm_unlink`.
pub extern "C" fn shared_memory(request: &Request) -> isize {
    let (removes, mut room) = (request.slot.has(REMOVES), [0; 280]);
    let mut text = Text::new(&mut room);
    let _guard = before(|| {
        text.push(DEFAULT_SHM_DIR.as_bytes()).push(b"/").push(read(request.path())?.text);
        let path = Path { directory: libc::AT_FDCWD, text: text.split_off()?.to_bytes() };
        Some(match removes {
            true => Change::Remove { path, takes_file: true, takes_folder: false },
            false => Change::Open { path, flags: request.argument(1) as i32 },
        })
    });
    if removes { path::change_meaning(request) } else { open::unnamed(request) }
}
