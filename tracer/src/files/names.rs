//! Finds the absolute paths of files, and records them.

use core::ffi::CStr;

use ckptrace_shared::codec::MAX_PATH_BYTES;
use ckptrace_shared::event::{FileKind, NO_FILE, file_identity, file_key};
use ckptrace_shared::programs::{base_name, belongs_to_checkpoint};
use ckptrace_shared::settings::matches_any;

use self::state::{HAS_NO_POSITION, IGNORED, LOCAL, UNNAMED, VITAL};
use crate::os::Errno;
use crate::os::cells::SetAtStart;
use crate::os::file::{self, Fd, Status};
use crate::os::memory::Scratch;
use crate::os::text::Text;
use crate::recorder::warn::{self, Topic};
use crate::recorder::{Thread, record};

/// What is true of an open file.
pub(super) mod state {
    /// It lies on this node, so the kernel may be asked anything about it.
    pub const LOCAL: u8 = 1;
    /// Another process may move its position.
    pub const SHARED: u8 = 1 << 1;
    pub const APPENDS: u8 = 1 << 2;
    /// A pipe, a terminal or the like.
    pub const HAS_NO_POSITION: u8 = 1 << 3;
    /// A socket, or a path that is filtered out.
    pub const IGNORED: u8 = 1 << 4;
    /// Its name cannot be had, so its events are lost.
    pub const UNNAMED: u8 = 1 << 5;
    /// Part of a checkpoint.
    pub const VITAL: u8 = 1 << 6;
    /// No state, so whoever stores one may use it.
    pub const UNUSED: u8 = 1 << 7;
}

/// A file whose path the stream has been told, or the reason why not.
#[derive(Clone, Copy)]
pub struct Name {
    pub key: u64,
    pub(super) state: u8,
}

impl Name {
    pub const NONE: Self = Self { key: NO_FILE, state: HAS_NO_POSITION };
    pub const UNRECORDED: Self = Self { key: NO_FILE, state: IGNORED };
    pub const UNNAMED: Self = Self { key: NO_FILE, state: UNNAMED };

    pub(super) fn is_known(self) -> bool {
        self.state & UNNAMED == 0
    }
}

/// Colon-separated patterns; an empty list is no filter.
pub struct Filter {
    pub include: &'static [u8],
    pub exclude: &'static [u8],
}

pub static FILTER: SetAtStart<Filter> = SetAtStart::new(Filter { include: &[], exclude: &[] });

impl Filter {
    pub fn is_set(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    fn keeps(&self, path: &[u8]) -> bool {
        !self.is_set()
            || ((self.include.is_empty() || matches_any(self.include, path)) && !matches_any(self.exclude, path))
    }
}

/// Most paths fit in little, and a thread's stack may have no more.
const SHORT_PATH_BYTES: usize = 320;

type Builder<'a> = &'a dyn Fn(&mut Text) -> Option<()>;

/// Names the file whose path `build` makes, which may take it several tries.
#[inline(never)]
fn name(thread: &Thread, kind: FileKind, identity: u64, state: u8, build: Builder) -> Name {
    let attempt: &dyn Fn(&mut [u8]) -> Option<Name> = &|buffer| {
        let mut path = Text::new(buffer);
        let is_built = build(&mut path).is_some();
        if path.has_overflowed() {
            return None;
        }
        // A path that starts from a bad descriptor or a deleted directory names no file at all.
        let nameless = if kind == FileKind::Unknown { Name::NONE } else { Name::UNNAMED };
        let state = state | if belongs_to_checkpoint(path.bytes()) { VITAL } else { 0 };
        Some(if is_built { admit(thread, kind, identity, state, path.bytes()) } else { nameless })
    };
    attempt(&mut [0; SHORT_PATH_BYTES])
        .or_else(|| attempt(Scratch::new(MAX_PATH_BYTES).ok()?.bytes()))
        .unwrap_or(Name::UNNAMED)
}

#[inline(never)]
fn admit(thread: &Thread, kind: FileKind, identity: u64, state: u8, path: &[u8]) -> Name {
    let is_vital = state & VITAL != 0;
    if !FILTER.get().keeps(path) && !is_vital && !record::all_is_vital() {
        return Name::UNRECORDED;
    }
    let key = file_key(path, identity);
    record::name(thread, is_vital, key, kind, path);
    Name { key, state }
}

/// A regular file on this node that is known to be no part of a checkpoint. `None` if its path is not short.
#[inline(always)]
pub(super) fn of_ordinary(thread: &Thread, status: &Status, folder: &[u8], entry: &[u8]) -> Option<Name> {
    let mut buffer = [0; SHORT_PATH_BYTES];
    let mut path = Text::new(&mut buffer);
    let fits = !path.push(folder).push(entry).has_overflowed();
    fits.then(|| admit(thread, FileKind::Regular, identity(status), LOCAL, path.bytes()))
}

#[inline(never)]
pub(super) fn push_path_of(path: &mut Text, fd: i32) -> Option<()> {
    if fd == libc::AT_FDCWD {
        return path.fill(file::current_directory);
    }
    // Linux has the first from 3.17 on. The second fails once the main thread has ended.
    [&b"/proc/thread-self/fd/"[..], b"/proc/self/fd/"].iter().find_map(|folder| {
        let mut buffer = [0; 40];
        let mut link = Text::new(&mut buffer);
        let link = link.push(folder).decimal(fd as u64).c_str()?;
        path.fill(|room| file::read_link(link, room))
    })
}

/// Tells apart the files that had one path in turn.
pub(super) fn identity(status: &Status) -> u64 {
    file_identity(status.inode, if status.is_local { status.birth } else { 0 })
}

/// The identity of `fd`, whose file is taken to have this `state`. That spares asking whether it is local.
pub(super) fn identity_again(fd: i32, state: u8) -> Option<u64> {
    Some(identity(&file::status(fd, if state & LOCAL != 0 { libc::STATX_BTIME } else { 0 }).ok()?))
}

/// The status of `fd`, with its birth where that is cheap to know. Every process gets the same for one file.
#[inline(never)]
fn status_of(fd: i32) -> Result<Status, Errno> {
    let status = file::status(fd, 0)?;
    if status.is_local { file::status(fd, libc::STATX_BTIME) } else { Ok(status) }
}

/// `None` for what is no file, such as a socket or a symbolic link.
#[inline(never)]
pub(super) fn of_status(thread: &Thread, status: &Status, build: Builder) -> Option<Name> {
    let (kind, state) = match status.kind {
        libc::S_IFREG => (FileKind::Regular, 0),
        libc::S_IFDIR => (FileKind::Directory, 0),
        libc::S_IFIFO => (FileKind::Pipe, HAS_NO_POSITION),
        libc::S_IFCHR => (FileKind::Device, HAS_NO_POSITION),
        libc::S_IFBLK => (FileKind::Device, 0),
        _ => return None,
    };
    Some(name(thread, kind, identity(status), state | if status.is_local { LOCAL } else { 0 }, build))
}

/// `None` if `fd` is not open.
#[inline(never)]
pub(super) fn of_descriptor(thread: &Thread, fd: i32) -> Option<Name> {
    match status_of(fd) {
        _ if fd < 0 => None,
        Ok(status) => Some(of_open(thread, fd, &status)),
        Err(Errno(libc::EBADF)) => None,
        Err(_) => Some(Name::UNNAMED),
    }
}

/// The file of `fd`, under the path that the kernel has for it.
#[inline(never)]
pub(super) fn of_open(thread: &Thread, fd: i32, status: &Status) -> Name {
    let name = of_status(thread, status, &|path| {
        if push_path_of(path, fd).is_none() && !file::may_access(libc::AT_FDCWD, c"/proc/self", libc::F_OK) {
            warn::once(Topic::Names, &[b"files cannot be named without /proc; their events are counted as lost"]);
        }
        let is_deleted = || file::status(fd, libc::STATX_NLINK).is_ok_and(|status| status.links == 0);
        if let Some(living) = path.bytes().strip_suffix(b" (deleted)").filter(|_| is_deleted()) {
            path.truncate(living.len());
        }
        (!path.bytes().is_empty()).then_some(())
    });
    name.unwrap_or(Name::UNRECORDED)
}

/// The key of the path that `fd` has now, unless that is still the one in its name.
#[inline(never)]
pub(super) fn if_renamed(thread: &Thread, fd: i32, Name { key, state }: Name) -> Option<u64> {
    let identity = identity_again(fd, state)?;
    let renamed = name(thread, FileKind::Unknown, 0, 0, &|path| {
        push_path_of(path, fd)?;
        (!path.bytes().ends_with(b" (deleted)") && file_key(path.bytes(), identity) != key).then_some(())
    });
    Some(renamed.key).filter(|&key| key != NO_FILE)
}

/// The file that `given` names relative to `directory`, as written: links are not followed.
#[inline(never)]
pub fn of_path(thread: &Thread, directory: i32, given: &CStr) -> Name {
    name(thread, FileKind::Unknown, 0, 0, &|path| push_joined(path, directory, given.to_bytes()))
}

/// A library, as the program asked the loader for it. No filter hides it.
pub fn of_library(thread: &Thread, given: &CStr) -> u64 {
    let path = given.to_bytes().get(..MAX_PATH_BYTES).unwrap_or(given.to_bytes());
    let key = file_key(path, 0);
    record::name(thread, true, key, FileKind::Unknown, path);
    key
}

/// The key of what the kernel calls `fd`: a path, or such words as `anon_inode:[timerfd]`.
pub fn of_link(thread: &Thread, fd: i32) -> u64 {
    name(thread, FileKind::Unknown, 0, 0, &|path| push_path_of(path, fd)).key
}

/// The directory entry that `given` names. Links are followed up to it, so that it has the path of an open file.
pub fn of_entry(thread: &Thread, directory: i32, given: &CStr) -> Name {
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

#[inline(never)]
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

#[cfg(test)]
mod tests;
