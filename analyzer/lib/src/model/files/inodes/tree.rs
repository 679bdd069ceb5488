//! Which file each host has at each path now. A folder changes its name without a look at what it holds.

use std::collections::hash_map::Entry;
use std::iter::successors;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::paths;

/// A host, and the index of the inode that it has at one path.
pub type Holder = (u32, u32);

/// Stands in a folder for the holders of a path that are among the tree's `crowds`.
const CROWD: Holder = (u32::MAX, 0);

/// Where a path lies: its folder, and the hash of its name.
#[derive(Clone, Copy)]
pub struct Spot {
    pub folder: u32,
    name: u64,
}

#[derive(Default)]
pub struct Tree {
    folders: Vec<Folder>,
    /// One for what all hosts share, and one for each host's node-local paths.
    roots: FxHashMap<Option<u32>, u32>,
    /// The holders of each path that several hosts have.
    crowds: FxHashMap<(u32, u64), Vec<Holder>>,
    /// The last folder that was looked up: its root, its path and its index. The next file is likely to lie there too.
    last: Option<(Option<u32>, String, u32)>,
}

#[derive(Default)]
struct Folder {
    /// `None` for a root.
    parent: Option<u32>,
    name: Box<str>,
    folders: FxHashMap<u64, u32>,
    files: FxHashMap<u64, Holder>,
    /// The number, from 1, of its last move.
    moved: u32,
    /// Somewhere in it, two hosts have had different files at one path.
    is_split: bool,
}

impl Spot {
    pub fn in_folder(folder: u32, path: &str) -> Self {
        Self { folder, name: xxh3_64(paths::base(path).as_bytes()) }
    }
}

impl Tree {
    pub fn spot(&mut self, host: u32, path: &str) -> Spot {
        let scope = paths::is_node_local(path).then_some(host);
        let above = &path[..path.len() - paths::base(path).len()];
        if let Some((_, _, folder)) = self.last.as_ref().filter(|last| last.0 == scope && last.1 == above) {
            return Spot::in_folder(*folder, path);
        }
        let mut folder = *self.roots.entry(scope).or_insert_with(|| {
            self.folders.push(Folder::default());
            self.folders.len() as u32 - 1
        });
        for name in path.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/')) {
            let (parent, new) = (folder, self.folders.len() as u32);
            folder = *self.at_mut(parent).folders.entry(xxh3_64(name.as_bytes())).or_insert(new);
            if folder == new {
                self.folders.push(Folder { parent: Some(parent), name: name.into(), ..Folder::default() });
            }
        }
        let mut text = self.last.take().map(|last| last.1).unwrap_or_default();
        above.clone_into(&mut text);
        self.last = Some((scope, text, folder));
        Spot::in_folder(folder, path)
    }

    /// The hosts that have a file at `spot`, in their order.
    pub fn holders(&self, spot: Spot) -> &[Holder] {
        match self.at(spot.folder).files.get(&spot.name) {
            None => &[],
            Some(&CROWD) => &self.crowds[&(spot.folder, spot.name)],
            Some(holder) => std::slice::from_ref(holder),
        }
    }

    pub fn held_by(&self, spot: Spot, host: u32) -> Option<u32> {
        let holders = self.holders(spot);
        holders.binary_search_by_key(&host, |&(host, _)| host).ok().map(|place| holders[place].1)
    }

    /// Returns the inode that `host` had there before.
    pub fn hold(&mut self, spot: Spot, host: u32, inode: u32) -> Option<u32> {
        let holder = match self.folders[spot.folder as usize].files.entry(spot.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert((host, inode));
                return None;
            }
        };
        if holder.0 == host {
            return Some(std::mem::replace(&mut holder.1, inode));
        }
        let first = std::mem::replace(holder, CROWD);
        let holders = self.crowds.entry((spot.folder, spot.name)).or_insert_with(|| vec![first]);
        match holders.binary_search_by_key(&host, |&(host, _)| host) {
            Ok(place) => return Some(std::mem::replace(&mut holders[place].1, inode)),
            Err(place) => holders.insert(place, (host, inode)),
        }
        None
    }

    /// Takes `inode` from every host that has it there.
    pub fn release(&mut self, spot: Spot, inode: u32) {
        let key = (spot.folder, spot.name);
        if let Some(holders) = self.crowds.get_mut(&key) {
            holders.retain(|&(_, held)| held != inode);
        }
        if self.holders(spot).iter().all(|&(_, held)| held == inode) {
            self.at_mut(spot.folder).files.remove(&spot.name);
            self.crowds.remove(&key);
        }
    }

    pub fn folder_at(&self, spot: Spot) -> Option<u32> {
        self.at(spot.folder).folders.get(&spot.name).copied()
    }

    /// The folder at `spot`, and all those in it.
    fn folders_under(&self, spot: Spot) -> impl Iterator<Item = u32> {
        let mut waiting: Vec<_> = self.folder_at(spot).map(|top| vec![top]).unwrap_or_default();
        std::iter::from_fn(move || {
            let folder = waiting.pop()?;
            waiting.extend(self.at(folder).folders.values());
            Some(folder)
        })
    }

    pub fn spots_under(&self, spot: Spot) -> Vec<Spot> {
        let spots = |folder| self.at(folder).files.keys().map(move |&name| Spot { folder, name });
        self.folders_under(spot).flat_map(spots).collect()
    }

    /// Whether the folder at `spot` holds more than `limit` files and folders. It looks no further than that.
    pub fn holds_more_than(&self, spot: Spot, limit: usize) -> bool {
        let (mut waiting, mut count) = (Vec::from_iter(self.folder_at(spot)), 0);
        while let Some(folder) = waiting.pop().map(|folder| self.at(folder)) {
            count += folder.files.len() + folder.folders.len();
            if count > limit {
                return true;
            }
            waiting.extend(folder.folders.values());
        }
        false
    }

    pub fn is_split(&self, spot: Spot) -> bool {
        self.folder_at(spot).is_some_and(|folder| self.at(folder).is_split)
    }

    pub fn mark_split(&mut self, folder: u32) {
        let mut next = Some(folder);
        while let Some(folder) = next.map(|folder| self.at_mut(folder)).filter(|folder| !folder.is_split) {
            (folder.is_split, next) = (true, folder.parent);
        }
    }

    /// Exchanges the folders at two spots, each given with its path, in the move with this `number`.
    pub fn exchange(&mut self, a: (Spot, &str), b: (Spot, &str), number: u32) {
        self.last = None;
        let [at_a, at_b] = [a, b].map(|(spot, _)| self.at_mut(spot.folder).folders.remove(&spot.name));
        for (folder, (spot, path)) in [(at_a, b), (at_b, a)] {
            let Some(place) = folder else { continue };
            self.at_mut(spot.folder).folders.insert(spot.name, place);
            let folder = self.at_mut(place);
            (folder.parent, folder.name, folder.moved) = (Some(spot.folder), paths::base(path).into(), number);
        }
    }

    /// The number of the last move that changed the path of `folder`.
    pub fn last_move(&self, folder: u32) -> u32 {
        self.ancestors(folder).map(|folder| folder.moved).max().unwrap_or(0)
    }

    /// The path of the file called `name` in `folder`.
    pub fn path(&self, folder: u32, name: &str) -> String {
        let folders = self.ancestors(folder).filter(|folder| folder.parent.is_some()).map(|folder| &*folder.name);
        let mut parts: Vec<_> = [name].into_iter().chain(folders).collect();
        parts.reverse();
        parts.join("/")
    }

    fn ancestors(&self, folder: u32) -> impl Iterator<Item = &Folder> {
        successors(Some(self.at(folder)), |folder| Some(self.at(folder.parent?)))
    }

    fn at(&self, folder: u32) -> &Folder {
        &self.folders[folder as usize]
    }

    fn at_mut(&mut self, folder: u32) -> &mut Folder {
        &mut self.folders[folder as usize]
    }
}
