//! Finds the absolute paths of files, and records them.

use core::ffi::CStr;

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{FileKind, file_key};
use ckptrace_shared::programs::{base_name, belongs_to_checkpoint};

use crate::files::{File, HAS_NO_POSITION, VITAL};
use crate::sys::{self, Errno, Fd, Scratch};
use crate::text::Text;
use crate::thread::Thread;
use crate::warn::{self, Topic};
use crate::{record, settings};

/// The path of a file, which `build` may need several tries to make, under the given kind and identity.
#[inline(never)]
fn name(thread: &Thread, kind: FileKind, identity: u64, state: u8, build: &dyn Fn(&mut Text) -> Option<()>) -> File {
    let attempt = |buffer: &mut [u8]| {
        let mut path = Text::new(buffer);
        let is_built = build(&mut path).is_some();
        if path.has_overflowed() {
            return None;
        }
        // A path that starts from a bad descriptor or a deleted directory names no file at all.
        let nameless = if kind == FileKind::Unknown { File::NONE } else { File::UNNAMED };
        Some(if is_built { admit(thread, kind, identity, state, path.bytes()) } else { nameless })
    };
    // Most paths fit in little, and a thread's stack may have no more.
    attempt(&mut [0; 320]).or_else(|| attempt(Scratch::new(MAX_PATH_BYTES).ok()?.bytes())).unwrap_or(File::UNNAMED)
}

fn admit(thread: &Thread, kind: FileKind, identity: u64, state: u8, path: &[u8]) -> File {
    let is_vital = belongs_to_checkpoint(path);
    if settings::get().filters_out(path) && !is_vital && !record::all_is_vital() {
        return File::UNRECORDED;
    }
    let key = file_key(path, identity);
    record::name(thread, is_vital, key, kind, path);
    File::new(key, state | if is_vital { VITAL } else { 0 })
}

pub fn push_path_of(path: &mut Text, fd: i32) -> Option<()> {
    if fd == libc::AT_FDCWD {
        return path.fill(sys::current_directory);
    }
    let mut buffer = [0; 40];
    let mut link = Text::new(&mut buffer);
    let link = link.push(b"/proc/thread-self/fd/").decimal(fd as u64).c_str()?;
    path.fill(|room| sys::read_link(link, room))
}

const IDENTIFYING: u32 = libc::STATX_TYPE | libc::STATX_INO | libc::STATX_NLINK | libc::STATX_BTIME;

fn of_status(thread: &Thread, status: &libc::statx, build: &dyn Fn(&mut Text) -> Option<()>) -> Option<File> {
    let (kind, state) = match u32::from(status.stx_mode) & libc::S_IFMT {
        libc::S_IFREG => (FileKind::Regular, 0),
        libc::S_IFDIR => (FileKind::Directory, 0),
        libc::S_IFIFO => (FileKind::Pipe, HAS_NO_POSITION),
        libc::S_IFCHR => (FileKind::Device, HAS_NO_POSITION),
        libc::S_IFBLK => (FileKind::Device, 0),
        _ => return None,
    };
    let born = (status.stx_btime.tv_sec as u64) << 30 | u64::from(status.stx_btime.tv_nsec);
    let identity = status.stx_ino.rotate_left(32) ^ if status.stx_mask & libc::STATX_BTIME != 0 { born } else { 0 };
    Some(name(thread, kind, identity, state, build))
}

/// The file at `given`, under the path that `build` makes. `None` for a symbolic link, or if either fails.
pub fn of_plain_entry(
    thread: &Thread,
    directory: i32,
    given: &CStr,
    build: &dyn Fn(&mut Text) -> Option<()>,
) -> Option<File> {
    of_status(thread, sys::status_at(directory, given, IDENTIFYING).as_ref().ok()?, build).filter(File::is_named)
}

/// `None` if `fd` is not open.
pub fn of_descriptor(thread: &Thread, fd: i32) -> Option<File> {
    let status = match sys::status(fd, IDENTIFYING) {
        _ if fd < 0 => return None,
        Ok(status) => status,
        Err(Errno(libc::EBADF)) => return None,
        Err(_) => return Some(File::UNNAMED),
    };
    let is_deleted = status.stx_nlink == 0;
    let file = of_status(thread, &status, &|path| {
        if push_path_of(path, fd).is_none() && !sys::may_access(libc::AT_FDCWD, c"/proc/thread-self", libc::F_OK) {
            warn::once(Topic::Names, &[b"files cannot be named without /proc; their events are counted as lost"]);
        }
        if let Some(living) = path.bytes().strip_suffix(b" (deleted)").filter(|_| is_deleted) {
            path.truncate(living.len());
        }
        (!path.bytes().is_empty()).then_some(())
    });
    Some(file.unwrap_or(File::UNRECORDED))
}

/// The file that `given` names relative to `directory`, as written: links are not followed.
pub fn of_path(thread: &Thread, directory: i32, given: &CStr) -> File {
    name(thread, FileKind::Unknown, 0, 0, &|path| push_joined(path, directory, given.to_bytes()))
}

/// The directory entry that `given` names. Links are followed up to it, so that it has the path of an open file.
pub fn of_entry(thread: &Thread, directory: i32, given: &CStr) -> File {
    let given = given.to_bytes();
    let trimmed = given.get(..given.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)).unwrap_or(given);
    let entry = base_name(trimmed);
    let parent = trimmed.strip_suffix(entry).unwrap_or_default();
    name(thread, FileKind::Unknown, 0, 0, &|path| {
        if parent.is_empty() {
            return push_joined(path, directory, given);
        }
        let opened = Fd::open_at(directory, path.push(parent).c_str()?, libc::O_PATH | libc::O_DIRECTORY, 0);
        path.truncate(0);
        match opened {
            Ok(parent) => push_joined(path, parent.0, entry),
            Err(_) => push_joined(path, directory, given),
        }
    })
}

fn push_joined(path: &mut Text, directory: i32, given: &[u8]) -> Option<()> {
    if !given.starts_with(b"/") {
        push_path_of(path, directory)?;
    }
    if path.bytes() == b"/" {
        path.truncate(0);
    }
    for part in given.split(|&byte| byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." => path.truncate(path.bytes().iter().rposition(|&byte| byte == b'/').unwrap_or(0)),
            _ => _ = path.push(b"/").push(part),
        }
    }
    if path.bytes().is_empty() {
        path.push(b"/");
    }
    Some(())
}
