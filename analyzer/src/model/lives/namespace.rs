//! Plays the steps of a job on its paths. A life that is over is folded into the first that ended like it.

use ckptrace_shared::event::NO_FILE;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::final_names::{PastNames, Sighting};
use super::moves::Ride;
use super::timeline::{self, Visit};
use super::tree::{Spot, Tree};
use super::{FolderMoves, Life, Lives, Past};
use crate::model::job::Job;
use crate::model::sum::add_distinct;
use crate::model::summary::{FileUse, NameChange, Step};
use crate::model::{Options, gather, paths};
use crate::read::SharedPath;

/// A folder with no more entries than this is moved file by file.
const SMALL_FOLDER: usize = 32;

/// The key of a node-local path holds on its host alone: nodes that were set up alike hand out the same inodes.
pub type ScopedKey = (u64, Option<u32>);

pub struct Namespace<'a> {
    job: &'a Job,
    options: &'a Options,
    lives: Vec<Life>,
    vacant: Vec<u32>,
    tree: Tree,
    moves: FolderMoves,
    by_key: FxHashMap<ScopedKey, u32>,
    /// The keys that some use in memory shares with another use. No other is looked up twice.
    shared_keys: FxHashSet<u64>,
    /// The keys that some process used without opening them.
    inherited_keys: FxHashSet<u64>,
    /// The life that stands for all those that ended at a path, on these hosts.
    folded: FxHashMap<(SharedPath, SmallVec<[u32; 4]>), u32>,
    has_past: bool,
    steps: u64,
    past_names: Option<&'a mut PastNames>,
}

impl<'a> Namespace<'a> {
    pub fn new(job: &'a Job, options: &'a Options, past_names: Option<&'a mut PastNames>) -> Self {
        let uses = || job.processes().flat_map(|(_, member)| &member.uses);
        let mut keys: Vec<_> = uses().map(|file| file.key).collect();
        keys.sort_unstable();
        Self {
            job,
            options,
            lives: Vec::new(),
            vacant: Vec::new(),
            tree: Tree::default(),
            moves: FolderMoves::default(),
            by_key: FxHashMap::default(),
            shared_keys: keys.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect(),
            inherited_keys: uses().filter(|file| !file.opened && is_real(file)).map(|file| file.key).collect(),
            folded: FxHashMap::default(),
            has_past: job.members.iter().any(|member| member.past.has_uses),
            steps: 0,
            past_names,
        }
    }

    pub fn play(mut self) -> Lives {
        let (job, lost) = (self.job, lost_names(self.job));
        let played = timeline::play(job, |member, step| match step {
            Visit::Use(file, number) => {
                // Only a damaged shard has a key that is not among the lost.
                if let Some(path) = file.path.as_ref().or_else(|| lost.get(&file.key)) {
                    self.add_use(member, file, number, path);
                }
            }
            Visit::Change(change) => self.change(job.members[member].host as u32, change),
        });
        for life in 0..self.lives.len() as u32 {
            self.refresh(life);
            self.settle_names(life);
        }
        let warning = |error| format!("cannot read a temporary file, so the figures of files may be too low: {error}");
        Lives { all: self.lives, moves: self.moves, warning: played.err().map(warning) }
    }

    fn add_use(&mut self, member: usize, file: &FileUse, number: Option<u32>, path: &SharedPath) {
        self.steps += 1;
        let host = self.job.members[member].host as u32;
        let key = (file.key, paths::is_node_local(path).then_some(host));
        let life = self.find(host, file, key, path);
        let life = &mut self.lives[life as usize];
        if let Some(number) = number {
            return life.uses.push((member as u32, number));
        }
        let (past, usage) = (life.past.get_or_insert_default(), file.usage.unpack());
        add_distinct(&mut past.keys, key);
        if self.options.keeps_rank(self.job.members[member].rank) && usage.is_notable() {
            past.sum.add(self.job, member, file, &usage);
            past.is_written |= usage.writes();
        }
        if self.past_names.is_some() {
            past.sightings.push(Sighting::of(member, file));
        }
    }

    fn find(&mut self, host: u32, file: &FileUse, key: ScopedKey, path: &SharedPath) -> u32 {
        let is_real = is_real(file);
        let same_key = self.by_key.get(&key).copied().filter(|_| is_real);
        same_key.inspect(|&life| self.refresh(life));
        // An inherited descriptor stays with its file, whatever has become of the name.
        if let Some(life) = same_key.filter(|&life| !file.opened && !self.is_at(life, path)) {
            return life;
        }

        let spot = self.tree.spot(host, path);
        let own = self.tree.held_by(spot, host);
        let first = self.tree.holders(spot).first().map(|&(_, life)| life);
        [own, first].into_iter().flatten().for_each(|life| self.refresh(life));
        let is_same = |&life: &u32| !file.has_identity || [NO_FILE, file.key].contains(&self.life(life).key);
        // A key changes with the path, so it cannot tell whether a file that was renamed elsewhere is this one.
        let is_renamed = |&life: &u32| self.life(life).key == NO_FILE && self.life(life).is_real;
        let elsewhere = || first.filter(|life| own.is_none() && is_renamed(life) && !file.usage.gist().writes);
        let known = same_key.filter(|&life| self.is_at(life, path)).or(own.filter(is_same)).or_else(elsewhere);

        let place = known.unwrap_or_else(|| self.begin(path));
        let life = &mut self.lives[place as usize];
        let is_news = own != Some(place) || (is_real && !life.is_real);
        life.is_real |= is_real;
        if file.has_identity {
            life.key = file.key;
        }
        if is_news {
            if !life.hosts.contains(&host) {
                life.hosts.push(host);
            }
            self.hold(spot, host, place).inspect(|&shadowed| self.fold(shadowed));
        }
        if is_real && (self.has_past || self.shared_keys.contains(&file.key)) {
            self.by_key.insert(key, place).filter(|&before| before != place).inspect(|&before| self.fold(before));
        }
        place
    }

    fn life(&self, life: u32) -> &Life {
        &self.lives[life as usize]
    }

    fn is_at(&self, life: u32, path: &SharedPath) -> bool {
        !self.life(life).gone && self.life(life).path == *path
    }

    fn begin(&mut self, path: &SharedPath) -> u32 {
        let life = Life { path: path.clone(), born: self.steps, ..Life::default() };
        match self.vacant.pop() {
            Some(place) => {
                self.lives[place as usize] = life;
                place
            }
            None => {
                self.lives.push(life);
                self.lives.len() as u32 - 1
            }
        }
    }

    /// Gives `host` the life at `place` under its path, which lies at `spot`. Returns the other that this displaces.
    fn hold(&mut self, spot: Spot, host: u32, place: u32) -> Option<u32> {
        let before = self.tree.hold(spot, host, place);
        let life = &mut self.lives[place as usize];
        (life.folder, life.placed) = (spot.folder, self.moves.count());
        life.holders += u32::from(before != Some(place));
        let mut others = self.tree.holders(spot).iter().filter(|&&(other, _)| other != host);
        let real_elsewhere = others.find(|&&(_, life)| self.life(life).is_real);
        if self.life(place).is_real && real_elsewhere.is_some_and(|&(_, life)| life != place) {
            self.tree.mark_split(spot.folder);
        }
        let before = before.filter(|&before| before != place)?;
        self.refresh(before);
        self.lives[before as usize].holders -= 1;
        Some(before)
    }

    /// Brings the path of a life up to date with the moves of its folders.
    fn refresh(&mut self, life: u32) {
        let life = &mut self.lives[life as usize];
        if life.holders == 0 || life.placed == self.moves.count() {
            return;
        }
        let moves = life.placed..self.tree.last_move(life.folder);
        life.placed = self.moves.count();
        if !moves.is_empty() {
            let left = life.rename(self.tree.path(life.folder, paths::base(&life.path)).into());
            if moves.len() > 1 {
                life.earlier.get_or_insert_default().rides.push(Ride { path: left, moves });
            }
        }
    }

    fn change(&mut self, host: u32, change: &NameChange) {
        let source = self.tree.spot(host, &change.from);
        let mut moved = self.take(host, [source]);
        let Some(to) = &change.to else {
            for life in moved {
                (self.lives[life as usize].deleted, self.lives[life as usize].gone) = (true, true);
                self.fold(life);
            }
            return;
        };
        let target = self.tree.spot(host, to);
        let mut back = if change.exchange { self.take(host, [target]) } else { Vec::new() };
        if self.can_move_whole(change, source, target) {
            let left = if change.exchange { Vec::new() } else { self.take(host, self.tree.spots_under(target)) };
            self.moves.add(change);
            self.tree.exchange((source, &change.from), (target, to), self.moves.count());
            left.into_iter().for_each(|life| self.put_back(host, life));
        } else {
            moved.extend(self.take(host, self.tree.spots_under(source)));
            if change.exchange {
                back.extend(self.take(host, self.tree.spots_under(target)));
            }
        }
        self.put(host, back, to, &change.from);
        self.put(host, moved, &change.from, to);
    }

    /// Whether a large folder is renamed, and all that it holds goes with it.
    fn can_move_whole(&self, change: &NameChange, source: Spot, target: Spot) -> bool {
        let (from, to) = (&change.from, change.to.as_ref().unwrap_or(&change.from));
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
            let real = match own.is_some_and(|life| self.life(life).is_real) {
                true => None,
                false => self.tree.holders(spot).iter().map(|&(_, life)| life).find(|&life| self.life(life).is_real),
            };
            for life in [own, real].into_iter().flatten() {
                self.refresh(life);
                self.tree.release(spot, life);
                self.lives[life as usize].holders = 0;
                taken.push(life);
            }
        }
        taken
    }

    fn put(&mut self, host: u32, lives: Vec<u32>, from: &str, to: &SharedPath) {
        for place in lives {
            let life = &mut self.lives[place as usize];
            let rest = life.path.strip_prefix(from).unwrap_or_default();
            life.rename(if rest.is_empty() { to.clone() } else { format!("{to}{rest}").into() });
            let spot = self.tree.spot(host, &life.path);
            for host in life.hosts.clone() {
                if let Some(replaced) = self.hold(spot, host, place) {
                    self.lives[replaced as usize].gone = true;
                    self.fold(replaced);
                }
            }
        }
    }

    /// Returns a life that was taken to its path, unless another has come to lie there.
    fn put_back(&mut self, host: u32, place: u32) {
        let spot = self.tree.spot(host, &self.lives[place as usize].path);
        for host in self.life(place).hosts.clone() {
            match self.tree.held_by(spot, host) {
                Some(_) => self.lives[place as usize].gone = true,
                None => _ = self.hold(spot, host, place),
            }
        }
        self.fold(place);
    }

    /// Frees the life at `place`, if nothing can reach it any more and no use in memory is of it.
    fn fold(&mut self, place: u32) {
        let life = &self.lives[place as usize];
        let Some(past) = life.past.as_ref().filter(|_| life.holders == 0 && life.uses.is_empty()) else { return };
        let is_ours = |key: &ScopedKey| self.by_key.get(key) == Some(&place);
        if life.is_folded || past.keys.iter().any(|key| self.inherited_keys.contains(&key.0) && is_ours(key)) {
            return;
        }
        self.settle_names(place);
        let life = &mut self.lives[place as usize];
        for key in std::mem::take(&mut life.past.get_or_insert_default().keys) {
            if self.by_key.get(&key) == Some(&place) {
                self.by_key.remove(&key);
            }
        }
        life.is_folded = true;
        let first = *self.folded.entry((life.path.clone(), life.hosts.clone())).or_insert(place);
        if first != place {
            let life = std::mem::take(&mut self.lives[place as usize]);
            self.lives[first as usize].absorb(life, self.options);
            self.vacant.push(place);
        }
    }

    fn settle_names(&mut self, life: u32) {
        let life = &mut self.lives[life as usize];
        if let Some((names, past)) = self.past_names.as_mut().zip(life.past.as_mut()) {
            past.sightings.drain(..).for_each(|sighting| names.add(sighting, &life.path));
        }
    }
}

impl Life {
    /// Returns the path that it had.
    fn rename(&mut self, path: SharedPath) -> SharedPath {
        let left = std::mem::replace(&mut self.path, path);
        add_distinct(&mut self.earlier.get_or_insert_default().paths, left.clone());
        self.key = NO_FILE;
        left
    }

    /// Takes in a finished life that has no use in memory, and no other folded into it.
    fn absorb(&mut self, other: Self, options: &Options) {
        let (past, theirs): (_, Past) = (self.past.get_or_insert_default(), *other.past.unwrap_or_default());
        past.sum.absorb(theirs.sum, gather::nanoseconds(options.gap_s));
        past.others_written += u64::from(theirs.is_written);
        past.others_deleted += u64::from(other.deleted);
        past.youngest = past.youngest.max(Some((other.born, other.deleted))).max(Some((self.born, self.deleted)));
        self.born = self.born.min(other.born);
        if let Some(theirs) = other.earlier {
            let earlier = self.earlier.get_or_insert_default();
            theirs.paths.into_iter().for_each(|path| add_distinct(&mut earlier.paths, path));
            earlier.rides.extend(theirs.rides);
        }
    }
}

fn is_real(file: &FileUse) -> bool {
    file.opened || file.has_identity || file.usage.gist().has_data
}

/// A path for each key that some use has no name for. Another use may have the name that this one lost.
fn lost_names(job: &Job) -> FxHashMap<u64, SharedPath> {
    let members = || job.processes().map(|(_, member)| member);
    let unnamed = members().flat_map(|member| {
        let kept = member.uses.iter().filter(|file| file.path.is_none()).map(|file| file.key);
        kept.chain(member.past.unnamed.iter().copied())
    });
    let mut lost: FxHashMap<_, SharedPath> = unnamed.map(|key| (key, format!("(unnamed {key:016x})").into())).collect();
    if lost.is_empty() {
        return lost;
    }
    let mut learn = |file: &FileUse| {
        if let Some((name, path)) = lost.get_mut(&file.key).zip(file.path.as_ref()) {
            name.clone_from(path);
        }
    };
    for member in members() {
        member.uses.iter().for_each(&mut learn);
        for step in member.past.batches.iter().flat_map(|batch| batch.open()).flatten() {
            if let Step::Use(file) = step {
                learn(&file);
            }
        }
    }
    lost
}
