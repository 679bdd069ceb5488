//! One file, from its first use until it is deleted or replaced.

use ckptrace_shared::event::NO_FILE;
use smallvec::SmallVec;
use thin_vec::ThinVec;

use super::moves::Ride;
use crate::lists::add_distinct;
use crate::model::files::counters::Counters;
use crate::model::summary::{FileUse, NameId, NameTable, UseOffset};
use crate::read::{SharedPath, Time};

/// A job may have millions, most with one name, one host and one use. So all beyond that is in `more`.
#[derive(Default)]
pub struct Inode {
    /// Its path, unless `more` has one.
    name: NameId,
    /// The first host on which it is known by its path. A vacant inode has none.
    host: u32,
    has_host: bool,
    /// Its first use in memory, if it has one.
    first_use: UseRef,
    has_use: bool,
    more: Option<Box<More>>,
    /// How many uses there had been in the job when it began.
    pub(super) born: u32,
    /// Some process opened, read or wrote it; it is not just a path that calls named.
    pub is_real: bool,
    pub deleted: bool,
    pub(super) gone: bool,
    /// Its key under its present path, once some use has shown it; `NO_FILE` until then.
    pub(super) key: u64,
    pub(super) folder: u32,
    /// How many moves of folders there had been when its path was last right.
    pub(super) placed: u32,
    /// On how many hosts the tree has it.
    pub(super) holders: u32,
}

#[derive(Default)]
struct More {
    path: Option<SharedPath>,
    hosts: ThinVec<u32>,
    uses: ThinVec<UseRef>,
    /// The names that it had before.
    earlier_paths: SmallVec<[SharedPath; 1]>,
    /// The moves of its folders, which stand for the names that it had only in passing.
    rides: ThinVec<Ride>,
    merged: Option<Box<Merged>>,
}

/// A use that a summary keeps in memory.
#[derive(Clone, Copy, Default)]
pub struct UseRef {
    /// The index of its member in the job.
    pub member: u32,
    pub offset: UseOffset,
}

/// The spilled uses of an inode, and the finished inodes that were folded into it.
#[derive(Default)]
pub struct Merged {
    pub counters: Counters,
    /// One of its own spilled uses wrote.
    pub is_written: bool,
    /// How many of the others were written, and how many deleted.
    pub others_written: u64,
    pub others_deleted: u64,
    /// When the youngest of the others was born, and whether that one was deleted.
    youngest: Option<(u32, bool)>,
    /// It is over, and stands for later inodes that end like it.
    pub(super) is_folded: bool,
    pub(super) keys: SmallVec<[ScopedKey; 1]>,
    /// Only for `FinalNames`.
    pub(super) sightings: Vec<Sighting>,
}

impl Inode {
    /// `name` is that of `path`, if the job's table has it.
    pub(super) fn new(path: &str, name: Option<NameId>, born: u32) -> Self {
        let more = name.is_none().then(|| Box::new(More { path: Some(path.into()), ..More::default() }));
        Self { name: name.unwrap_or_default(), more, born, ..Self::default() }
    }

    #[inline]
    pub fn path<'a>(&'a self, names: &'a NameTable) -> &'a str {
        self.more.as_ref().and_then(|more| more.path.as_deref()).unwrap_or_else(|| names.path(self.name))
    }

    /// Whether it has only ever had this `name`.
    pub(super) fn was_born_as(&self, name: NameId) -> bool {
        self.name == name && self.more.as_ref().is_none_or(|more| more.path.is_none())
    }

    pub(super) fn shared_path(&self, names: &NameTable) -> SharedPath {
        self.more.as_ref().and_then(|more| more.path.clone()).unwrap_or_else(|| self.path(names).into())
    }

    pub(super) fn is_vacant(&self) -> bool {
        !self.has_host
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = u32> {
        self.has_host.then_some(self.host).into_iter().chain(self.more.iter().flat_map(|more| &more.hosts).copied())
    }

    pub(super) fn add_host(&mut self, host: u32) {
        if !self.has_host {
            (self.host, self.has_host) = (host, true);
        } else if self.host != host && !self.more().hosts.contains(&host) {
            self.more().hosts.push(host);
        }
    }

    /// Its uses in memory, in the order of time.
    pub fn uses(&self) -> impl Iterator<Item = UseRef> {
        self.has_use.then_some(self.first_use).into_iter().chain(self.more.iter().flat_map(|more| &more.uses).copied())
    }

    pub(super) fn add_use(&mut self, file: UseRef) {
        match self.has_use {
            false => (self.first_use, self.has_use) = (file, true),
            true => self.more().uses.push(file),
        }
    }

    pub fn earlier_paths(&self) -> &[SharedPath] {
        self.more.as_ref().map_or(&[], |more| &more.earlier_paths)
    }

    pub fn rides(&self) -> &[Ride] {
        self.more.as_ref().map_or(&[], |more| &more.rides)
    }

    pub(super) fn add_ride(&mut self, ride: Ride) {
        self.more().rides.push(ride);
    }

    pub fn merged(&self) -> Option<&Merged> {
        self.more.as_ref()?.merged.as_deref()
    }

    pub(super) fn merged_mut(&mut self) -> &mut Merged {
        self.more().merged.get_or_insert_default()
    }

    fn more(&mut self) -> &mut More {
        self.more.get_or_insert_default()
    }

    /// When the youngest file that it stands for was born, and whether that one was deleted.
    pub fn youngest(&self) -> (u32, bool) {
        self.merged().and_then(|merged| merged.youngest).unwrap_or_default().max((self.born, self.deleted))
    }

    /// Returns the path that it had.
    pub(super) fn rename(&mut self, path: SharedPath, names: &NameTable) -> SharedPath {
        let left = self.shared_path(names);
        self.more().path = Some(path);
        add_distinct(&mut self.more().earlier_paths, left.clone());
        self.key = NO_FILE;
        left
    }

    /// Takes in a finished inode that has no use in memory, and no other folded into it. `gap` ends a burst.
    pub(super) fn absorb(&mut self, other: Self, gap: Time) {
        let youngest = self.youngest().max((other.born, other.deleted));
        let More { earlier_paths, rides, merged: theirs, .. } = *other.more.unwrap_or_default();
        let (merged, theirs) = (self.merged_mut(), *theirs.unwrap_or_default());
        merged.counters.absorb(theirs.counters, gap);
        merged.others_written += u64::from(theirs.is_written);
        merged.others_deleted += u64::from(other.deleted);
        merged.youngest = Some(youngest);
        self.born = self.born.min(other.born);
        earlier_paths.into_iter().for_each(|path| add_distinct(&mut self.more().earlier_paths, path));
        self.more().rides.extend(rides);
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
        Self { id: (member as u32, file.key, file.since), path: file.path.map(Into::into) }
    }
}
