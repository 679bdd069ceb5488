//! All the inodes of a job, and which of them make one entry of the report.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::inode::Inode;
use super::moves::FolderMoves;
use crate::paths;

/// The files of a job, other than pipes.
pub struct Inodes {
    /// Some are vacant, and have no host.
    pub all: Vec<Inode>,
    pub moves: FolderMoves,
    /// Why some uses are missing.
    pub warning: Option<String>,
}

impl Inodes {
    /// The places of all inodes, and the runs of them that make one entry of the report each: those with one final
    /// path, unless hosts each have their own. Entries are in the order of their paths.
    pub fn entries(&self) -> (Vec<u32>, Vec<Range<u32>>) {
        let inode = |place: &u32| &self.all[*place as usize];
        let mut places: Vec<_> = (0..self.all.len() as u32).filter(|place| !inode(place).hosts.is_empty()).collect();
        places.sort_unstable_by_key(|place| (&inode(place).path, !inode(place).is_real, inode(place).born));
        let mut entries: Vec<Range<u32>> = Vec::new();
        let mut add = |length: usize| {
            let start = entries.last().map_or(0, |last| last.end);
            entries.push(start..start + length as u32);
        };
        for of_path in places.chunk_by_mut(|a, b| inode(a).path == inode(b).path) {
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

    /// `places` are those of the inodes of one path, the real ones first.
    fn part_by_host(&self, places: &[u32]) -> Vec<Vec<u32>> {
        let is_local = paths::is_node_local(&self.all[places[0] as usize].path);
        let mut of_hosts: FxHashMap<u32, usize> = FxHashMap::default();
        let mut parts: Vec<Vec<u32>> = Vec::new();
        for &place in places {
            let inode = &self.all[place as usize];
            let known = inode.hosts.iter().find_map(|host| of_hosts.get(host).copied());
            let part = known.unwrap_or(if inode.is_real || is_local { parts.len() } else { 0 });
            match parts.get_mut(part) {
                Some(part) => part.push(place),
                None => parts.push(vec![place]),
            }
            inode.hosts.iter().for_each(|&host| _ = of_hosts.entry(host).or_insert(part));
        }
        parts
    }
}
