//! One file, from its first use until it is deleted or replaced.

use ckptrace_shared::event::NO_FILE;
use smallvec::SmallVec;

use super::moves::Ride;
use crate::lists::add_distinct;
use crate::model::files::counters::Counters;
use crate::model::options::Options;
use crate::model::report::nanoseconds;
use crate::model::summary::FileUse;
use crate::read::{SharedPath, Time};

/// One file, from its first use until it is deleted or replaced.
#[derive(Default)]
pub struct Inode {
    pub path: SharedPath,
    /// Those on which it is known by `path`.
    pub(super) hosts: SmallVec<[u32; 4]>,
    /// Each use that a summary has in memory, as the place of its member and its own among that member's uses.
    pub uses: SmallVec<[(u32, u32); 2]>,
    pub earlier: Option<Box<Earlier>>,
    pub merged: Option<Box<Merged>>,
    /// The number of its first step.
    pub(super) born: u64,
    /// Some process opened, read or wrote it; it is not just a path that calls named.
    pub is_real: bool,
    pub deleted: bool,
    pub(super) gone: bool,
    /// It is over, and stands for later inodes that end like it.
    pub(super) is_folded: bool,
    /// Its key under its present path, once some use has shown it; `NO_FILE` until then.
    pub(super) key: u64,
    pub(super) folder: u32,
    /// How many moves of folders there had been when `path` was last right.
    pub(super) placed: u32,
    /// On how many hosts the tree has it.
    pub(super) holders: u32,
}

/// The names that a file had before.
#[derive(Default)]
pub struct Earlier {
    pub paths: Vec<SharedPath>,
    /// They stand for the names that it had only in passing, while its folders were renamed.
    pub rides: Vec<Ride>,
}

/// The uses of an inode that their streams had spilled, and the finished inodes that were folded into it.
#[derive(Default)]
pub struct Merged {
    pub counters: Counters,
    /// One of its own such uses wrote.
    pub is_written: bool,
    /// How many of the others were written, and how many deleted.
    pub others_written: u64,
    pub others_deleted: u64,
    /// The first step of the youngest of the others, and whether that one was deleted.
    pub(super) youngest: Option<(u64, bool)>,
    pub(super) keys: Vec<ScopedKey>,
    /// Only for `FinalNames`.
    pub(super) sightings: Vec<Sighting>,
}

impl Inode {
    /// The first step of the youngest file that it stands for, and whether that one was deleted.
    pub fn youngest(&self) -> (u64, bool) {
        self.merged.as_ref().and_then(|merged| merged.youngest).unwrap_or_default().max((self.born, self.deleted))
    }
}

impl Inode {
    /// Returns the path that it had.
    pub(super) fn rename(&mut self, path: SharedPath) -> SharedPath {
        let left = std::mem::replace(&mut self.path, path);
        add_distinct(&mut self.earlier.get_or_insert_default().paths, left.clone());
        self.key = NO_FILE;
        left
    }

    /// Takes in a finished inode that has no use in memory, and no other folded into it.
    pub(super) fn absorb(&mut self, other: Self, options: &Options) {
        let (merged, theirs): (_, Merged) = (self.merged.get_or_insert_default(), *other.merged.unwrap_or_default());
        merged.counters.absorb(theirs.counters, nanoseconds(options.gap_s));
        merged.others_written += u64::from(theirs.is_written);
        merged.others_deleted += u64::from(other.deleted);
        merged.youngest = merged.youngest.max(Some((other.born, other.deleted))).max(Some((self.born, self.deleted)));
        self.born = self.born.min(other.born);
        if let Some(theirs) = other.earlier {
            let earlier = self.earlier.get_or_insert_default();
            theirs.paths.into_iter().for_each(|path| add_distinct(&mut earlier.paths, path));
            earlier.rides.extend(theirs.rides);
        }
    }
}

/// The key of a node-local path holds on its host alone: nodes that were set up alike hand out the same inodes.
pub type ScopedKey = (u64, Option<u32>);

/// A member's place, a key and a beginning, which together name one use.
pub type UseId = (u32, u64, Time);

pub struct Sighting {
    pub(super) id: UseId,
    pub(super) path: Option<SharedPath>,
}

impl Sighting {
    pub fn of(member: usize, file: &FileUse) -> Self {
        Self { id: (member as u32, file.key, file.since), path: file.path.clone() }
    }
}
