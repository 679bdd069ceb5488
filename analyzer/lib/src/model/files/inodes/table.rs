//! All the inodes of a job, and which of them make one entry of the report.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::inode::Inode;
use super::moves::FolderMoves;
use super::path_order;
use crate::model::summary::NameTable;
use crate::paths;

/// The files of a job, other than pipes.
pub struct Inodes {
    /// Some of these are vacant, since their inodes were folded into others.
    pub all: Vec<Inode>,
    pub moves: FolderMoves,
    /// Why some uses are missing.
    pub warning: Option<String>,
}

impl Inodes {
    /// The places of all inodes, and the runs of them that make one entry of the report each: those with one final
    /// path, unless hosts each have their own. Entries are in the order of their paths.
    pub fn entries(&self, names: &NameTable) -> (Vec<u32>, Vec<Range<u32>>) {
        let inode = |place: &u32| &self.all[*place as usize];
        let mut places: Vec<_> = (0..self.all.len() as u32).filter(|place| !inode(place).is_vacant()).collect();
        path_order::sort(&mut places, |place| inode(&place).path(names), |it| (!inode(&it).is_real, inode(&it).born));
        let mut entries: Vec<Range<u32>> = Vec::new();
        let mut add = |length: usize| {
            let start = entries.last().map_or(0, |last| last.end);
            entries.push(start..start + length as u32);
        };
        for of_path in places.chunk_by_mut(|a, b| inode(a).path(names) == inode(b).path(names)) {
            if of_path.len() == 1 {
                add(1);
                continue;
            }
            let parts = self.part_by_host(of_path, names);
            parts.iter().for_each(|part| add(part.len()));
            of_path.copy_from_slice(&parts.concat());
        }
        (places, entries)
    }

    /// `places` are those of the inodes of one path, the real ones first.
    fn part_by_host(&self, places: &[u32], names: &NameTable) -> Vec<Vec<u32>> {
        let is_local = paths::is_node_local(self.all[places[0] as usize].path(names));
        let mut of_hosts: FxHashMap<u32, usize> = FxHashMap::default();
        let mut parts: Vec<Vec<u32>> = Vec::new();
        for &place in places {
            let inode = &self.all[place as usize];
            let known = inode.hosts().find_map(|host| of_hosts.get(&host).copied());
            let part = known.unwrap_or(if inode.is_real || is_local { parts.len() } else { 0 });
            match parts.get_mut(part) {
                Some(part) => part.push(place),
                None => parts.push(vec![place]),
            }
            inode.hosts().for_each(|host| _ = of_hosts.entry(host).or_insert(part));
        }
        parts
    }
}
