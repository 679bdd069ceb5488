//! One journal on the disk, and its records.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use ckptrace_shared::journal::{self as format, Entry, WHOLE};

use super::disk::remove_if_there;
use crate::private;

pub type Record = format::Record<PathBuf>;

#[derive(Clone)]
pub struct Journal {
    pub number: u64,
    pub folder: PathBuf,
}

/// A record, and the entry that holds it.
pub struct Stored {
    pub entry: PathBuf,
    pub record: Record,
}

impl Journal {
    pub fn entry(&self, entry: Entry, key: u64) -> PathBuf {
        self.folder.join(OsStr::from_bytes(&entry.name(key)[..17]))
    }

    /// The records in the entries of one sort, oldest first. One that was cut short is left out, since its call was never made.
    pub fn read(&self, sort: Entry) -> io::Result<Vec<Stored>> {
        let mut records = Vec::new();
        for found in fs::read_dir(&self.folder)? {
            let found = found?;
            if found.file_name().as_bytes().first() != Some(&(sort as u8)) {
                continue;
            }
            let entry = found.path();
            let text = match found.file_type()?.is_symlink() {
                true => fs::read_link(&entry)?.into_os_string().into_vec(),
                false => fs::read(&entry)?,
            };
            let record = format::Record::parse(&text).map(|it| it.map_paths(|path| OsStr::from_bytes(path).into()));
            records.extend(record.map(|record| Stored { entry, record }));
        }
        records.sort_by_key(|stored| stored.record.time);
        Ok(records)
    }

    pub fn is_whole(&self) -> bool {
        self.folder.join(WHOLE).exists()
    }

    /// It stops being a journal at once, so that a kill leaves no part of one.
    pub fn remove(&self) -> io::Result<()> {
        let gone = self.folder.with_extension(GONE);
        fs::rename(&self.folder, &gone)?;
        fs::remove_dir_all(gone)
    }
}

/// The extension of a folder that is not a journal yet, or not any more.
pub const GONE: &str = "gone";

impl Stored {
    /// Replaces the entry with what the record says now.
    pub fn save(&self) -> io::Result<()> {
        let (mut text, draft) = (Vec::new(), self.entry.with_file_name("new"));
        self.record.map_paths(|path| path.as_os_str().as_bytes()).write(&mut |part| text.extend(part));
        remove_if_there(&draft)?;
        if symlink(OsStr::from_bytes(&text), &draft).is_err() {
            private::file_options().write(true).create_new(true).open(&draft)?.write_all(&text)?;
        }
        fs::rename(draft, &self.entry)
    }
}
