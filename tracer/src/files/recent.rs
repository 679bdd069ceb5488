//! What was opened lately. Asking `/proc` for a name costs more than the open itself, so there are three short cuts:
//!
//! - The path that the thread opened last, within a millisecond, is the same file. Only another process can change that.
//! - A path that the process opened in the last 60 ms or so keeps its name if it still leads to the same inode.
//! - An entry of the local folder that the thread opened in within a millisecond has that folder's path.

use core::cell::{Cell, UnsafeCell};
use core::ffi::CStr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ckptrace_shared::block::hash;
use ckptrace_shared::programs::base_name;

use super::names::{self, Name, state::LOCAL};
use crate::os::arch::one_for_each_thread;
use crate::os::cells::{Count, Number};
use crate::os::text::{Text, before_zero};
use crate::os::{clock, file};
use crate::recorder::{LIVE, Thread};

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
    /// The call always makes a file, so the same path is another file each time.
    pub is_exclusive: bool,
    pub time: u64,
}

/// A path as it was understood at one time.
#[derive(Clone, Copy)]
struct Sighting {
    hash: u64,
    time: u64,
}

impl Sighting {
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
    folder: Cell<Sighting>,
    /// With its last slash, and ended by a zero byte.
    folder_path: UnsafeCell<[u8; 256]>,
}

one_for_each_thread!(RecentOpens);

/// The file that `fd` was just opened on.
pub fn name(thread: &Thread, fd: i32, opening: &Opening) -> Name {
    let recent = RecentOpens::current();
    if recent.in_use.replace(true) {
        return names::of_descriptor(thread, fd).unwrap_or(Name::UNRECORDED);
    }
    // SeqCst, for the compiler only: a handler must find the flag set for as long as the entries are in use.
    compiler_fence(SeqCst);
    let now = Sighting::of(opening.path.to_bytes(), opening);
    let name = match recent.file.get() {
        (last, name) if last.covers(now) && !opening.is_exclusive => name,
        _ => {
            let name = Known::at(now).recall(fd).unwrap_or_else(|| recent.name_anew(thread, fd, opening, now));
            recent.file.set((Sighting { time: if name.is_known() { now.time } else { 0 }, ..now }, name));
            name
        }
    };
    // SeqCst: as above.
    compiler_fence(SeqCst);
    recent.in_use.set(false);
    name
}

impl RecentOpens {
    #[inline(never)]
    fn name_anew(&self, thread: &Thread, fd: i32, opening: &Opening, now: Sighting) -> Name {
        let path = opening.path.to_bytes();
        let entry = base_name(path);
        let folder = Sighting::of(path.strip_suffix(entry).unwrap_or_default(), opening);
        // Looking a remote path up again could ask the server, so only a local folder is ever remembered.
        let is_local = self.folder.get().covers(folder) || file::status(fd, 0).is_ok_and(|status| status.is_local);
        let by_folder = is_local && !matches!(entry, b"" | b"." | b"..");
        let plain =
            by_folder.then(|| file::status_at(opening.directory, opening.path, libc::STATX_BTIME).ok()).flatten();
        let by_folder = plain.and_then(|status| {
            let build = |path: &mut Text| self.push_entry(path, fd, entry, folder);
            Some((names::of_status(thread, &status, &build).filter(|name| name.is_known())?, status))
        });
        let by_kernel = || names::status_of(fd).ok().map(|status| (names::of_open(thread, fd, &status), status));
        let Some((name, status)) = by_folder.or_else(by_kernel) else { return Name::UNNAMED };
        if name.is_known() {
            Known::at(now).keep(name, names::identity(&status));
        }
        name
    }

    fn push_entry(&self, path: &mut Text, fd: i32, entry: &[u8], folder: Sighting) -> Option<()> {
        // SAFETY: `in_use` keeps out every other use by this thread.
        let folder_path = unsafe { &mut *self.folder_path.get() };
        if self.folder.get().covers(folder) {
            path.push(before_zero(folder_path)).push(entry);
            return Some(());
        }
        names::push_path_of(path, fd)?;
        let found = path.bytes().strip_suffix(entry).filter(|found| found.ends_with(b"/"))?;
        let is_kept = Text::new(folder_path).push(found).c_str().is_some();
        self.folder.set(Sighting { time: if is_kept { folder.time } else { 0 }, ..folder });
        Some(())
    }
}

/// The place of a path among the names that the threads of a process share.
///
/// Each is two words: a key, and that key mixed with a check of the path, a check of the inode, and the state. So two
/// threads that write one place at once leave a name that matches nothing.
struct Known {
    set: &'static [[Number; 2]; Self::WAYS],
    path_check: u64,
    time: u64,
}

impl Known {
    const WAYS: usize = 8;
    const PATH: u64 = 0xff_ffff << 40;
    const INODE: u64 = 0xffff_ffff << 8;
    /// The ticks in which a name is kept, as a power of two.
    const PERIOD: u32 = clock::MOMENT.ilog2() + 6;

    fn at(sighting: Sighting) -> Self {
        let sets = LIVE.spare.as_chunks::<2>().0.as_chunks::<{ Self::WAYS }>().0;
        let set = &sets[sighting.hash as u32 as usize % sets.len()];
        let path_check = sighting.hash.wrapping_add((sighting.time >> Self::PERIOD) << 40) & Self::PATH;
        Self { set, path_check, time: sighting.time }
    }

    fn inode_check(identity: u64) -> u64 {
        (identity.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) & Self::INODE
    }

    /// The place that has this path, with its key and its checks.
    fn find(&self) -> Option<(&'static [Number; 2], u64, u64)> {
        let read = |place: &'static [Number; 2]| {
            let key = place[0].get();
            (place, key, place[1].get() ^ key)
        };
        self.set.iter().map(read).find(|(_, _, checks)| checks & Self::PATH == self.path_check)
    }

    fn recall(&self, fd: i32) -> Option<Name> {
        let (_, key, checks) = self.find()?;
        let state = checks as u8;
        let status = file::status(fd, if state & LOCAL != 0 { libc::STATX_BTIME } else { 0 }).ok()?;
        (Self::inode_check(names::identity(&status)) == checks & Self::INODE).then_some(Name { key, state })
    }

    fn keep(&self, name: Name, identity: u64) {
        let outdated = self.set.iter().find(|place| place[0].get() == name.key || place[1].get() == 0);
        let any = &self.set[self.time as usize % Self::WAYS];
        let place = self.find().map(|(place, ..)| place).or(outdated).unwrap_or(any);
        place[0].set(name.key);
        place[1].set(name.key ^ (self.path_check | Self::inode_check(identity) | u64::from(name.state)));
    }
}
