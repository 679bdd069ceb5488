//! The records of all journals while an undo works through them, and which file on the disk each one means.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ckptrace_shared::journal::{Entry, Kind};
use rustc_hash::FxHashMap;

use super::Stuck;
use super::disk::{found, remove_if_there};
use super::journal::{Journal, Record, Stored};
use crate::file_times::born;

pub struct Item {
    pub journal: Journal,
    pub stored: Stored,
    pub is_dropped: bool,
    /// The file may be under another name. Where births are unknown, only the journal tells that from a reused inode.
    may_have_moved: bool,
}

/// An item is known by its place, and the oldest is first.
pub struct Ledger {
    pub items: Vec<Item>,
    /// May list too many.
    by_inode: FxHashMap<u64, Vec<usize>>,
    pub stuck: Vec<(usize, Stuck)>,
    /// What lies at the paths of one journal, by inode. May be out of date.
    names: Option<(u64, FxHashMap<u64, Vec<PathBuf>>)>,
}

pub fn birth(file: &Metadata) -> u64 {
    born(file).unwrap_or(0) as u64
}

fn is_inode(record: &Record, inode: u64, birth: u64) -> bool {
    record.inode == inode && (record.birth == birth || record.birth == 0 || birth == 0)
}

impl Ledger {
    pub fn read(journals: &[Journal]) -> io::Result<Self> {
        let mut ledger = Self { items: Vec::new(), by_inode: FxHashMap::default(), stuck: Vec::new(), names: None };
        for journal in journals {
            let moved: HashSet<_> = journal.read(Entry::Moved)?.iter().map(|it| it.record.contents).collect();
            let mut first_states = FxHashMap::default();
            for mut stored in journal.read(Entry::Record)? {
                let record = &mut stored.record;
                // The names of one file share a copy, which is of its state at the first of them.
                if record.kind == Kind::File {
                    let state = (record.length, record.modified, record.mode);
                    (record.length, record.modified, record.mode) =
                        *first_states.entry(record.contents).or_insert(state);
                }
                ledger.by_inode.entry(record.inode).or_default().push(ledger.items.len());
                let may_have_moved = record.birth != 0 || moved.contains(&record.contents);
                ledger.items.push(Item { journal: journal.clone(), stored, is_dropped: false, may_have_moved });
            }
        }
        Ok(ledger)
    }

    pub fn record(&self, at: usize) -> &Record {
        &self.items[at].stored.record
    }

    /// The name of an entry for the file of this item.
    pub fn entry(&self, at: usize, entry: Entry) -> PathBuf {
        self.items[at].journal.entry(entry, self.record(at).contents)
    }

    /// The places of the items from journal `since` on that are not dropped.
    pub fn left(&self, since: u64) -> Vec<usize> {
        let is_left = |item: &Item| !item.is_dropped && item.journal.number >= since;
        (0..self.items.len()).filter(|&at| is_left(&self.items[at])).collect()
    }

    pub fn drop_item(&mut self, at: usize) -> io::Result<()> {
        self.items[at].is_dropped = true;
        remove_if_there(&self.items[at].stored.entry)
    }

    fn with_inode(&self, inode: u64, birth: u64) -> impl Iterator<Item = usize> {
        let listed = self.by_inode.get(&inode).into_iter().flatten().copied();
        listed.filter(move |&at| is_inode(self.record(at), inode, birth))
    }

    /// The items up to this one that are not dropped and mean its file or folder, oldest first.
    pub fn kin(&self, at: usize) -> Vec<usize> {
        let record = self.record(at);
        let is_kin = |&other: &usize| {
            let (item, is_file) = (&self.items[other], record.kind == Kind::File);
            other <= at && !item.is_dropped && (item.stored.record.kind == Kind::File) == is_file
        };
        let mut kin: Vec<_> = self.with_inode(record.inode, record.birth).filter(is_kin).collect();
        kin.sort_unstable();
        kin.dedup();
        kin
    }

    /// A file or folder has been made anew, and stands for that of this item from now on.
    pub fn adopt(&mut self, at: usize, new: &Metadata) -> io::Result<()> {
        for kin in self.kin(at) {
            let stored = &mut self.items[kin].stored;
            if (stored.record.inode, stored.record.birth) != (new.ino(), birth(new)) {
                (stored.record.inode, stored.record.birth) = (new.ino(), birth(new));
                stored.save()?;
                self.by_inode.entry(new.ino()).or_default().push(kin);
            }
        }
        Ok(())
    }

    /// Whether `file`, under whatever name, is that of this item. Devices have other numbers on other hosts.
    fn is_file_of(&self, at: usize, file: &Metadata) -> bool {
        let record = self.record(at);
        let device = || record.path.ancestors().skip(1).find_map(found).map(|folder| folder.dev());
        record.kind == Kind::File
            && self.items[at].may_have_moved
            && is_inode(record, file.ino(), birth(file))
            && file.is_file()
            && (record.birth != 0 || device() == Some(file.dev()))
    }

    /// An item that the undo has yet to reach in the journal of `at`, and that will need `file`.
    pub fn claimant(&self, at: usize, file: &Metadata) -> Option<usize> {
        let is_due = |other: usize| other < at && self.items[other].journal.number == self.items[at].journal.number;
        let mut items = self.with_inode(file.ino(), birth(file));
        items.find(|&other| is_due(other) && !self.items[other].is_dropped && self.is_file_of(other, file))
    }

    /// Another name that the file of this item has now, and whether that may be one which it had before as well.
    pub fn other_name(&mut self, at: usize) -> Option<(PathBuf, bool)> {
        let number = self.items[at].journal.number;
        if self.names.as_ref().is_none_or(|(known, _)| *known != number) {
            let mut names = FxHashMap::<_, Vec<_>>::default();
            for item in self.items.iter().filter(|item| item.journal.number == number) {
                for path in [&item.stored.record.path, &item.stored.record.other] {
                    found(path).inspect(|file| names.entry(file.ino()).or_default().push(path.clone()));
                }
            }
            self.names = Some((number, names));
        }
        let record = self.record(at);
        let mut names = self.names.as_ref()?.1.get(&record.inode)?.iter();
        names.find_map(|path| {
            let file = found(path).filter(|file| self.is_file_of(at, file))?;
            Some((path.clone(), file.nlink() > 1 || self.has_record_at(at, path)))
        })
    }

    /// Whether the file of this item was at `path` too.
    fn has_record_at(&self, at: usize, path: &Path) -> bool {
        let (number, record) = (self.items[at].journal.number, self.record(at));
        let is_there = |other: usize| self.items[other].journal.number == number && self.record(other).path == path;
        self.with_inode(record.inode, record.birth).any(is_there)
    }

    pub fn note_name(&mut self, path: &Path) {
        if let Some(((_, names), file)) = self.names.as_mut().zip(found(path)) {
            names.entry(file.ino()).or_default().push(path.into());
        }
    }

    /// The undo has moved a folder, and with it the files that are stuck.
    pub fn note_move(&mut self, moves: &[(&Path, &Path)]) -> io::Result<()> {
        self.names = None;
        for (at, stuck) in &mut self.stuck {
            if let Some(path) = moves.iter().find_map(|(from, to)| moved(&stuck.path, from, to)) {
                (stuck.path, self.items[*at].stored.record.path) = (path.clone(), path);
                self.items[*at].stored.save()?;
            }
        }
        Ok(())
    }

    /// Drops the stuck items that an older record has made up for.
    pub fn release(&mut self, is_made_up: impl Fn(&Record) -> bool) -> io::Result<()> {
        let items = &self.items;
        let released: Vec<_> = self.stuck.extract_if(.., |(at, _)| is_made_up(&items[*at].stored.record)).collect();
        released.into_iter().try_for_each(|(at, _)| self.drop_item(at))
    }
}

/// Where `path` is once `from` is `to`, if it lies there.
pub fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}
