//! Brings back one regular file: first its name, and then its bytes.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use ckptrace_shared::journal::{Entry, Kind, Refusal};

use super::Stuck;
use super::disk::{self, found, remove_if_there};
use super::journal::Record;
use super::rollback::{FOLDER_IN_THE_WAY, Outcome, Rollback, make_parent, stuck};
use crate::file_times::modified;
use crate::private;

/// What the journal has of a file's earlier bytes.
enum Saved {
    Copy(PathBuf),
    /// It had none.
    Empty,
    /// The job has done nothing that could change them.
    Unneeded,
    /// With whether the job opened it for reading too.
    Refused(Refusal, bool),
}

fn cause(refusal: Refusal) -> &'static str {
    match refusal {
        Refusal::Limit => "no copy was taken, since the copies had reached their limit",
        Refusal::NoRoom => "no copy was taken, since the disk had too little room",
        Refusal::Locked => "no copy was taken, since that would have ended the job's lock on it",
        Refusal::Failed => "it could not be copied",
    }
}

fn looks_unchanged(record: &Record, now: &Metadata) -> bool {
    now.is_file() && now.len() == record.length && modified(now) == record.modified as i64
}

fn has_its_name(record: &Record) -> bool {
    found(&record.path).is_some_and(|now| now.is_file() && now.ino() == record.inode)
}

impl Rollback {
    fn saved(&self, at: usize) -> Saved {
        let (copy, length) = (self.ledger.entry(at, Entry::Copy), self.ledger.record(at).length);
        match (found(&copy), fs::read_link(&copy)) {
            _ if length == 0 => Saved::Empty,
            (None, _) => Saved::Unneeded,
            (_, Ok(text)) => {
                let (refusal, reads) = Refusal::parse(text.as_os_str().as_bytes());
                Saved::Refused(refusal, reads)
            }
            (Some(file), _) if file.len() < length => Saved::Refused(Refusal::Failed, false),
            _ => Saved::Copy(copy),
        }
    }

    pub fn restore_file(&mut self, at: usize) -> Outcome {
        let saved = self.saved(at);
        if !has_its_name(self.ledger.record(at))
            && let Some(stuck) = self.restore_name(at, &saved)?
        {
            return Ok(Some(stuck));
        }
        self.unpark(at)?;
        let record = self.ledger.record(at).clone();
        let now = fs::symlink_metadata(&record.path)?;
        match saved {
            Saved::Copy(copy) if !disk::compare(&copy, &record.path, record.length, |_, _| Ok(false))? => {
                self.kept.copy(&record.path, 0)?;
                let file = disk::open_to_write(&record.path)?;
                let write = |block: &[u8], offset| file.write_all_at(block, offset).map(|()| true);
                file.set_len(record.length)?;
                disk::compare(&copy, &record.path, record.length, write)?;
                file.sync_all()?;
                self.restored.insert(record.path.clone());
            }
            Saved::Refused(refusal, reads) if !looks_unchanged(&record, &now) => {
                return self.refuse(at, refusal, reads);
            }
            _ if now.len() < record.length => return stuck(&record, "it has been cut short from outside the job"),
            _ => self.cut_back(&record)?,
        }
        disk::set_mode_and_time(&record.path, record.mode, Some(record.modified)).map(|()| None)
    }

    /// Older records that rely on the file's first bytes must not do so any more.
    fn refuse(&mut self, at: usize, refusal: Refusal, reads: bool) -> Outcome {
        for kin in self.ledger.kin(at) {
            match symlink(std::ffi::OsStr::from_bytes(&refusal.text(reads)), self.ledger.entry(kin, Entry::Copy)) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        let stuck = stuck(self.ledger.record(at), cause(refusal))?;
        Ok(stuck.map(|it| Stuck { may_be_read: it.may_be_read || reads, ..it }))
    }

    fn cut_back(&mut self, record: &Record) -> io::Result<()> {
        if fs::symlink_metadata(&record.path)?.len() > record.length {
            self.kept.copy(&record.path, record.length)?;
            let file = disk::open_to_write(&record.path)?;
            file.set_len(record.length)?;
            file.sync_all()?;
            self.cut.insert(record.path.clone());
        }
        Ok(())
    }

    /// What can be done for a file that is stuck.
    pub fn cut_if_grown(&mut self, at: usize) -> io::Result<()> {
        self.unpark(at)?;
        let record = self.ledger.record(at).clone();
        let has_grown = found(&record.path).is_some_and(|now| now.len() > record.length);
        if record.kind == Kind::File && has_its_name(&record) && has_grown {
            self.cut_back(&record)?;
            disk::set_mode_and_time(&record.path, record.mode, Some(record.modified))?;
        }
        Ok(())
    }

    /// A file that is still parked must not go with its journal.
    fn unpark(&mut self, at: usize) -> io::Result<()> {
        let (parked, path) = (self.ledger.entry(at, Entry::Parked), &self.ledger.record(at).path);
        match found(&parked).zip(Some(found(path))) {
            Some((it, Some(now))) if (it.dev(), it.ino()) == (now.dev(), now.ino()) => fs::remove_file(parked),
            Some(_) => self.kept.take(&parked, path),
            None => Ok(()),
        }
    }

    /// Gives the path the file that it had, or else a new one with the same bytes.
    fn restore_name(&mut self, at: usize, saved: &Saved) -> Outcome {
        let record = self.ledger.record(at).clone();
        let [parked, link] = [Entry::Parked, Entry::Link].map(|entry| self.ledger.entry(at, entry));
        // With each source, whether it keeps its name.
        let source = found(&parked).map(|_| (parked, false)).or_else(|| self.ledger.other_name(at));
        let source = source.or_else(|| found(&link).map(|_| (link, true)));
        let copy = if let Saved::Copy(copy) = saved { Some(copy.as_path()) } else { None };
        if source.is_none() {
            // The job's folder may have been copied, or lie in a container that numbers files anew.
            if let Some(now) = found(&record.path).filter(|now| looks_unchanged(&record, now))
                && self.ledger.claimant(at, &now).is_none()
                && !matches!(saved, Saved::Refused(..))
                && copy.map_or(Ok(true), |copy| disk::compare(copy, &record.path, record.length, |_, _| Ok(false)))?
            {
                return self.ledger.adopt(at, &now).map(|()| None);
            }
            match *saved {
                Saved::Refused(refusal, reads) => return self.refuse(at, refusal, reads),
                Saved::Unneeded => return stuck(&record, "it has been removed or replaced from outside the job"),
                Saved::Copy(_) | Saved::Empty => {}
            }
        }
        if !self.clear(at, &record.path)? {
            return stuck(&record, FOLDER_IN_THE_WAY);
        }
        make_parent(&record.path)?;
        match source {
            Some((from, false)) if fs::rename(&from, &record.path).is_ok() => {}
            Some((from, true)) if fs::hard_link(&from, &record.path).is_ok() => {}
            Some((from, stays)) => {
                let metadata = fs::metadata(&from)?;
                self.make_anew(at, Some(&from), metadata.len(), modified(&metadata) as u64)?;
                if !stays {
                    remove_if_there(&from)?;
                }
            }
            None => self.make_anew(at, copy, record.length, record.modified)?,
        }
        self.ledger.note_name(&record.path);
        self.restored.insert(record.path);
        Ok(None)
    }

    fn make_anew(&mut self, at: usize, from: Option<&Path>, length: u64, time: u64) -> io::Result<()> {
        let record = self.ledger.record(at).clone();
        // A repeated undo takes up the same draft, which some records may name already.
        let draft = record.path.with_file_name(format!(".ckptrace-{:016x}", record.contents));
        let mut file = match private::file_options().write(true).create_new(true).open(&draft) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => disk::open_to_write(&draft)?,
            file => file?,
        };
        if let Some(from) = from {
            io::copy(&mut File::open(from)?.take(length), &mut file)?;
        }
        file.set_len(length)?;
        file.sync_all()?;
        disk::set_mode_and_time(&draft, record.mode, Some(time))?;
        self.ledger.adopt(at, &file.metadata()?)?;
        fs::rename(draft, &record.path)?;
        record.path.parent().map_or(Ok(()), disk::sync_if_there)
    }
}
