//! Saves a file's bytes in the journal before the job changes or removes them.

use ckptrace_shared::journal::{Current, Entry, Refusal, SPENT};

use super::open_files;
use super::place::Place;
use super::writer::{Known, Name, Writer, create};
use crate::os::file::{self, Fd};
use crate::os::text::Text;
use crate::os::tree::{self, Facts};
use crate::os::{Errno, Result, task};

/// A copy leaves the job this much of the disk, and as much again as it takes.
const SPARE_BYTES: u64 = 16 << 20;
/// A process whose copy has not grown for so long is taken to be dead.
const PATIENCE_MS: u32 = 60_000;

type Attempt<T = ()> = core::result::Result<T, Refusal>;

/// A file of the job's that is to be copied.
pub struct Source<'a> {
    /// `None` if it has lost its name.
    pub place: Option<&'a Place<'a>>,
    pub facts: Facts,
    /// One of the job's, if it is known.
    pub descriptor: Option<i32>,
    /// The job opens it for reading too.
    pub reads: bool,
}

impl<'a> Source<'a> {
    pub fn at(place: &'a Place<'a>) -> Self {
        Self { place: Some(place), facts: place.now, descriptor: None, reads: false }
    }
}

/// Saves the file of `first`, which is about to lose its name at `place`.
pub fn save_removed(writer: &mut Writer, place: &Place, first: &Known) -> Result<()> {
    // Through another name the bytes could still change, and the link only serves to join the names again.
    let has_one_name = place.now.links == 1;
    if has_one_name && (first.length == 0 || writer.has(Entry::Copy, first.contents)) {
        return Ok(());
    }
    let name = Name::new(Entry::Link, first.contents);
    if tree::link(place.folder.0, place.name, writer.folder.0, name.get()).is_ok() && has_one_name {
        if charge(writer, place.now.length).is_ok() {
            return Ok(());
        }
        tree::unlink(writer.folder.0, name.get());
    }
    save(writer, &Source::at(place), first)
}

/// Leaves the journal with a copy for `first`, or with the reason why there is none.
#[inline(never)]
pub fn save(writer: &mut Writer, source: &Source, first: &Known) -> Result<()> {
    if first.length == 0 || writer.has(Entry::Copy, first.contents) {
        return Ok(());
    }
    let (draft, copy) = (Name::new(Entry::Draft, first.contents), Name::new(Entry::Copy, first.contents));
    let (folder, opened) = (writer.folder.0, create(&writer.folder, &draft));
    let is_ours = opened.is_ok();
    let attempt = match opened {
        Ok(_) if writer.has(Entry::Copy, first.contents) => Ok(()),
        Ok(file) => fill(writer, source, file).and_then(|()| {
            let linked = tree::link(folder, draft.get(), folder, copy.get());
            linked.or_else(|_| tree::rename_to_new(folder, draft.get(), copy.get())).map_err(refusal)
        }),
        // Ranks that share a file wait for one copy. If that succeeds, the refusal finds its name taken.
        Err(Errno(libc::EEXIST)) => {
            await_draft(folder, &draft);
            Err(Refusal::Failed)
        }
        Err(error) => Err(refusal(error)),
    };
    let result = attempt.or_else(|refusal| {
        let text = refusal.text(source.reads);
        tree::symlink(Text::new(&mut [0; 3]).push(&text).c_str().unwrap_or_default(), folder, copy.get())
    });
    if is_ours {
        tree::unlink(folder, draft.get());
    }
    result.or_else(|error| if error == Errno(libc::EEXIST) { Ok(()) } else { Err(error) })
}

fn refusal(error: Errno) -> Refusal {
    if matches!(error.0, libc::ENOSPC | libc::EDQUOT) { Refusal::NoRoom } else { Refusal::Failed }
}

fn await_draft(folder: i32, draft: &Name) {
    let (mut last_length, mut waited_ms) = (0, 0);
    // An open passes the cache of NFS, where a stat would not.
    let length = || file::length_and_time(Fd::open_at(folder, draft.get(), libc::O_RDONLY, 0).ok()?.0);
    for round in 1u32.. {
        let Some((length, _)) = length().filter(|_| waited_ms < PATIENCE_MS) else { return };
        (0..round.min(50)).for_each(|_| task::sleep_a_millisecond());
        waited_ms = if length == last_length { waited_ms + round.min(50) } else { 0 };
        last_length = length;
    }
}

fn fill(writer: &mut Writer, source: &Source, draft: Fd) -> Attempt {
    let (from, _own) = open_to_read(source)?;
    if tree::reflink(from, draft.0).is_err() {
        charge(writer, source.facts.length)?;
        let mut offset = 0;
        while offset < source.facts.length {
            let bytes = tree::read_at(from, writer.buffer, offset).map_err(refusal)?;
            let end = offset + bytes.len() as u64;
            match bytes {
                [] => return Err(Refusal::Failed),
                _ if bytes.iter().all(|&byte| byte == 0) => draft.truncate(end).map_err(refusal)?,
                _ => tree::write_at(draft.0, bytes, offset).map_err(refusal)?,
            }
            offset = end;
        }
    }
    // Another thread may have closed a descriptor of the job's meanwhile.
    if !tree::facts(from, c"", false).is_ok_and(|read| read.inode == source.facts.inode) {
        return Err(Refusal::Failed);
    }
    if writer.syncs {
        tree::sync_data(draft.0).map_err(refusal)?;
    }
    draft.close().map_err(refusal)
}

/// Closing any descriptor of a file ends all POSIX locks that the process has on it, so one of the job's is borrowed
/// where there is one. The second is the tracer's own, otherwise.
fn open_to_read(source: &Source) -> Attempt<(i32, Option<Fd>)> {
    let mut write_only = None;
    let mut is_readable = |fd| {
        let flags = file::status_flags(fd);
        if flags & libc::O_PATH != 0 || !tree::facts(fd, c"", false).is_ok_and(|it| it.is_same_file(&source.facts)) {
            return false;
        }
        write_only = Some(fd);
        flags & libc::O_ACCMODE != libc::O_WRONLY
    };
    let readable = match source.descriptor.filter(|&fd| is_readable(fd) || !tree::may_be_locked(fd)) {
        Some(fd) => Some(fd).filter(|&fd| is_readable(fd)),
        None => open_files::find_descriptor(&mut is_readable).map_err(refusal)?,
    };
    if let Some(fd) = readable {
        return Ok((fd, None));
    }
    if write_only.is_some_and(tree::may_be_locked) {
        return Err(Refusal::Locked);
    }
    let place = source.place.ok_or(Refusal::Failed)?;
    let flags = libc::O_RDONLY | libc::O_NONBLOCK | libc::O_NOFOLLOW;
    Fd::open_at(place.folder.0, place.name, flags, 0).map(|own| (own.0, Some(own))).map_err(refusal)
}

/// Takes `bytes` from the journal's limit. NFS can lose one of two appends, so the limit is only kept roughly.
#[inline(never)]
fn charge(writer: &mut Writer, bytes: u64) -> Attempt {
    let (limit, mut name) = (writer.journal.max_bytes, [0; 8]);
    let (unit, mut name) = (Current::unit(limit), Text::new(&mut name));
    let name = name.push(SPENT.as_bytes()).c_str().unwrap_or_default();
    let spent = Fd::open_at(writer.folder.0, name, libc::O_WRONLY | libc::O_APPEND, 0).map_err(refusal)?;
    let has_left = |units: u64| {
        let (length, _) = file::length_and_time(spent.0).ok_or(Refusal::Failed)?;
        if (length + units).saturating_mul(unit) <= limit { Ok(()) } else { Err(Refusal::Limit) }
    };
    let mut units = bytes.div_ceil(unit);
    has_left(units)?;
    if tree::free_bytes(spent.0).is_some_and(|free| free < 2 * bytes + SPARE_BYTES) {
        return Err(Refusal::NoRoom);
    }
    while units > 0 {
        let marks = writer.buffer.get(..units as usize).unwrap_or(writer.buffer);
        tree::write_at(spent.0, marks, 0).map_err(refusal)?;
        units -= marks.len() as u64;
    }
    has_left(0)
}
