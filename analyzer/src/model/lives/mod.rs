//! Follows files through renames and deletions, to tell which uses are of one file and what it is called at last.
//!
//! `timeline` puts the steps of all streams in order, and `namespace` plays them on the `tree` of paths.

mod final_names;
mod moves;
mod namespace;
mod timeline;
mod tree;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::final_names::FinalNames;
pub use self::moves::FolderMoves;
use self::moves::Ride;
use self::namespace::Namespace;
use super::job::Job;
use super::sum::Sum;
use super::{Options, paths};
use crate::read::SharedPath;

/// The files of a job, other than pipes.
pub struct Lives {
    /// Some are vacant, and have no host.
    pub all: Vec<Life>,
    pub moves: FolderMoves,
    /// Why some uses are missing.
    pub warning: Option<String>,
}

/// One file, from its first use until it is deleted or replaced.
#[derive(Default)]
pub struct Life {
    pub path: SharedPath,
    /// Those on which it is known by `path`.
    hosts: SmallVec<[u32; 4]>,
    /// Each use that a summary has in memory, as the place of its member and its own among that member's uses.
    pub uses: SmallVec<[(u32, u32); 2]>,
    pub earlier: Option<Box<Earlier>>,
    pub past: Option<Box<Past>>,
    /// The number of its first step.
    born: u64,
    /// Some process opened, read or wrote it; it is not just a path that calls named.
    pub is_real: bool,
    pub deleted: bool,
    gone: bool,
    /// It is over, and stands for later lives that end like it.
    is_folded: bool,
    /// Its key under its present path, once some use has shown it; `NO_FILE` until then.
    key: u64,
    folder: u32,
    /// How many moves of folders there had been when `path` was last right.
    placed: u32,
    /// On how many hosts the tree has it.
    holders: u32,
}

/// The names that a file had before.
#[derive(Default)]
pub struct Earlier {
    pub paths: Vec<SharedPath>,
    /// They stand for the names that it had only in passing, while its folders were renamed.
    pub rides: Vec<Ride>,
}

/// The uses of a life that their streams had set aside, and the finished lives that were folded into it.
#[derive(Default)]
pub struct Past {
    pub sum: Sum,
    /// One of its own such uses wrote.
    pub is_written: bool,
    /// How many of the others were written, and how many deleted.
    pub others_written: u64,
    pub others_deleted: u64,
    /// The first step of the youngest of the others, and whether that one was deleted.
    youngest: Option<(u64, bool)>,
    keys: Vec<namespace::ScopedKey>,
    /// Only for `FinalNames`.
    sightings: Vec<final_names::Sighting>,
}

impl Life {
    /// The first step of the youngest file that it stands for, and whether that one was deleted.
    pub fn youngest(&self) -> (u64, bool) {
        self.past.as_ref().and_then(|past| past.youngest).unwrap_or_default().max((self.born, self.deleted))
    }
}

impl Lives {
    pub fn of(job: &Job, options: &Options) -> Self {
        Namespace::new(job, options, None).play()
    }

    /// The places of all lives, and the runs of them that make one entry of the report each: those with one final
    /// path, unless hosts each have their own. Entries are in the order of their paths.
    pub fn entries(&self) -> (Vec<u32>, Vec<Range<u32>>) {
        let life = |place: &u32| &self.all[*place as usize];
        let mut places: Vec<_> = (0..self.all.len() as u32).filter(|place| !life(place).hosts.is_empty()).collect();
        places.sort_unstable_by_key(|place| (&life(place).path, !life(place).is_real, life(place).born));
        let mut entries: Vec<Range<u32>> = Vec::new();
        let mut add = |length: usize| {
            let start = entries.last().map_or(0, |last| last.end);
            entries.push(start..start + length as u32);
        };
        for of_path in places.chunk_by_mut(|a, b| life(a).path == life(b).path) {
            if of_path.len() == 1 {
                add(1);
                continue;
            }
            let parts = self.part_by_host(of_path);
            parts.iter().for_each(|part| add(part.len()));
            of_path.copy_from_slice(&parts.concat());
        }
        (places, entries)
    }

    /// `places` are those of the lives of one path, the real ones first.
    fn part_by_host(&self, places: &[u32]) -> Vec<Vec<u32>> {
        let is_local = paths::is_node_local(&self.all[places[0] as usize].path);
        let mut of_hosts: FxHashMap<u32, usize> = FxHashMap::default();
        let mut parts: Vec<Vec<u32>> = Vec::new();
        for &place in places {
            let life = &self.all[place as usize];
            let known = life.hosts.iter().find_map(|host| of_hosts.get(host).copied());
            let part = known.unwrap_or(if life.is_real || is_local { parts.len() } else { 0 });
            match parts.get_mut(part) {
                Some(part) => part.push(place),
                None => parts.push(vec![place]),
            }
            life.hosts.iter().for_each(|&host| _ = of_hosts.entry(host).or_insert(part));
        }
        parts
    }
}
