//! Takes back the records of the journals one by one, newest first.
//!
//! Each step can be repeated, and its record goes only once it is done, so the undo may be killed at any moment.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ckptrace_shared::journal::{Entry, Kind, flag, host_key};
use nix::sys::stat::Mode;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::disk::{self, found};
use super::journal::Record;
use super::kept::{self, Kept};
use super::ledger::Ledger;
use super::{Stuck, Undone};
use crate::text;

pub struct Rollback {
    pub ledger: Ledger,
    pub kept: Kept,
    pub restored: BTreeSet<PathBuf>,
    pub cut: BTreeSet<PathBuf>,
    moved_away: BTreeSet<PathBuf>,
    /// Folders that the job made, and that were not empty in their turn.
    unremoved: BTreeSet<PathBuf>,
}

/// `None` if the record is undone.
pub type Outcome = io::Result<Option<Stuck>>;

pub fn stuck(record: &Record, cause: &str) -> Outcome {
    Ok(Some(Stuck { path: record.path.clone(), cause: cause.into(), may_be_read: record.has(flag::READS) }))
}

pub const FOLDER_IN_THE_WAY: &str = "a folder has its name now";

impl Rollback {
    pub fn new(ledger: Ledger, kept: Kept) -> Self {
        let [restored, cut, moved_away, unremoved] = Default::default();
        Self { ledger, kept, restored, cut, moved_away, unremoved }
    }

    pub fn finish(self, shared: Vec<PathBuf>, is_whole: bool) -> Undone {
        let mut stuck: Vec<_> = self.ledger.stuck.into_iter().map(|(_, stuck)| stuck).collect();
        stuck.sort_by(|a, b| a.path.cmp(&b.path).then(b.may_be_read.cmp(&a.may_be_read)));
        stuck.dedup_by(|a, b| a.path == b.path);
        let is_stuck = |path: &PathBuf| stuck.binary_search_by(|it| it.path.cmp(path)).is_ok();
        let is_back = |path: &PathBuf| !is_stuck(path) && found(path).is_some();
        Undone {
            cut: self.cut.difference(&self.restored).filter(|path| is_back(path)).cloned().collect(),
            moved_away: self.moved_away.into_iter().filter(|path| found(path).is_none()).collect(),
            restored: self.restored.into_iter().filter(is_back).collect(),
            kept: self.kept.folder,
            stuck,
            shared,
            is_whole,
        }
    }

    /// What another node had in its own storage says nothing of the files here. Only its copies can be of use.
    pub fn drop_other_hosts(&mut self, since: u64) -> io::Result<()> {
        let (here, mut seen) = (host_key(nix::unistd::gethostname()?.as_bytes()), HashSet::new());
        let mut useless = Vec::new();
        for at in self.ledger.left(since) {
            let record = self.ledger.record(at);
            if record.has(flag::NODE_LOCAL) && record.host != here {
                let has_copy = found(&self.ledger.entry(at, Entry::Copy)).is_some_and(|copy| copy.is_file());
                let is_first = seen.insert(&record.path);
                let is_of_use = is_first && record.kind == Kind::File && has_copy && found(&record.path).is_none();
                useless.extend((!is_of_use).then_some(at));
            }
        }
        useless.into_iter().rev().try_for_each(|at| self.ledger.drop_item(at))
    }

    pub fn run(&mut self, since: u64) -> Result<()> {
        for at in self.ledger.left(since).into_iter().rev() {
            let path = self.ledger.record(at).path.clone();
            self.step(at).with_context(|| format!("cannot bring back {}", text::path(&path)))?;
        }
        // By the clocks of two hosts, a file can seem older than its folder.
        for folder in std::mem::take(&mut self.unremoved).into_iter().rev() {
            _ = fs::remove_dir(folder);
        }
        Ok(())
    }

    fn step(&mut self, at: usize) -> io::Result<()> {
        let record = self.ledger.record(at).clone();
        let outcome = match record.kind {
            Kind::Absent => self.clear(at, &record.path).map(|_| None),
            Kind::File => self.restore_file(at),
            Kind::Symlink | Kind::Fifo => self.restore_special(at, &record),
            Kind::FolderMade => Ok(self.remove_folder(&record.path)),
            Kind::FolderRemoved => self.restore_folder(at, &record),
            Kind::FolderMoved | Kind::FolderExchanged => self.move_back(at, &record),
        };
        if let Some(stuck) = outcome? {
            self.ledger.stuck.push((at, stuck));
            return Ok(());
        }
        if matches!(record.kind, Kind::Absent | Kind::File | Kind::Symlink | Kind::Fifo) {
            let is_it = |it: &Record| record.kind == Kind::File && (it.inode, it.birth) == (record.inode, record.birth);
            self.ledger.release(|it| it.path == record.path || is_it(it) && found(&it.path).is_some())?;
        }
        self.ledger.drop_item(at)
    }

    /// Frees a name, unless a folder with something in it has it. Says whether it is free.
    pub fn clear(&mut self, at: usize, path: &Path) -> io::Result<bool> {
        let Some(now) = found(path) else { return Ok(true) };
        if now.is_dir() {
            return Ok(self.ledger.record(at).kind != Kind::Absent && fs::remove_dir(path).is_ok());
        }
        let claimant = self.ledger.claimant(at, &now);
        let home = claimant.map(|claimant| &self.ledger.record(claimant).path).filter(|&home| home != path);
        match claimant.map(|claimant| self.ledger.entry(claimant, Entry::Parked)) {
            _ if home.and_then(|home| found(home)).is_some_and(|it| it.ino() == now.ino()) => fs::remove_file(path)?,
            Some(parked) if found(&parked).is_none() => kept::move_new(path, &parked)?,
            _ => {
                self.kept.take(path, path)?;
                self.moved_away.insert(path.into());
            }
        }
        Ok(true)
    }

    /// For a name that a folder of the job's had left, so that whatever has it now came later.
    fn clear_all(&mut self, at: usize, path: &Path) -> io::Result<()> {
        if found(path).is_some_and(|now| now.is_dir()) {
            for entry in fs::read_dir(path)? {
                self.clear_all(at, &entry?.path())?;
            }
            self.ledger.release(|it| it.path.starts_with(path))?;
            return fs::remove_dir(path);
        }
        self.clear(at, path).map(drop)
    }

    fn restore_special(&mut self, at: usize, record: &Record) -> Outcome {
        let is_there = match record.kind {
            Kind::Fifo => found(&record.path).is_some_and(|now| now.file_type().is_fifo()),
            _ => fs::read_link(&record.path).is_ok_and(|target| target.as_os_str() == record.other.as_os_str()),
        };
        if !is_there {
            if !self.clear(at, &record.path)? {
                return stuck(record, FOLDER_IN_THE_WAY);
            }
            make_parent(&record.path)?;
            match record.kind {
                Kind::Fifo => nix::unistd::mkfifo(&record.path, Mode::empty())?,
                _ => symlink(&record.other, &record.path)?,
            }
            self.restored.insert(record.path.clone());
        }
        if record.kind == Kind::Fifo {
            disk::set_mode_and_time(&record.path, record.mode, None)?;
        }
        Ok(None)
    }

    /// Other jobs may have put files there, and then it stays.
    fn remove_folder(&mut self, path: &Path) -> Option<Stuck> {
        if fs::remove_dir(path).is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty) {
            self.unremoved.insert(path.into());
        }
        None
    }

    fn restore_folder(&mut self, at: usize, record: &Record) -> Outcome {
        self.unremoved.remove(&record.path);
        if !found(&record.path).is_some_and(|now| now.is_dir()) {
            self.clear(at, &record.path)?;
            fs::create_dir_all(&record.path)?;
            self.restored.insert(record.path.clone());
        }
        disk::set_mode_and_time(&record.path, record.mode, None)?;
        self.ledger.adopt(at, &fs::symlink_metadata(&record.path)?).map(|()| None)
    }

    fn move_back(&mut self, at: usize, record: &Record) -> Outcome {
        let (home, away) = (&*record.path, &*record.other);
        let folder_at = |path| found(path).filter(|now| now.is_dir()).map(|now| now.ino());
        match (folder_at(home), folder_at(away)) {
            (_, Some(inode)) if inode == record.inode => {}
            // The call failed, or is undone.
            (Some(_), _) => return Ok(None),
            (None, Some(_)) if found(home).is_none() => {}
            (None, _) => return stuck(record, "the job moved this folder, and it is gone"),
        }
        self.unremoved.retain(|folder| !folder.starts_with(home) && !folder.starts_with(away));
        if record.kind == Kind::FolderExchanged && found(home).is_some() {
            // rustix makes the system call itself. glibc 2.17 has no `renameat2`.
            renameat_with(CWD, away, CWD, home, RenameFlags::EXCHANGE)?;
        } else {
            self.clear_all(at, home)?;
            make_parent(home)?;
            fs::rename(away, home)?;
        }
        self.restored.insert(home.into());
        self.ledger.note_move(&[(away, home), (home, away)]).map(|()| None)
    }
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
