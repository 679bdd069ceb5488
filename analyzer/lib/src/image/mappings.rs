//! The mappings of a process that tie it to something outside its image.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::format::{Area, PAGE};

const DELETED: &[u8] = b" (deleted)";

#[derive(Debug, Default, PartialEq)]
pub struct Mappings {
    /// The files that a restart maps again if they are there, and how long each must then be.
    pub private: BTreeMap<PathBuf, u64>,
    /// By what is mapped, whether any mapping of it is writable. Files that the user may write are not among them,
    /// since DMTCP treats those as open files.
    pub shared: BTreeMap<Shared, bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    /// By its inode, which is the same in every process that shares it.
    Anonymous(u64),
    /// A file that had been unlinked, by the name that it had.
    Unlinked(PathBuf),
    /// Anything else, by the kernel's name for it.
    Named(PathBuf),
}

impl Mappings {
    pub fn count(&self) -> usize {
        self.private.len() + self.shared.len()
    }

    /// `name` is the whole field of the area's header.
    pub(super) fn note(&mut self, area: &Area, name: &[u8]) {
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let given = super::format::c_string(name);
        let shared = match given.strip_suffix(DELETED) {
            // DMTCP makes such an area private, and blanks the first byte of its name.
            _ if name.starts_with(b"\0dev/zero (deleted)") && area.inode != 0 => Some(Shared::Anonymous(area.inode)),
            _ if !area.shared => None,
            Some(b"/dev/zero") => Some(Shared::Anonymous(area.inode)),
            Some(name) => Some(Shared::Unlinked(path(name))),
            None => Some(Shared::Named(path(given))),
        };
        if let Some(shared) = shared {
            *self.shared.entry(shared).or_default() |= area.writable;
        } else if given.starts_with(b"/") && area.stored > 0 && !area.writable {
            // A restart maps the file again and reads the saved bytes over it, which fails on a page past the file's
            // end. It sees to that itself if the mapping is writable.
            let last_page = (area.stored - 1) / PAGE as u64 * PAGE as u64;
            let length = self.private.entry(path(given)).or_default();
            *length = area.file_offset.saturating_add(last_page + 1).max(*length);
        }
    }
}
