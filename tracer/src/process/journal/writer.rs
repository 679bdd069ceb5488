//! Makes the records of the current journal.

use core::ffi::CStr;

use ckptrace_shared::block::hash;
use ckptrace_shared::journal::{Entry, Kind, MAX_RECORD_BYTES, Record, SUPERVISORS, flag, host_key, path_key};
use ckptrace_shared::programs::{belongs_to_checkpoint, is_among, is_node_local};
use ckptrace_shared::settings::FILE_MODE;

use super::current::Journal;
use super::place::{PATH_BYTES, Place, TOO_LONG, path_of};
use crate::os::file::{self, Fd};
use crate::os::text::{Text, before_zero};
use crate::os::tree::{self, Facts};
use crate::os::{Errno, Result, clock, task};

/// What is needed of a record once it is made.
pub type Known = Record<()>;

pub struct Name([u8; 18]);

impl Name {
    #[inline(never)]
    pub fn new(entry: Entry, key: u64) -> Self {
        Self(entry.name(key))
    }

    pub fn get(&self) -> &CStr {
        // SAFETY: the name of an entry has one zero byte, at its end.
        unsafe { CStr::from_bytes_with_nul_unchecked(&self.0) }
    }
}

pub struct Writer<'a> {
    pub journal: Journal,
    pub folder: Fd,
    /// A copy must be on the disk before the job goes on.
    pub syncs: bool,
    /// It starts at a page, as direct I/O requires.
    pub buffer: &'a mut [u8],
    job_folder: &'a [u8],
    job_device: u64,
    host: u64,
}

impl<'a> Writer<'a> {
    /// Only the pages that a copy touches cost anything.
    pub const ROOM: usize = PATH_BYTES + (256 << 10);

    #[inline(never)]
    pub fn open(journal: Journal, syncs: bool, room: &'a mut [u8]) -> Result<Self> {
        let (path, buffer) = room.split_at_mut_checked(PATH_BYTES).ok_or(TOO_LONG)?;
        let folder = Fd::open(journal.path(path).c_str().ok_or(TOO_LONG)?, libc::O_PATH, 0)?;
        let job_folder = path_of(folder.0, path)?.rsplitn(3, |&byte| byte == b'/').nth(2).unwrap_or_default();
        let (job_device, host) = (tree::facts(folder.0, c"", false)?.device, host_key(before_zero(&task::host_name())));
        Ok(Self { journal, folder, syncs, buffer, job_folder, job_device, host })
    }

    #[inline(never)]
    pub fn has(&self, entry: Entry, key: u64) -> bool {
        tree::facts(self.folder.0, Name::new(entry, key).get(), false).is_ok()
    }

    #[inline(never)]
    pub fn leaves_out(&self, place: &Place) -> bool {
        let within = place.path.strip_prefix(self.job_folder).and_then(|rest| rest.strip_prefix(b"/"));
        let first = within.and_then(|rest| rest.split(|&byte| byte == b'/').next());
        // The job may keep files of its own there too.
        let is_supervisors = first.is_some_and(|name| is_among(name, SUPERVISORS) || belongs_to_checkpoint(place.path));
        is_supervisors || self.has(Entry::LeftAlone, path_key(place.path))
    }

    /// The key of a file's copy.
    #[inline(never)]
    pub fn contents_of(&self, file: &Facts) -> u64 {
        [file.device, file.inode, file.birth].iter().fold(self.host, |key, part| hash(&part.to_le_bytes(), key))
    }

    /// This host, if others have other files there. They all share the job's folder, and so its file system.
    fn owner_of(&self, place: &Place) -> u64 {
        if is_node_local(place.path) && place.folder_facts.device != self.job_device { self.host } else { 0 }
    }

    #[inline(never)]
    fn describe<'b>(&self, place: &Place<'b>, kind: Kind, flags: u64, other: &'b [u8]) -> Record<&'b [u8]> {
        let Facts { mode, device, inode, birth, length, modified, .. } = place.now;
        Record {
            kind,
            flags: flags | if self.owner_of(place) == 0 { 0 } else { flag::NODE_LOCAL },
            time: clock::nanoseconds(libc::CLOCK_REALTIME),
            host: self.host,
            contents: self.contents_of(&place.now),
            device,
            inode,
            birth,
            length,
            modified,
            mode: (mode & !libc::S_IFMT).into(),
            path: place.path,
            other,
        }
    }

    #[inline(never)]
    fn read(&mut self, entry: Entry, key: u64) -> Option<Known> {
        let (name, buffer) = (Name::new(entry, key), self.buffer.get_mut(..MAX_RECORD_BYTES)?);
        let length = match tree::read_link(self.folder.0, name.get(), buffer) {
            Err(Errno(libc::EINVAL)) => {
                file::read_from_start(Fd::open_at(self.folder.0, name.get(), libc::O_RDONLY, 0).ok()?.0, buffer).len()
            }
            text => text.ok()?.len(),
        };
        Some(Record::parse(buffer.get(..length)?)?.map_paths(|_| ()))
    }

    /// Returns the record that has won.
    #[inline(never)]
    fn put(&mut self, entry: Entry, key: u64, record: &Record<&[u8]>) -> Result<Known> {
        let (name, mut text) = (Name::new(entry, key), Text::new(self.buffer));
        record.write(&mut |part| _ = text.push(part));
        let made = match tree::symlink(text.c_str().ok_or(TOO_LONG)?, self.folder.0, name.get()) {
            // A symlink of XFS holds 1,024 bytes.
            Err(TOO_LONG) => create(&self.folder, &name).and_then(|file| tree::write_at(file.0, text.bytes(), 0)),
            made => made,
        };
        let winner = match made {
            Err(Errno(libc::EEXIST)) => self.read(entry, key),
            made => made.map(|()| None)?,
        };
        Ok(winner.unwrap_or(record.map_paths(|_| ())))
    }

    /// Records what is at `place`, which is no folder, unless the journal knows what was there. Returns the record
    /// for which the bytes of the file that is there now matter.
    #[inline(never)]
    pub fn record_name(&mut self, place: &Place, flags: u64) -> Result<Option<Known>> {
        let key = place.key() ^ self.owner_of(place);
        let first = match self.read(Entry::Record, key) {
            Some(first) => first,
            None => {
                let whole = core::mem::take(&mut self.buffer);
                let (target, rest) = whole.split_at_mut_checked(PATH_BYTES).ok_or(TOO_LONG)?;
                self.buffer = rest;
                let (kind, target) = match place.now.kind() {
                    libc::S_IFREG => (Kind::File, &[][..]),
                    libc::S_IFLNK => (Kind::Symlink, tree::read_link(place.folder.0, place.name, target)?),
                    libc::S_IFIFO => (Kind::Fifo, &[][..]),
                    _ => (Kind::Absent, &[][..]),
                };
                self.put(Entry::Record, key, &self.describe(place, kind, flags, target))?
            }
        };
        if !place.is_file() {
            return Ok(None);
        }
        if first.kind == Kind::File && first.inode == place.now.inode {
            return Ok(Some(first));
        }
        let (host, now) = (self.host, place.now);
        let is_it = |moved: &Known| moved.host != host || (moved.device, moved.birth) == (now.device, now.birth);
        Ok(self.read(Entry::Moved, now.inode ^ self.owner_of(place)).filter(is_it))
    }

    /// Lets the file at `place` be known as that of `first` under any name. False if another has its inode's number.
    pub fn mark_moved(&mut self, place: &Place, first: &Known) -> Result<bool> {
        let key = place.now.inode ^ self.owner_of(place);
        Ok(self.put(Entry::Moved, key, &first.map_paths(|()| &[][..]))?.contents == first.contents)
    }

    /// Records one step with the folder at `place`.
    #[inline(never)]
    pub fn record_step(&mut self, place: &Place, kind: Kind, other: &[u8]) -> Result<()> {
        let record = self.describe(place, kind, 0, other);
        let key = hash(&record.time.to_le_bytes(), place.key() ^ self.host ^ kind as u64);
        self.put(Entry::Record, key, &record).map(drop)
    }
}

/// Fails if the name is taken.
pub fn create(folder: &Fd, name: &Name) -> Result<Fd> {
    Fd::open_at(folder.0, name.get(), libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL, FILE_MODE)
}
