//! What was opened lately. Asking `/proc` for a name costs more than the open itself, so there are four short cuts:
//!
//! - The path that the thread opened last, within a millisecond, is the same file. Only another process can change that.
//! - A path that the process opened in the last 60 ms or so keeps its name if it still leads to the same inode.
//! - An entry of the local folder that the thread opened in within a millisecond has that folder's path, unless it is
//!   a link.
//! - An entry that was no link is still none if its file has not changed since, so it is not looked up a second time.

mod folder;
mod known;
mod plain;
mod stamp;

use core::cell::Cell;
use core::ffi::CStr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ckptrace_shared::block::hash;
use ckptrace_shared::programs::base_name;

use self::folder::Folder;
use self::known::Known;
use self::plain::Plain;
use self::stamp::Moment;
use super::names::{self, Name, state::VITAL};
use crate::os::arch::one_for_each_thread;
use crate::os::cells::Count;
use crate::os::clock;
use crate::os::file::{self, Status};
use crate::recorder::{LIVE, Thread};

const TIMES: u32 = libc::STATX_BTIME | libc::STATX_CTIME;

static PATH_CHANGES: Count = Count::new();

/// A path may have come to mean another file.
pub fn paths_changed() {
    PATH_CHANGES.increment();
}

/// The arguments of an open that succeeded.
pub struct Opening<'a> {
    pub directory: i32,
    pub path: &'a CStr,
    /// Stands for `directory`.
    pub seed: u64,
    pub flags: i32,
    pub time: u64,
}

impl Opening<'_> {
    /// The path's last part was not followed if it was a link.
    fn follows_no_link(&self) -> bool {
        const NEW: i32 = libc::O_CREAT | libc::O_EXCL;
        // With `O_PATH`, the kernel ignores those two.
        self.flags & libc::O_NOFOLLOW != 0 || self.flags & (NEW | libc::O_PATH) == NEW
    }

    /// Of the path's last part, which may be a link. `fd` is what the open returned.
    fn status_of_entry(&self, fd: i32) -> Option<Status> {
        if self.follows_no_link() { file::status(fd, TIMES) } else { file::status_at(self.directory, self.path, TIMES) }
            .ok()
    }
}

/// A path as it was understood at one time.
#[derive(Clone, Copy)]
struct Sighting {
    hash: u64,
    time: u64,
}

impl Sighting {
    #[inline(always)]
    fn of(path: &[u8], opening: &Opening) -> Self {
        let circumstances = u64::from(PATH_CHANGES.get()) << 32 | u64::from(LIVE.doubt.get());
        Self { hash: hash(path, opening.seed ^ circumstances), time: opening.time }
    }

    fn covers(self, later: Self) -> bool {
        self.hash == later.hash && later.time.wrapping_sub(self.time) < clock::MOMENT
    }
}

#[repr(C)]
struct RecentOpens {
    /// Keeps a signal handler out.
    in_use: Cell<bool>,
    file: Cell<(Sighting, Name)>,
    folder: Folder,
}

one_for_each_thread!(RecentOpens);

/// The file that `fd` was just opened on.
#[inline(always)]
pub fn name(thread: &Thread, fd: i32, opening: &Opening) -> Name {
    let recent = RecentOpens::current();
    if recent.in_use.replace(true) {
        return names::of_descriptor(thread, fd).unwrap_or(Name::UNRECORDED);
    }
    // SeqCst, for the compiler only: a handler must find the flag set for as long as the entries are in use.
    compiler_fence(SeqCst);
    let mut now = Sighting::of(opening.path.to_bytes(), opening);
    // A link that is not followed is another file than its target.
    now.hash ^= (opening.flags & libc::O_NOFOLLOW) as u64;
    let name = match recent.file.get() {
        // An exclusive open always makes a file, so the same path is another file each time.
        (last, name) if last.covers(now) && opening.flags & libc::O_EXCL == 0 => name,
        _ => {
            let name = Known::at(now).recall(fd).unwrap_or_else(|| name_anew(thread, fd, opening, now, &recent.folder));
            recent.file.set((Sighting { time: if name.is_known() { now.time } else { 0 }, ..now }, name));
            name
        }
    };
    // SeqCst: as above.
    compiler_fence(SeqCst);
    recent.in_use.set(false);
    name
}

/// An open whose path the process does not remember.
struct Unknown<'a> {
    fd: i32,
    opening: &'a Opening<'a>,
    now: Sighting,
    /// The last part of the path, and the sighting of all before it.
    entry: &'a [u8],
    parent: Sighting,
    folder: &'a Folder,
}

/// Its two steps have a frame each, since a thread's stack may be small.
#[inline(always)]
fn name_anew(thread: &Thread, fd: i32, opening: &Opening, now: Sighting, folder: &Folder) -> Name {
    let path = opening.path.to_bytes();
    let entry = base_name(path);
    let parent = path.strip_suffix(entry).unwrap_or_default();
    let unknown = Unknown { fd, opening, now, entry, parent: Sighting::of(parent, opening), folder };
    // A file that is written changes, so nothing that is kept of it would hold.
    let only_reads = opening.flags & (libc::O_ACCMODE | libc::O_TRUNC) == libc::O_RDONLY;
    let may_be_kept = only_reads && folder.covers(unknown.parent) && Plain::is_worthwhile();
    let place = may_be_kept.then(|| folder.identity(opening.directory, parent)).flatten();
    let place = place.map(|folder| Plain::at(folder, entry));
    place.as_ref().and_then(|place| unknown.recall(thread, place)).unwrap_or_else(|| unknown.look_up(thread, place))
}

impl Unknown<'_> {
    #[inline(never)]
    fn recall(&self, thread: &Thread, place: &Plain) -> Option<Name> {
        let status = place.recall(self.fd)?;
        let name = names::of_ordinary(thread, &status, self.folder.path(), self.entry)?;
        // One time in 16: a path that is opened often soon gets there, and a sweep does not drive all others out.
        if stamp::mix(self.now.time) >> 60 == 0 {
            Known::at(self.now).keep(name, &status, Some(status.stamp()));
        }
        Some(name)
    }

    #[inline(never)]
    fn look_up(&self, thread: &Thread, place: Option<Plain>) -> Name {
        let (&Self { fd, entry, parent, folder, .. }, before) = (self, Moment::now());
        // Looking a remote path up again could ask the server, so only a local folder is ever remembered.
        let is_in_folder = folder.covers(parent);
        let glance = (!is_in_folder).then(|| file::status(fd, 0).ok()).flatten();
        let is_local = is_in_folder || glance.as_ref().is_some_and(|status| status.is_local);
        let by_folder = || {
            let status = self.opening.status_of_entry(fd)?;
            let name = names::of_status(thread, &status, &|path| folder.push_entry(path, fd, entry, parent));
            let name = name.filter(|name| name.is_known())?;
            place.filter(|_| name.state & VITAL == 0).inspect(|place| place.keep(&status, before));
            Some((name, status))
        };
        let by_kernel = || {
            let glance = glance.or_else(|| file::status(fd, 0).ok())?;
            let status = if glance.is_local { file::status(fd, TIMES).ok()? } else { glance };
            Some((names::of_open(thread, fd, &status), status))
        };
        let is_entry = !matches!(entry, b"" | b"." | b"..");
        let found = (is_local && is_entry).then(by_folder).flatten().or_else(by_kernel);
        let Some((name, status)) = found else { return Name::UNNAMED };
        if name.is_known() {
            Known::at(self.now).keep(name, &status, stamp::if_settled(&status, before));
        }
        name
    }
}

#[cfg(test)]
mod tests;
