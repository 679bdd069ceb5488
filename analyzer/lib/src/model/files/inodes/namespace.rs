//! Plays the uses and name changes of a job on its paths. An inode that is over is folded into the first that ended
//! like it.

use ckptrace_shared::event::NO_FILE;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::census::{Census, is_real, lost_names};
use super::inode::{Inode, ScopedKey, Sighting, UseRef};
use super::moves::{FolderMoves, Ride};
use super::spilled_names::SpilledNames;
use super::table::Inodes;
use super::timeline::{self, Visit};
use super::tree::{Spot, Tree};
use crate::lists::add_distinct;
use crate::model::job::Job;
use crate::model::options::Options;
use crate::model::report::nanoseconds;
use crate::model::summary::{FileUse, Listed, NameChange, NameId};
use crate::paths;
use crate::read::SharedPath;

/// A folder with no more entries than this is moved file by file.
const SMALL_FOLDER: usize = 32;

type Hosts = SmallVec<[u32; 4]>;

pub struct Namespace<'a> {
    job: &'a Job,
    options: &'a Options,
    inodes: Vec<Inode>,
    vacant: Vec<u32>,
    tree: Tree,
    moves: FolderMoves,
    by_key: FxHashMap<ScopedKey, u32>,
    /// The keys that some use in memory shares with another use. No other is looked up twice.
    shared_keys: FxHashSet<u64>,
    /// The keys that some process used without opening them.
    inherited_keys: FxHashSet<u64>,
    /// The inode that stands for all those that ended at a path, on these hosts.
    folded: FxHashMap<(SharedPath, Hosts), u32>,
    /// A path for each key that some use has no name for.
    lost: FxHashMap<u64, SharedPath>,
    /// See [`Census::is_lone`]. Empty if no name is known to be.
    is_lone: Vec<bool>,
    has_spilled: bool,
    uses_seen: u32,
    spilled_names: Option<&'a mut SpilledNames>,
}

impl<'a> Namespace<'a> {
    pub fn new(job: &'a Job, options: &'a Options, spilled_names: Option<&'a mut SpilledNames>) -> Self {
        let Census { shared_keys, inherited_keys, unnamed_keys, is_lone } = Census::of(job);
        Self {
            job,
            options,
            inodes: Vec::new(),
            vacant: Vec::new(),
            tree: Tree::default(),
            moves: FolderMoves::default(),
            by_key: FxHashMap::default(),
            shared_keys,
            inherited_keys,
            is_lone,
            lost: lost_names(job, unnamed_keys),
            folded: FxHashMap::default(),
            has_spilled: job.members.iter().any(|member| member.spilled().has_uses),
            uses_seen: 0,
            spilled_names,
        }
    }

    pub fn play(mut self) -> Inodes {
        let (job, lost) = (self.job, std::mem::take(&mut self.lost));
        let played = timeline::play(job, |member, record| {
            let (file, listed) = match record {
                Visit::Change(change) => return self.change(job.members[member].host as u32, change),
                Visit::Kept(listed) => (listed.file, Some(listed)),
                Visit::Spilled(file) => (file, None),
            };
            // Only a damaged shard has a key that is not among the lost.
            if let Some(path) = file.path.or_else(|| lost.get(&file.key).map(SharedPath::as_str)) {
                self.add_use(member, &file, listed, path);
            }
        });
        for inode in 0..self.inodes.len() as u32 {
            self.refresh(inode);
            self.settle_names(inode);
        }
        let warning = |error| format!("cannot read a temporary file, so the figures of files may be too low: {error}");
        Inodes { all: self.inodes, moves: self.moves, warning: played.err().map(warning) }
    }

    fn add_use(&mut self, member: usize, file: &FileUse, listed: Option<Listed>, path: &str) {
        self.uses_seen = self.uses_seen.saturating_add(1);
        let host = self.job.members[member].host as u32;
        let key = (file.key, paths::is_node_local(path).then_some(host));
        let inode = self.find(host, file, key, path, file.path.and(listed).map(|listed| listed.name));
        let inode = &mut self.inodes[inode as usize];
        if let Some(Listed { offset, .. }) = listed {
            return inode.add_use(UseRef { member: member as u32, offset });
        }
        let (merged, usage) = (inode.merged_mut(), file.usage());
        add_distinct(&mut merged.keys, key);
        if self.options.keeps_rank(self.job.members[member].rank) && usage.is_notable() {
            merged.counters.add(self.job, member, file, &usage);
            merged.is_written |= usage.writes();
        }
        if self.spilled_names.is_some() {
            merged.sightings.push(Sighting::of(member, file));
        }
    }

    /// The inode that `file` is a use of. `name` is that of `path`, if the job's table has it.
    fn find(&mut self, host: u32, file: &FileUse, key: ScopedKey, path: &str, name: Option<NameId>) -> u32 {
        let is_real = is_real(file);
        // Nothing else will ask for such a file, so the tree need not hold it.
        if name.is_some_and(|name| self.is_lone.get(name.0 as usize) == Some(&true)) {
            let place = self.begin(path, name);
            self.inodes[place as usize].is_real = is_real;
            self.inodes[place as usize].add_host(host);
            return place;
        }
        let same_key = is_real.then(|| self.by_key.get(&key).copied()).flatten();
        same_key.inspect(|&inode| self.refresh(inode));
        // An inherited descriptor stays with its file, whatever has become of the name.
        if let Some(inode) = same_key.filter(|&inode| !file.opened && !self.is_at(inode, path)) {
            return inode;
        }

        // Ranks use the same files, and the first to use one has found its folder.
        let unmoved = same_key.map(|inode| self.inode(inode));
        let unmoved = unmoved.filter(|inode| inode.holders > 0 && name.is_some_and(|name| inode.was_born_as(name)));
        let spot = match unmoved {
            Some(inode) => Spot::in_folder(inode.folder, path),
            None => self.tree.spot(host, path),
        };
        let own = self.tree.held_by(spot, host);
        let first = own.or_else(|| self.tree.holders(spot).first().map(|&(_, inode)| inode));
        [own, first].into_iter().flatten().for_each(|inode| self.refresh(inode));
        let is_same = |&inode: &u32| !file.has_identity || [NO_FILE, file.key].contains(&self.inode(inode).key);
        // A key changes with the path, so it cannot tell whether a file that was renamed elsewhere is this one.
        let is_renamed = |&inode: &u32| self.inode(inode).key == NO_FILE && self.inode(inode).is_real;
        let elsewhere = || first.filter(|inode| own.is_none() && is_renamed(inode) && !file.gist().writes);
        let known = same_key.filter(|&inode| self.is_at(inode, path)).or(own.filter(is_same)).or_else(elsewhere);

        let place = known.unwrap_or_else(|| self.begin(path, name));
        let inode = &mut self.inodes[place as usize];
        let is_news = own != Some(place) || (is_real && !inode.is_real);
        inode.is_real |= is_real;
        if file.has_identity {
            inode.key = file.key;
        }
        if is_news {
            inode.add_host(host);
            self.hold(spot, host, place).inspect(|&shadowed| self.fold(shadowed));
        }
        if is_real && same_key != Some(place) && (self.has_spilled || self.shared_keys.contains(&file.key)) {
            self.by_key.insert(key, place).filter(|&before| before != place).inspect(|&before| self.fold(before));
        }
        place
    }

    fn inode(&self, inode: u32) -> &Inode {
        &self.inodes[inode as usize]
    }

    fn is_at(&self, inode: u32, path: &str) -> bool {
        !self.inode(inode).gone && self.inode(inode).path(&self.job.names) == path
    }

    fn begin(&mut self, path: &str, name: Option<NameId>) -> u32 {
        let inode = Inode::new(path, name, self.uses_seen);
        match self.vacant.pop() {
            Some(place) => {
                self.inodes[place as usize] = inode;
                place
            }
            None => {
                self.inodes.push(inode);
                self.inodes.len() as u32 - 1
            }
        }
    }

    /// Gives `host` the inode at `place` under its path, which lies at `spot`. Returns the other that this displaces.
    fn hold(&mut self, spot: Spot, host: u32, place: u32) -> Option<u32> {
        let before = self.tree.hold(spot, host, place);
        let inode = &mut self.inodes[place as usize];
        (inode.folder, inode.placed) = (spot.folder, self.moves.count());
        inode.holders += u32::from(before != Some(place));
        let mut others = self.tree.holders(spot).iter().filter(|&&(other, _)| other != host);
        let real_elsewhere = others.find(|&&(_, inode)| self.inode(inode).is_real);
        if self.inode(place).is_real && real_elsewhere.is_some_and(|&(_, inode)| inode != place) {
            self.tree.mark_split(spot.folder);
        }
        let before = before.filter(|&before| before != place)?;
        self.refresh(before);
        self.inodes[before as usize].holders -= 1;
        Some(before)
    }

    /// Brings the path of an inode up to date with the moves of its folders.
    fn refresh(&mut self, inode: u32) {
        let inode = &mut self.inodes[inode as usize];
        if inode.holders == 0 || inode.placed == self.moves.count() {
            return;
        }
        let moves = inode.placed..self.tree.last_move(inode.folder);
        inode.placed = self.moves.count();
        if !moves.is_empty() {
            let names = &self.job.names;
            let left = inode.rename(self.tree.path(inode.folder, paths::base(inode.path(names))).into(), names);
            if moves.len() > 1 {
                inode.add_ride(Ride { path: left, moves });
            }
        }
    }

    fn change(&mut self, host: u32, change: NameChange<&str>) {
        let source = self.tree.spot(host, change.from);
        let mut moved = self.take(host, [source]);
        let Some(to) = change.to else {
            for inode in moved {
                (self.inodes[inode as usize].deleted, self.inodes[inode as usize].gone) = (true, true);
                self.fold(inode);
            }
            return;
        };
        let target = self.tree.spot(host, to);
        let mut back = if change.exchange { self.take(host, [target]) } else { Vec::new() };
        if self.can_move_whole(change, source, target) {
            let left = if change.exchange { Vec::new() } else { self.take(host, self.tree.spots_under(target)) };
            self.moves.add(change);
            self.tree.exchange((source, change.from), (target, to), self.moves.count());
            left.into_iter().for_each(|inode| self.put_back(host, inode));
        } else {
            moved.extend(self.take(host, self.tree.spots_under(source)));
            if change.exchange {
                back.extend(self.take(host, self.tree.spots_under(target)));
            }
        }
        self.put(host, back, to, change.from);
        self.put(host, moved, change.from, to);
    }

    /// Whether a large folder is renamed, and all that it holds goes with it.
    fn can_move_whole(&self, change: NameChange<&str>, source: Spot, target: Spot) -> bool {
        let (from, to) = (change.from, change.to.unwrap_or(change.from));
        let is_large = |spot| self.tree.holds_more_than(spot, SMALL_FOLDER);
        let pays = if change.exchange { is_large(source) || is_large(target) } else { is_large(source) };
        pays && !self.tree.is_split(source)
            && !self.tree.is_split(target)
            && paths::is_node_local(from) == paths::is_node_local(to)
            && !paths::is_under(from, to)
            && !paths::is_under(to, from)
    }

    /// Takes out of the tree the files that `host` means by the paths at `spots`.
    fn take(&mut self, host: u32, spots: impl IntoIterator<Item = Spot>) -> Vec<u32> {
        let mut taken = Vec::new();
        for spot in spots {
            let own = self.tree.held_by(spot, host);
            // A host that only names the path means the file that other hosts use, on a shared file system.
            let real = match own.is_some_and(|inode| self.inode(inode).is_real) {
                true => None,
                false => {
                    self.tree.holders(spot).iter().map(|&(_, inode)| inode).find(|&inode| self.inode(inode).is_real)
                }
            };
            for inode in [own, real].into_iter().flatten() {
                self.refresh(inode);
                self.tree.release(spot, inode);
                self.inodes[inode as usize].holders = 0;
                taken.push(inode);
            }
        }
        taken
    }

    fn put(&mut self, host: u32, inodes: Vec<u32>, from: &str, to: &str) {
        let names = &self.job.names;
        for place in inodes {
            let inode = &mut self.inodes[place as usize];
            let rest = inode.path(names).strip_prefix(from).unwrap_or_default();
            inode.rename(if rest.is_empty() { to.into() } else { format!("{to}{rest}").into() }, names);
            let spot = self.tree.spot(host, inode.path(names));
            for host in Hosts::from_iter(inode.hosts()) {
                if let Some(replaced) = self.hold(spot, host, place) {
                    self.inodes[replaced as usize].gone = true;
                    self.fold(replaced);
                }
            }
        }
    }

    /// Returns an inode that was taken to its path, unless another has come to lie there.
    fn put_back(&mut self, host: u32, place: u32) {
        let spot = self.tree.spot(host, self.inodes[place as usize].path(&self.job.names));
        for host in Hosts::from_iter(self.inode(place).hosts()) {
            match self.tree.held_by(spot, host) {
                Some(_) => self.inodes[place as usize].gone = true,
                None => _ = self.hold(spot, host, place),
            }
        }
        self.fold(place);
    }

    /// Frees the inode at `place`, if nothing can reach it any more and no use in memory is of it.
    fn fold(&mut self, place: u32) {
        let inode = &self.inodes[place as usize];
        let Some(merged) = inode.merged().filter(|_| inode.holders == 0 && inode.uses().next().is_none()) else {
            return;
        };
        let is_ours = |key: &ScopedKey| self.by_key.get(key) == Some(&place);
        if merged.is_folded || merged.keys.iter().any(|key| self.inherited_keys.contains(&key.0) && is_ours(key)) {
            return;
        }
        self.settle_names(place);
        let inode = &mut self.inodes[place as usize];
        for key in std::mem::take(&mut inode.merged_mut().keys) {
            if self.by_key.get(&key) == Some(&place) {
                self.by_key.remove(&key);
            }
        }
        inode.merged_mut().is_folded = true;
        let first = *self.folded.entry((inode.shared_path(&self.job.names), inode.hosts().collect())).or_insert(place);
        if first != place {
            let inode = std::mem::take(&mut self.inodes[place as usize]);
            self.inodes[first as usize].absorb(inode, nanoseconds(self.options.gap_s));
            self.vacant.push(place);
        }
    }

    fn settle_names(&mut self, inode: u32) {
        let inode = &mut self.inodes[inode as usize];
        if let Some(names) = self.spilled_names.as_mut().filter(|_| inode.merged().is_some()) {
            let path = inode.shared_path(&self.job.names);
            inode.merged_mut().sightings.drain(..).for_each(|sighting| names.add(sighting, &path));
        }
    }
}

impl Inodes {
    pub fn of(job: &Job, options: &Options) -> Self {
        Namespace::new(job, options, None).play()
    }
}
