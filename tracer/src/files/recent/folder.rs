//! The local folder that a thread opened in last.

use core::cell::{Cell, UnsafeCell};

use ckptrace_shared::block::hash;

use super::Sighting;
use super::stamp::mix;
use crate::files::names;
use crate::os::file;
use crate::os::text::Text;

const PATH_BYTES: usize = 256;

/// Zeros are no folder. A signal handler must be kept out while it is in use.
#[repr(C)]
pub struct Folder {
    sighting: Cell<Sighting>,
    /// 0 until it is asked for.
    identity: Cell<u64>,
    length: Cell<usize>,
    /// With its last slash.
    path: UnsafeCell<[u8; PATH_BYTES]>,
}

impl Folder {
    pub fn covers(&self, later: Sighting) -> bool {
        self.sighting.get().covers(later)
    }

    pub fn path(&self) -> &[u8] {
        // SAFETY: only `push_entry` writes it, and no caller of that holds the result of this.
        unsafe { &*self.path.get() }.get(..self.length.get()).unwrap_or_default()
    }

    /// Stands for this very folder at this very path. `given` is how the program has just reached it.
    #[inline(always)]
    pub fn identity(&self, directory: i32, given: &[u8]) -> Option<u64> {
        if self.identity.get() == 0 {
            self.identity.set(hash(self.path(), ask_identity(directory, given)?));
        }
        Some(self.identity.get())
    }

    /// Pushes the path of `fd`, which is the `entry` of the folder in `sighting`, and no link.
    pub fn push_entry(&self, path: &mut Text, fd: i32, entry: &[u8], sighting: Sighting) -> Option<()> {
        if self.covers(sighting) {
            path.push(self.path()).push(entry);
            return Some(());
        }
        names::push_path_of(path, fd)?;
        let found = path.bytes().strip_suffix(entry).filter(|found| found.ends_with(b"/"))?;
        // SAFETY: only this thread has the folder, and its handlers are kept out.
        let own_path = unsafe { &mut *self.path.get() };
        let is_kept = !Text::new(own_path).push(found).has_overflowed();
        self.length.set(found.len());
        self.identity.set(0);
        self.sighting.set(Sighting { time: if is_kept { sighting.time } else { 0 }, ..sighting });
        Some(())
    }
}

#[inline(never)]
fn ask_identity(directory: i32, given: &[u8]) -> Option<u64> {
    let mut buffer = [0; PATH_BYTES + 1];
    // The slash at its end has a link followed.
    let status = file::status_at(directory, Text::new(&mut buffer).push(given).c_str()?, libc::STATX_BTIME).ok()?;
    Some(mix(names::identity(&status)) ^ u64::from(status.device))
}
