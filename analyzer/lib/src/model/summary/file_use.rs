//! The form in which a summary holds each use of a file: a seventh of the room that its counters take.

use serde::{Deserialize, Serialize};

use super::usage::{Both, READ, Usage, WRITE};
use crate::read::{SharedPath, Time};

/// One process and one file.
#[derive(Clone, Debug, Default)]
pub struct FileUse {
    pub key: u64,
    /// `None` if its name was lost.
    pub path: Option<SharedPath>,
    pub is_pipe: bool,
    pub is_device: bool,
    /// The key holds the file's inode, and not only its path.
    pub has_identity: bool,
    /// When the process opened it, or else first used it.
    pub since: Time,
    pub opened: bool,
    pub usage: Packed,
}

/// A [`Gist`], and then its [`Usage`]. Empty for no calls at all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Packed(Box<[u8]>);

/// What is asked of a usage too often to unpack it each time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Gist {
    pub bytes: Both<u64>,
    /// It made POSIX requests.
    pub has_data: bool,
    pub writes: bool,
    /// It read or wrote, at any layer.
    pub moves_data: bool,
    pub is_mapped: bool,
}

impl Packed {
    pub fn of(usage: &Usage) -> Self {
        let gist = Gist {
            bytes: [READ, WRITE].map(|direction| usage.bytes(direction)),
            has_data: usage.data.is_some(),
            writes: usage.writes(),
            moves_data: usage.moves_data(),
            is_mapped: usage.calls.maps > 0,
        };
        match postcard::to_slice(&(gist, usage), &mut [0; 512]) {
            Ok(bytes) => Self((&*bytes).into()),
            Err(_) => Self(postcard::to_allocvec(&(gist, usage)).expect("counters always pack").into()),
        }
    }

    pub fn gist(&self) -> Gist {
        self.read()
    }

    pub fn unpack(&self) -> Usage {
        self.read::<(Gist, Usage)>().1
    }

    fn read<'a, T: Default + Deserialize<'a>>(&'a self) -> T {
        if self.0.is_empty() { T::default() } else { postcard::from_bytes(&self.0).expect("this program packed it") }
    }
}

/// A rename or a deletion.
#[derive(Clone, Debug)]
pub struct NameChange {
    pub time: Time,
    pub from: SharedPath,
    /// `None` for a deletion.
    pub to: Option<SharedPath>,
    pub exchange: bool,
}
