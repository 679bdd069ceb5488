//! Brings a job's files back to their state at a checkpoint, from the journals that its processes keep.

mod disk;
mod file;
mod journal;
mod kept;
mod ledger;
mod rollback;
mod shared_logs;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ckptrace_shared::journal::{CURRENT, Current, Entry, FOLDER, Kind, SPENT, WHOLE, path_key};

use self::journal::{GONE, Journal};
use self::kept::Kept;
use self::ledger::Ledger;
use self::rollback::Rollback;
use crate::{private, text};

/// The file that holds the number of the next journal.
const NEXT: &str = "next";

/// The journals of one job. Each holds the time from a launch, checkpoint or restart to the next.
#[derive(Clone, Debug)]
pub struct Journals {
    job_dir: PathBuf,
}

#[derive(Debug, Default)]
pub struct Undone {
    pub restored: Vec<PathBuf>,
    pub cut: Vec<PathBuf>,
    pub moved_away: Vec<PathBuf>,
    /// A new folder that mirrors the paths of whatever was replaced, cut or moved; `None` if nothing was.
    pub kept: Option<PathBuf>,
    /// Changed since, and not brought back. Their records stay.
    pub stuck: Vec<Stuck>,
    /// Appended to by others too, so left as they are.
    pub shared: Vec<PathBuf>,
    /// No change went unrecorded for lack of room or the like.
    pub is_whole: bool,
}

#[derive(Debug)]
pub struct Stuck {
    pub path: PathBuf,
    /// A clause, such as "no copy was taken, since the copies had reached their limit".
    pub cause: String,
    /// The job had it open for reading too.
    pub may_be_read: bool,
}

impl Journals {
    pub fn of(job_dir: &Path) -> Self {
        Self { job_dir: job_dir.into() }
    }

    fn folder(&self) -> PathBuf {
        self.job_dir.join(FOLDER)
    }

    /// Oldest first.
    fn all(&self) -> io::Result<Vec<Journal>> {
        let mut journals = Vec::new();
        for folder in self.entries()? {
            let number = folder.file_name().and_then(|name| name.to_str()?.parse().ok());
            journals.extend(number.map(|number| Journal { number, folder }));
        }
        journals.sort_by_key(|journal| journal.number);
        Ok(journals)
    }

    fn entries(&self) -> io::Result<Vec<PathBuf>> {
        match fs::read_dir(self.folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.path())).collect(),
        }
    }

    fn open_in_place(&self, name: &str) -> io::Result<File> {
        private::file_options().write(true).create(true).truncate(false).open(self.folder().join(name))
    }

    /// Makes the next journal, not yet current. The first is 0. `left_alone` are files never to record or undo.
    pub fn prepare(&self, left_alone: &[PathBuf]) -> io::Result<u64> {
        private::create_dir_all(&self.folder())?;
        let next = fs::read_to_string(self.folder().join(NEXT)).ok().and_then(|text| text.trim().parse().ok());
        let number = next.unwrap_or(0).max(self.all()?.last().map_or(0, |last| last.number + 1));
        let counter = self.open_in_place(NEXT)?;
        counter.write_all_at(format!("{:20}\n", number + 1).as_bytes(), 0)?;
        counter.sync_data()?;
        let current = self.open_in_place(CURRENT)?;
        if current.metadata()?.len() < Current::BYTES as u64 {
            current.write_all_at(&[b'\n'; Current::BYTES], 0)?;
        }

        let folder = self.folder().join(number.to_string());
        let draft = Journal { number, folder: folder.with_extension(GONE) };
        private::create_dir_all(&draft.folder)?;
        let left_alone = left_alone.iter().filter_map(|path| path.canonicalize().ok());
        let left_alone = left_alone.map(|path| draft.entry(Entry::LeftAlone, path_key(path.as_os_str().as_bytes())));
        for file in left_alone.chain([WHOLE, SPENT].map(|name| draft.folder.join(name))) {
            private::file_options().append(true).create(true).open(file)?;
        }
        fs::rename(draft.folder, folder)?;
        Ok(number)
    }

    /// Makes a journal current, and names the folder for the next images. It needs no new disk space.
    pub fn activate(&self, number: u64, images_folder: &str, max_bytes: u64) -> io::Result<()> {
        let mut text = format!("{number}\n{max_bytes}\n{images_folder}\n").into_bytes();
        if text.len() > Current::BYTES || images_folder.is_empty() || images_folder.contains(['\n', '\0']) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the name of the images' folder is unfit"));
        }
        text.resize(Current::BYTES, b'\n');
        // A rename would leave other nodes with the old file in their caches. NFS sends the bytes at the close.
        let current = self.open_in_place(CURRENT)?;
        current.write_all_at(&text, 0)?;
        Ok(nix::unistd::close(current)?)
    }

    /// Syncs the job's files that the journals before `number` name, and that journal itself.
    pub fn sync(&self, number: u64) -> io::Result<()> {
        let mut paths = BTreeSet::new();
        for journal in self.all()?.iter().filter(|journal| journal.number <= number) {
            if journal.number == number {
                for entry in fs::read_dir(&journal.folder)? {
                    paths.insert(entry?.path());
                }
                paths.extend([journal.folder.clone(), self.folder()]);
                continue;
            }
            let mut named = BTreeSet::new();
            for record in journal.read(Entry::Record)?.into_iter().map(|stored| stored.record) {
                if matches!(record.kind, Kind::FolderMoved | Kind::FolderExchanged) {
                    let within = named.range(record.path.clone()..);
                    let within = within.map_while(|path: &PathBuf| path.strip_prefix(&record.path).ok());
                    let moved: Vec<_> = within.map(|rest| record.other.join(rest)).collect();
                    named.extend(moved.into_iter().chain([record.other]));
                }
                named.insert(record.path);
            }
            paths.extend(named.iter().filter_map(|path| path.parent()).map(PathBuf::from));
            paths.extend(named);
        }
        paths.iter().try_for_each(|path| disk::sync_if_there(path))
    }

    pub fn discard_before(&self, number: u64) -> io::Result<()> {
        // A later one may be the draft of a journal that is being prepared.
        let is_earlier = |path: &PathBuf| path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()) < Some(number);
        let leftovers = self.entries()?.into_iter().filter(|path| path.extension().is_some_and(|it| it == GONE));
        leftovers.filter(is_earlier).try_for_each(fs::remove_dir_all)?;
        self.all()?.iter().filter(|journal| journal.number < number).try_for_each(Journal::remove)
    }

    /// The paths that the journals from `since` on name.
    pub fn paths(&self, since: u64) -> io::Result<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        for journal in self.since(since)? {
            for record in journal.read(Entry::Record)?.into_iter().map(|stored| stored.record) {
                paths.extend(matches!(record.kind, Kind::FolderMoved | Kind::FolderExchanged).then_some(record.other));
                paths.insert(record.path);
            }
        }
        Ok(paths)
    }

    fn since(&self, since: u64) -> io::Result<Vec<Journal>> {
        Ok(self.all()?.into_iter().filter(|journal| journal.number >= since).collect())
    }

    fn rollback(&self) -> Result<Rollback> {
        let ledger = self.all().and_then(|journals| Ledger::read(&journals));
        let ledger = ledger.with_context(|| format!("cannot read the journals in {}", text::path(&self.folder())))?;
        Ok(Rollback::new(ledger, Kept::in_job(&self.job_dir)))
    }

    /// Brings files back to their state when journal `since` began. It can be killed, and run again.
    ///
    /// No process of the job may be left. A journal stays while it has a stuck file, or if it is not whole.
    pub fn undo(&self, since: u64, trace: &Path) -> Result<Undone> {
        let (journals, mut rollback) = (self.since(since)?, self.rollback()?);
        rollback.drop_other_hosts(since)?;
        let shared = shared_logs::drop_records(&mut rollback.ledger, &journals, trace)?;
        rollback.run(since)?;
        let ledger = &rollback.ledger;
        let unfinished: BTreeSet<_> = ledger.stuck.iter().map(|(at, _)| ledger.items[*at].journal.number).collect();
        let is_whole = journals.iter().all(Journal::is_whole);
        let mut finished = journals.iter().filter(|it| it.is_whole() && !unfinished.contains(&it.number));
        finished.try_for_each(Journal::remove)?;
        Ok(rollback.finish(shared, is_whole))
    }

    /// Of the paths that any journal names, those for which no copy was refused.
    pub fn restorable(&self) -> io::Result<BTreeSet<PathBuf>> {
        let mut paths = self.paths(0)?;
        for journal in self.all()? {
            for record in journal.read(Entry::Record)?.into_iter().map(|stored| stored.record) {
                if journal.entry(Entry::Copy, record.contents).is_symlink() {
                    paths.remove(&record.path);
                }
            }
        }
        Ok(paths)
    }

    /// Copies files that something else is about to harm to a new folder of kept ones, which it returns.
    pub fn keep(&self, paths: &[PathBuf]) -> Result<Option<PathBuf>> {
        let mut kept = kept::Kept::in_job(&self.job_dir);
        for path in paths.iter().filter(|path| path.is_file()) {
            kept.copy(path, 0).with_context(|| format!("cannot keep a copy of {}", text::path(path)))?;
        }
        Ok(kept.folder)
    }

    /// Gives up on what [`Self::undo`] left: cuts the files that grew, and drops the journals from `since` on.
    pub fn give_up(&self, since: u64) -> Result<Undone> {
        let (journals, mut rollback) = (self.since(since)?, self.rollback()?);
        rollback.drop_other_hosts(since)?;
        for at in rollback.ledger.left(since).into_iter().rev() {
            let path = rollback.ledger.record(at).path.clone();
            rollback.cut_if_grown(at).with_context(|| format!("cannot cut {}", text::path(&path)))?;
        }
        let is_whole = journals.iter().all(Journal::is_whole);
        journals.iter().rev().try_for_each(Journal::remove)?;
        Ok(rollback.finish(Vec::new(), is_whole))
    }
}
