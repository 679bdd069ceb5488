//! The last names of the files behind spilled uses.

use rustc_hash::FxHashMap;

use super::inode::{Sighting, UseId};
use crate::read::SharedPath;

/// The last names of the uses that were spilled.
#[derive(Default)]
pub struct SpilledNames {
    /// What became of the first file that a member used under a path. Most of the others end alike.
    pub(super) usual: FxHashMap<(u32, SharedPath), SharedPath>,
    pub(super) unusual: FxHashMap<UseId, SharedPath>,
}

impl SpilledNames {
    pub fn add(&mut self, Sighting { id, path }: Sighting, last: &SharedPath) {
        if path.is_none_or(|path| self.usual.entry((id.0, path)).or_insert_with(|| last.clone()) != last) {
            self.unusual.insert(id, last.clone());
        }
    }
}
