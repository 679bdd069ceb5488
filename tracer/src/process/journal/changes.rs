//! What each kind of change needs in the journal. A call that is sure to fail needs nothing, since its record would
//! have the undo take back what someone else does to that path.

use ckptrace_shared::block::hash;
use ckptrace_shared::journal::{Entry, Kind, flag};

use super::copy::{self, Source};
use super::current::Journal;
use super::place::{Place, TOO_LONG, path_of};
use super::writer::{Known, Writer};
use crate::os::cells::Number;
use crate::os::memory::Mapping;
use crate::os::tree::{self, Facts};
use crate::os::{Result, file};

#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub directory: i32,
    pub text: &'a [u8],
}

pub enum Change<'a> {
    /// Also a truncation, and with `O_CREAT | O_EXCL` anything new but a folder.
    Open {
        path: Path<'a>,
        flags: i32,
    },
    /// Whatever a descriptor with these flags may do to its file.
    Descriptor {
        fd: i32,
        flags: i32,
    },
    MakeFolder(Path<'a>),
    /// The C library has just made a file or a folder, under a name of its own choice.
    Made(Path<'a>),
    Remove {
        path: Path<'a>,
        takes_file: bool,
        takes_folder: bool,
    },
    Rename {
        from: Path<'a>,
        to: Path<'a>,
        flags: u32,
    },
    Link {
        from: Path<'a>,
        to: Path<'a>,
        follows: bool,
    },
    /// The journal cannot be whole.
    Unknown,
}

/// Hashes of the opens for which the current journal has all that it needs.
static SETTLED: [Number; 128] = [const { Number::new() }; _];

/// Says whether the change is to something that a journal holds. Signals must be blocked.
#[inline(never)]
pub fn record(change: &Change, syncs: bool) -> bool {
    if let Change::Open { flags, .. } | Change::Descriptor { flags, .. } = *change
        && !may_change(flags)
    {
        return false;
    }
    let Ok(mut mapping) = Mapping::new(2 * Place::ROOM + Writer::ROOM) else { return spoil_without_memory() };
    let Some(journal) = Journal::current(mapping.bytes()) else { return false };
    record_in(journal, change, syncs, mapping.bytes()).unwrap_or_else(|_| {
        journal.spoil(mapping.bytes());
        false
    })
}

fn may_change(flags: i32) -> bool {
    let is_nameless = flags & libc::O_TMPFILE == libc::O_TMPFILE;
    flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0 && flags & libc::O_PATH == 0 && !is_nameless
}

#[cold]
#[inline(never)]
fn spoil_without_memory() -> bool {
    let room = &mut [0; 1024];
    Journal::current(room).inspect(|journal| journal.spoil(room));
    false
}

fn record_in(journal: Journal, change: &Change, syncs: bool, room: &mut [u8]) -> Result<bool> {
    let (first, room) = room.split_at_mut_checked(Place::ROOM).ok_or(TOO_LONG)?;
    let (second, room) = room.split_at_mut_checked(Place::ROOM).ok_or(TOO_LONG)?;
    let is_exclusive = |flags| flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL;
    let find = |path: Path, follows, room| Place::find(path.directory, path.text, follows, room);
    let (place, target) = match *change {
        Change::Open { path, flags } => {
            let place = find(path, flags & libc::O_NOFOLLOW == 0 && !is_exclusive(flags), first)?;
            let place = place.filter(|place| place.is_free() || place.is_file() && !is_exclusive(flags));
            return place.map_or(Ok(false), |place| open(journal, syncs, room, place, flags, None));
        }
        Change::Descriptor { fd, flags } => {
            let Some(file) = tree::facts(fd, c"", false).ok().filter(|it| it.kind() == libc::S_IFREG) else {
                return Ok(false);
            };
            let path = Path { directory: libc::AT_FDCWD, text: path_of(fd, second)? };
            return match find(path, false, first)?.filter(|place| place.now.inode == file.inode) {
                Some(place) => open(journal, syncs, room, place, flags, Some(fd)),
                None if only_appends(flags) || file.links == 0 => Ok(false),
                None => change_nameless(&mut Writer::open(journal, syncs, room)?, fd).map(|()| true),
            };
        }
        Change::MakeFolder(path) | Change::Made(path) | Change::Remove { path, .. } => {
            (find(path, false, first)?, None)
        }
        Change::Rename { from, to, .. } => (find(from, false, first)?, find(to, false, second)?),
        Change::Link { from, to, follows } => (find(from, follows, first)?, find(to, false, second)?),
        Change::Unknown => return Err(TOO_LONG),
    };
    if place.is_none() && target.is_none() {
        return Ok(false);
    }
    let writer = &mut Writer::open(journal, syncs, room)?;
    let mut places = [place, target];
    for slot in &mut places {
        slot.take_if(|place| writer.leaves_out(place));
        slot.as_mut().map_or(Ok(()), Place::refresh)?;
    }
    match (change, &mut places) {
        (Change::Link { .. }, [from, Some(to)]) if to.is_free() && to.may_be_replaced() => {
            from.as_ref().filter(|from| from.is_file()).map_or(Ok(()), |from| move_name(writer, from))?;
            writer.record_name(to, 0)?;
        }
        (Change::Link { .. }, _) => {}
        (_, places) if places.iter().flatten().any(|place| !place.may_be_replaced()) => {}
        (Change::MakeFolder(_), [Some(place), _]) if place.is_free() => {
            writer.record_step(place, Kind::FolderMade, &[])?;
        }
        (Change::Made(_), [Some(place), _]) if place.is_folder() => writer.record_step(place, Kind::FolderMade, &[])?,
        (Change::Made(_), [Some(place), _]) => {
            place.now = Facts::default();
            writer.record_name(place, 0)?;
        }
        (&Change::Remove { takes_file, takes_folder, .. }, [Some(place), _])
            if if place.is_folder() { takes_folder } else { takes_file && !place.is_free() } =>
        {
            remove(writer, place)?;
        }
        (&Change::Rename { flags, .. }, [Some(from), Some(to)]) => rename(writer, from, to, flags)?,
        // The other name is one that no journal holds.
        (Change::Rename { .. }, [Some(place), None]) if !place.is_free() && !place.is_folder() => {
            name_and_copy(writer, place)?;
        }
        (Change::Rename { .. }, [None, Some(place)]) if !place.is_folder() => remove(writer, place)?,
        _ => {}
    }
    Ok(true)
}

fn only_appends(flags: i32) -> bool {
    flags & (libc::O_APPEND | libc::O_TRUNC) == libc::O_APPEND
}

#[inline(never)]
fn open(journal: Journal, syncs: bool, room: &mut [u8], mut place: Place, flags: i32, fd: Option<i32>) -> Result<bool> {
    let overwrites = !only_appends(flags) && flags & (libc::O_ACCMODE | libc::O_TRUNC) != 0;
    let key_of = |place: &Place| {
        let parts = [journal.number, overwrites.into(), place.now.inode, place.now.birth];
        parts.iter().fold(place.key(), |key, part| hash(&part.to_le_bytes(), key))
    };
    let settled = |key: u64| &SETTLED[key as usize % SETTLED.len()];
    if settled(key_of(&place)).get() == key_of(&place) {
        return Ok(true);
    }
    let writer = &mut Writer::open(journal, syncs, room)?;
    place.refresh()?;
    let is_exclusive = flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL && fd.is_none();
    let will_change = match place.now.kind() {
        0 => flags & libc::O_CREAT != 0 && place.may_be_replaced(),
        libc::S_IFREG if is_exclusive || flags & (libc::O_ACCMODE | libc::O_TRUNC) == 0 => false,
        libc::S_IFREG => fd.is_some() || file::may_access(place.folder.0, place.name, libc::W_OK),
        _ => return Ok(false),
    };
    if !will_change || writer.leaves_out(&place) {
        return Ok(true);
    }
    let reads = flags & libc::O_ACCMODE != libc::O_WRONLY;
    let flags = if reads { flag::READS } else { 0 } | if only_appends(flags) { flag::APPENDS } else { 0 };
    if let Some(first) = record_name(writer, &place, flags)?.filter(|_| overwrites) {
        copy::save(writer, &Source { descriptor: fd, reads, ..Source::at(&place) }, &first)?;
    }
    settled(key_of(&place)).set(key_of(&place));
    Ok(true)
}

/// A file with several names is copied at once, since a change by another name would not find this record.
#[inline(never)]
fn record_name(writer: &mut Writer, place: &Place, flags: u64) -> Result<Option<Known>> {
    let first = writer.record_name(place, flags)?;
    if let Some(first) = first.filter(|_| place.now.links > 1) {
        copy::save(writer, &Source { reads: flags & flag::READS != 0, ..Source::at(place) }, &first)?;
    }
    Ok(first)
}

fn name_and_copy(writer: &mut Writer, place: &Place) -> Result<()> {
    record_name(writer, place, 0)?.map_or(Ok(()), |first| copy::save(writer, &Source::at(place), &first))
}

/// A link in the journal may be all that is left of the file.
fn change_nameless(writer: &mut Writer, fd: i32) -> Result<()> {
    let facts = tree::facts(fd, c"", true)?;
    let first = Known { contents: writer.contents_of(&facts), length: 1, ..Known::default() };
    if !writer.has(Entry::Link, first.contents) {
        return Ok(());
    }
    copy::save(writer, &Source { place: None, facts, descriptor: Some(fd), reads: false }, &first)
}

/// Also for a name that is free, and about to be taken.
#[inline(never)]
fn remove(writer: &mut Writer, place: &Place) -> Result<()> {
    if place.is_folder() {
        return writer.record_step(place, Kind::FolderRemoved, &[]);
    }
    record_name(writer, place, 0)?.map_or(Ok(()), |first| copy::save_removed(writer, place, &first))
}

/// The file at `place` gets another name. Its bytes need no copy until they change there.
#[inline(never)]
fn move_name(writer: &mut Writer, place: &Place) -> Result<()> {
    match record_name(writer, place, 0)? {
        Some(first) if !writer.mark_moved(place, &first)? => copy::save(writer, &Source::at(place), &first),
        _ => Ok(()),
    }
}

fn rename(writer: &mut Writer, from: &Place, to: &Place, flags: u32) -> Result<()> {
    let exchanges = flags & libc::RENAME_EXCHANGE != 0;
    let fits = match to.is_free() {
        true => !exchanges,
        false => exchanges || flags & libc::RENAME_NOREPLACE == 0 && from.is_folder() == to.is_folder(),
    };
    if !fits || from.is_free() || from.now.is_same_file(&to.now) || from.folder_facts.device != to.folder_facts.device {
        return Ok(());
    }
    if exchanges {
        [from, to].into_iter().filter(|it| !it.is_folder()).try_for_each(|place| move_name(writer, place))?;
        let (folder, other) = if from.is_folder() { (from, to) } else { (to, from) };
        return if folder.is_folder() { writer.record_step(folder, Kind::FolderExchanged, other.path) } else { Ok(()) };
    }
    if !from.is_folder() || !to.is_free() {
        remove(writer, to)?;
    }
    if from.is_folder() { writer.record_step(from, Kind::FolderMoved, to.path) } else { move_name(writer, from) }
}
