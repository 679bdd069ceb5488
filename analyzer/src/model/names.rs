//! Follows files through renames and deletions, to tell which uses are of one file and what it is called at last.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::job::{Job, Member};
use super::paths;
use super::summary::{FileUse, NameChange};

/// One file, from its first use until it is deleted or replaced.
#[derive(Default)]
pub struct Life {
    pub path: String,
    pub earlier_paths: Vec<String>,
    /// Those on which it is known by `path`.
    pub hosts: Vec<usize>,
    /// Each use, as the place of its member and its own place among that member's uses.
    pub uses: Vec<(usize, usize)>,
    /// Some process opened, read or wrote it; it is not just a path that calls named.
    pub is_real: bool,
    pub deleted: bool,
    /// Its key under its present path, once some use has shown it.
    key: Option<u64>,
    gone: bool,
}

enum Step<'a> {
    Use(usize, &'a str),
    Change(&'a NameChange),
}

#[derive(Default)]
struct Namespace {
    lives: Vec<Life>,
    /// The file that each host has at each path now.
    present: BTreeMap<String, BTreeMap<usize, usize>>,
    /// The key of a node-local path holds on its host alone: nodes that were set up alike hand out the same inodes.
    by_key: FxHashMap<(u64, Option<usize>), usize>,
}

/// The files of `job` other than pipes, in the order of their first uses.
pub fn lives(job: &Job) -> Vec<Life> {
    let uses = || job.processes().flat_map(|(_, member)| &member.uses);
    // Another process may have the name that one lost.
    let mut lost: FxHashMap<u64, String> = FxHashMap::default();
    lost.extend(
        uses().filter(|file| file.path.is_none()).map(|file| (file.key, format!("(unnamed {:016x})", file.key))),
    );
    for file in uses() {
        if let Some((name, path)) = lost.get_mut(&file.key).zip(file.path.as_ref()) {
            name.clone_from(path);
        }
    }

    let mut steps = Vec::new();
    for (place, member) in job.processes() {
        for (number, file) in member.uses.iter().enumerate().filter(|(_, file)| !file.is_pipe) {
            let path = file.path.as_ref().unwrap_or_else(|| &lost[&file.key]);
            steps.push((member.aligned(file.since), place, Step::Use(number, path)));
        }
        steps.extend(
            member.name_changes.iter().map(|change| (member.aligned(change.time), place, Step::Change(change))),
        );
    }
    steps.sort_by_key(|(time, _, step)| (*time, matches!(step, Step::Change(_))));

    let mut namespace = Namespace::default();
    for (_, place, step) in steps {
        let member = &job.members[place];
        match step {
            Step::Use(number, path) => {
                let life = namespace.find(member, &member.uses[number], path);
                namespace.lives[life].uses.push((place, number));
            }
            Step::Change(change) => namespace.change(member.host, change),
        }
    }
    namespace.lives
}

impl Namespace {
    fn find(&mut self, member: &Member, file: &FileUse, path: &str) -> usize {
        let (host, is_real) = (member.host, file.opened || file.data.is_some() || file.has_identity);
        let is_local = paths::is_node_local(path);
        let scoped_key = (file.key, is_local.then_some(host));
        let same_key = self.by_key.get(&scoped_key).copied().filter(|_| is_real);
        // An inherited descriptor stays with its file, whatever has become of the name.
        if let Some(life) = same_key.filter(|&life| !file.opened && !self.is_at(life, path)) {
            return life;
        }

        let on_hosts = self.present.get(path);
        let own = on_hosts.and_then(|on_hosts| on_hosts.get(&host).copied());
        let is_same = |&life: &usize| !file.has_identity || self.lives[life].key.is_none_or(|key| key == file.key);
        // A key changes with the path, so it cannot tell whether a file that was renamed elsewhere is this one.
        let is_renamed = |&life: &usize| self.lives[life].key.is_none() && self.lives[life].is_real;
        let elsewhere = || on_hosts?.values().next().copied().filter(|_| !file.writes() && !is_local);
        let known = same_key.filter(|&life| self.is_at(life, path));
        let known = known.or(own.filter(is_same)).or_else(|| elsewhere().filter(is_renamed).filter(|_| own.is_none()));

        let life = known.unwrap_or_else(|| {
            self.lives.push(Life { path: path.into(), ..Life::default() });
            self.lives.len() - 1
        });
        if own != Some(life) {
            if !self.lives[life].hosts.contains(&host) {
                self.lives[life].hosts.push(host);
            }
            self.present.entry(path.into()).or_default().insert(host, life);
        }
        if is_real {
            self.by_key.insert(scoped_key, life);
            self.lives[life].is_real = true;
            if file.has_identity {
                self.lives[life].key = Some(file.key);
            }
        }
        life
    }

    fn is_at(&self, life: usize, path: &str) -> bool {
        !self.lives[life].gone && self.lives[life].path == path
    }

    fn change(&mut self, host: usize, change: &NameChange) {
        let moved = self.take(host, &change.from, change.to.is_some());
        let Some(to) = &change.to else {
            return moved.into_iter().for_each(|life| (self.lives[life].deleted, self.lives[life].gone) = (true, true));
        };
        if change.exchange {
            let back = self.take(host, to, true);
            self.put(back, to, &change.from);
        }
        self.put(moved, &change.from, to);
    }

    /// Takes the file at `path` out of the namespace, and those under it if it may be a folder.
    fn take(&mut self, host: usize, path: &str, with_contents: bool) -> Vec<usize> {
        // `0` is the character after `/`.
        let contents = with_contents.then(|| self.present.range(format!("{path}/")..format!("{path}0")));
        let mut taken = Vec::new();
        for (path, on_hosts) in self.present.get_key_value(path).into_iter().chain(contents.into_iter().flatten()) {
            let own = on_hosts.get(&host).copied();
            taken.extend(own);
            // A host that only names the path means the file that other hosts use, on a shared file system.
            if own.is_none_or(|life| !self.lives[life].is_real) && !paths::is_node_local(path) {
                let mut real = on_hosts.values().copied().filter(|&life| self.lives[life].is_real);
                taken.extend(real.next());
            }
        }
        for &place in &taken {
            let life = &self.lives[place];
            if let Some(on_hosts) = self.present.get_mut(&life.path) {
                for host in &life.hosts {
                    if on_hosts.get(host) == Some(&place) {
                        on_hosts.remove(host);
                    }
                }
                if on_hosts.is_empty() {
                    self.present.remove(&life.path);
                }
            }
        }
        taken
    }

    fn put(&mut self, lives: Vec<usize>, from: &str, to: &str) {
        for place in lives {
            let life = &mut self.lives[place];
            let path = format!("{to}{}", life.path.strip_prefix(from).unwrap_or_default());
            life.earlier_paths.push(std::mem::replace(&mut life.path, path.clone()));
            life.key = None;
            let on_hosts = self.present.entry(path).or_default();
            let replaced: Vec<_> = life.hosts.iter().filter_map(|&host| on_hosts.insert(host, place)).collect();
            for old in replaced.into_iter().filter(|&old| old != place) {
                self.lives[old].gone = true;
            }
        }
    }
}

/// The lives that make one entry of the report: those with one final path, unless hosts each have their own.
pub fn entries(lives: &[Life]) -> Vec<Vec<&Life>> {
    let mut by_path: BTreeMap<&str, Vec<&Life>> = BTreeMap::new();
    lives.iter().for_each(|life| by_path.entry(&life.path).or_default().push(life));
    let mut entries: Vec<Vec<&Life>> = Vec::new();
    for (path, lives) in by_path {
        let (first_entry, is_local) = (entries.len(), paths::is_node_local(path));
        let mut of_hosts: FxHashMap<usize, usize> = FxHashMap::default();
        let (real, named): (Vec<&Life>, Vec<&Life>) = lives.into_iter().partition(|life| life.is_real);
        for life in real.into_iter().chain(named) {
            let known = life.hosts.iter().find_map(|host| of_hosts.get(host).copied());
            let entry = known.unwrap_or(if life.is_real || is_local { entries.len() } else { first_entry });
            match entries.get_mut(entry) {
                Some(entry) => entry.push(life),
                None => entries.push(vec![life]),
            }
            life.hosts.iter().for_each(|&host| _ = of_hosts.entry(host).or_insert(entry));
        }
    }
    entries
}
