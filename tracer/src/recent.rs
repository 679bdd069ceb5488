//! What a thread opened in the last millisecond.
//!
//! Asking `/proc` for a name costs more than the open itself. So a thread that opens in quick succession asks once for
//! each folder, and not at all for the same path again. Only another process can outdate an entry in that time.

use core::cell::{Cell, UnsafeCell};
use core::ffi::CStr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use ckptrace_shared::block::hash;
use ckptrace_shared::programs::base_name;

use crate::files::File;
use crate::live::Count;
use crate::text::{Text, before_zero};
use crate::thread::Thread;
use crate::{clock, names};

/// Changes whenever a path may have come to mean another file.
static PATH_EPOCH: Count = Count::new();

pub fn paths_changed() {
    PATH_EPOCH.increment();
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

#[derive(Clone, Copy)]
struct Stamp {
    hash: u64,
    time: u64,
    epoch: u32,
}

impl Stamp {
    fn covers(self, later: Self) -> bool {
        self.hash == later.hash && self.epoch == later.epoch && later.time.wrapping_sub(self.time) < clock::MOMENT
    }
}

#[repr(C)]
pub struct RecentOpens {
    /// Keeps a signal handler out.
    in_use: Cell<bool>,
    file: Cell<(Stamp, File)>,
    folder: Cell<Stamp>,
    /// With its last slash, and ended by a zero byte.
    folder_path: UnsafeCell<[u8; 256]>,
}

impl RecentOpens {
    /// The file that `fd` was opened on, if that can be told from its path.
    pub fn name(&self, thread: &Thread, fd: i32, opening: &Opening) -> Option<File> {
        if self.in_use.replace(true) {
            return None;
        }
        // SeqCst, for the compiler only: a handler must find the flag set for as long as the entries are in use.
        compiler_fence(SeqCst);
        let now =
            Stamp { hash: hash(opening.path.to_bytes(), opening.seed), time: opening.time, epoch: PATH_EPOCH.get() };
        let file = match self.file.get() {
            (stamp, file) if stamp.covers(now) && !opening.is_exclusive => Some(file),
            _ => self.name_by_folder(thread, fd, opening, now).inspect(|&file| self.file.set((now, file))),
        };
        // SeqCst: as above.
        compiler_fence(SeqCst);
        self.in_use.set(false);
        file
    }

    fn name_by_folder(&self, thread: &Thread, fd: i32, opening: &Opening, now: Stamp) -> Option<File> {
        let entry = Some(base_name(opening.path.to_bytes())).filter(|entry| !matches!(*entry, b"" | b"." | b".."))?;
        let now = Stamp { hash: hash(opening.path.to_bytes().strip_suffix(entry)?, opening.seed), ..now };
        names::of_plain_entry(thread, opening.directory, opening.path, &|path| {
            // SAFETY: `in_use` keeps out every other use by this thread.
            let folder_path = unsafe { &mut *self.folder_path.get() };
            if self.folder.get().covers(now) {
                path.push(before_zero(folder_path)).push(entry);
                return Some(());
            }
            names::push_path_of(path, fd)?;
            let folder = path.bytes().strip_suffix(entry).filter(|folder| folder.ends_with(b"/"))?;
            let is_kept = Text::new(folder_path).push(folder).c_str().is_some();
            self.folder.set(Stamp { time: if is_kept { now.time } else { 0 }, ..now });
            Some(())
        })
    }
}
