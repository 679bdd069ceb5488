//! What a summary says of one process and one file.

use serde::{Deserialize, Serialize};

use super::packing::{self, Gist};
use super::usage::Usage;
use crate::read::{SharedPath, Time};

/// One process's use of one file. It borrows from the list or the batch that holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileUse<'a> {
    pub key: u64,
    /// `None` if its name was lost.
    pub path: Option<&'a str>,
    pub is_pipe: bool,
    pub is_device: bool,
    /// The key holds the file's inode, and not only its path.
    pub has_identity: bool,
    pub opened: bool,
    /// When the process opened it, or else first used it.
    pub since: Time,
    pub(super) packed: &'a [u8],
}

impl FileUse<'_> {
    pub fn gist(&self) -> Gist {
        packing::gist(self.packed)
    }

    pub fn usage(&self) -> Usage {
        packing::unpack(self.packed, self.since)
    }
}

/// A rename or a deletion. `P` is the type of its paths.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NameChange<P = SharedPath> {
    pub time: Time,
    pub from: P,
    /// `None` for a deletion.
    pub to: Option<P>,
    pub exchange: bool,
}

impl NameChange {
    pub fn borrowed(&self) -> NameChange<&str> {
        NameChange { time: self.time, from: &self.from, to: self.to.as_deref(), exchange: self.exchange }
    }
}

impl NameChange<&str> {
    pub fn owned(self) -> NameChange {
        NameChange { time: self.time, from: self.from.into(), to: self.to.map(Into::into), exchange: self.exchange }
    }
}
