//! What the tracer knows of an open file: its key, and where its next request starts.

use core::ops::RangeInclusive;

use ckptrace_shared::event::{Direction, NO_FILE, NO_OFFSET, Op};

use crate::descriptors::{self, Entry};
use crate::live::LIVE;
use crate::recent::{self, Opening};
use crate::thread::Thread;
use crate::{names, ring, sys};

/// The present stream lacks its name, or its position is in doubt.
const STALE: u8 = 1;
/// Another process may move its position.
const SHARED: u8 = 1 << 1;
const APPENDS: u8 = 1 << 2;
/// A pipe, a terminal or the like.
pub const HAS_NO_POSITION: u8 = 1 << 3;
/// A socket, or a path that is filtered out.
const IGNORED: u8 = 1 << 4;
/// Its name cannot be had, so its events are lost.
const UNNAMED: u8 = 1 << 5;
/// Part of a checkpoint.
pub const VITAL: u8 = 1 << 6;

#[derive(Clone, Copy)]
pub struct File {
    pub key: u64,
    state: u8,
    description: Option<&'static Entry>,
}

impl File {
    pub const NONE: Self = Self::new(NO_FILE, HAS_NO_POSITION);
    pub const UNRECORDED: Self = Self::new(NO_FILE, IGNORED);
    pub const UNNAMED: Self = Self::new(NO_FILE, UNNAMED);

    /// A file that is in no table.
    pub const fn new(key: u64, state: u8) -> Self {
        Self { key, state, description: None }
    }

    /// Call this before the program's call: another thread may close `fd` as soon as that returns.
    #[inline(always)]
    pub fn of(thread: &Thread, fd: i32) -> Self {
        let description = match descriptors::description(fd) {
            Some(description) if description.state() & STALE == 0 && !thread.borrowed.get() => description,
            _ => match discover(thread, fd) {
                Ok(description) => description,
                Err(file) => return Self::new(file.key, file.state),
            },
        };
        Self { key: description.key.get(), state: description.state(), description: Some(description) }
    }

    /// [`File::of`], for hooks where size matters more than speed.
    #[inline(never)]
    pub fn find(thread: &Thread, fd: i32) -> Self {
        Self::of(thread, fd)
    }

    /// The file that `fd` is about to stop naming, if the program has used it.
    pub fn closing(thread: &Thread, fd: i32) -> Option<Self> {
        descriptors::description(fd).filter(|_| !thread.borrowed.get())?;
        let file = Self::find(thread, fd);
        descriptors::forget(fd);
        Some(file)
    }

    /// The file that was just opened as `fd`.
    pub fn opened(thread: &Thread, fd: i32, flags: i32, opening: Option<&Opening>) -> Self {
        let by_path = opening.and_then(|opening| thread.recent_opens.name(thread, fd, opening));
        let mut file = by_path.or_else(|| names::of_descriptor(thread, fd)).unwrap_or(Self::UNRECORDED);
        file.state |= if flags & libc::O_APPEND != 0 { APPENDS } else { 0 };
        if !thread.borrowed.get() {
            descriptors::insert(fd, file.key, file.state).inspect(|new| doubt_if_restarted(thread, new));
        }
        file
    }

    #[inline(always)]
    pub fn is_ignored(&self) -> bool {
        self.state & IGNORED != 0
    }

    pub fn is_named(&self) -> bool {
        self.state & UNNAMED == 0
    }

    #[inline(always)]
    pub fn is_vital(&self) -> bool {
        self.state & VITAL != 0
    }

    /// Counts the loss of an event that cannot be recorded.
    #[inline(always)]
    pub fn admits_event(&self) -> bool {
        if self.state & (IGNORED | UNNAMED) == UNNAMED {
            ring::count_lost(1);
        }
        self.state & (IGNORED | UNNAMED) == 0
    }

    /// Where a request started that has just moved the position by `result`.
    #[inline(always)]
    pub fn advance(&self, fd: i32, result: i64) -> u64 {
        let moved = result.max(0) as u64;
        match self.description {
            Some(description) if self.state & (SHARED | APPENDS | HAS_NO_POSITION) == 0 => {
                description.position.add(moved)
            }
            _ if self.state & (HAS_NO_POSITION | IGNORED) != 0 => NO_OFFSET,
            _ => position_before(fd, moved),
        }
    }

    /// Where a write went that asked for `offset`. Linux appends it all the same if the file is open for that.
    #[inline(always)]
    pub fn place_of_write(&self, fd: i32, offset: u64, result: i64) -> u64 {
        if self.state & (APPENDS | SHARED) != 0 && self.appends(fd) { end_before(fd, result) } else { offset }
    }

    /// Another process that shares the description can change that at any time.
    fn appends(&self, fd: i32) -> bool {
        if self.state & SHARED == 0 { self.state & APPENDS != 0 } else { sys::status_flags(fd) & libc::O_APPEND != 0 }
    }

    /// Where a request will go that is made later, out of sight.
    pub fn place_of_later(&self, op: Op, offset: u64) -> u64 {
        let unknown = HAS_NO_POSITION | if op.direction() == Some(Direction::Write) { APPENDS } else { 0 };
        if self.state & unknown == 0 { offset } else { NO_OFFSET }
    }

    /// The same file, for one request that appends.
    pub fn appending(self) -> Self {
        self.doubt();
        Self { state: self.state & !SHARED | APPENDS, ..self }
    }

    pub fn set_position(&self, position: u64) {
        self.description.inspect(|description| description.position.set(position));
    }

    /// Has the next call on it ask the kernel again.
    fn doubt(&self) {
        self.description.inspect(|description| description.add_state(STALE));
    }
}

#[inline(never)]
fn position_before(fd: i32, moved: u64) -> u64 {
    sys::seek(fd, libc::SEEK_CUR).ok().and_then(|position| position.checked_sub(moved)).unwrap_or(NO_OFFSET)
}

#[cold]
fn end_before(fd: i32, result: i64) -> u64 {
    let size = sys::status(fd, libc::STATX_SIZE).ok().map(|status| status.stx_size);
    size.and_then(|size| size.checked_sub(result.max(0) as u64)).unwrap_or(NO_OFFSET)
}

/// Asks the kernel about `fd`. The error is a file that has no place in the table.
#[cold]
#[inline(never)]
fn discover(thread: &Thread, fd: i32) -> Result<&'static Entry, File> {
    let mut file = names::of_descriptor(thread, fd).ok_or(File::NONE)?;
    if file.state & (HAS_NO_POSITION | IGNORED) == 0 && sys::status_flags(fd) & libc::O_APPEND != 0 {
        file.state |= APPENDS;
    }
    if thread.borrowed.get() {
        return Err(file);
    }
    let description = match descriptors::description(fd) {
        Some(known) => {
            known.key.set(file.key);
            if file.state & (HAS_NO_POSITION | IGNORED) == 0 {
                known.position.set(sys::seek(fd, libc::SEEK_CUR).unwrap_or(0));
            }
            known.set_state(file.state | known.state() & SHARED);
            known
        }
        // We did not see it opened, so anyone may have it too.
        None => descriptors::insert(fd, file.key, file.state | SHARED).ok_or(file)?,
    };
    doubt_if_restarted(thread, description);
    Ok(description)
}

/// A checkpoint may have come between naming a file and noting that it is named.
fn doubt_if_restarted(thread: &Thread, description: &Entry) {
    if thread.era.get() != LIVE.era.get() {
        description.add_state(STALE);
    }
}

/// Has each file's name and position asked for again when it is next used.
pub fn doubt_all() {
    recent::paths_changed();
    descriptors::for_each(&|_, description| description.add_state(STALE));
}

/// The flags of `fd` may have changed.
pub fn recheck_appending(fd: i32) {
    let known = descriptors::description(fd).filter(|known| known.state() & (HAS_NO_POSITION | IGNORED) == 0);
    known.inspect(|known| known.add_state(STALE));
}

/// Forgets descriptors that are already closed, and visits those whose files this stream has named.
pub fn forget_closed(range: &RangeInclusive<u32>, visit: &dyn Fn(i32, &File)) {
    descriptors::for_each(&|fd, description| {
        if range.contains(&(fd as u32)) {
            let file = File::new(description.key.get(), description.state());
            descriptors::forget(fd);
            if file.state & STALE == 0 {
                visit(fd, &file);
            }
        }
    });
}

/// Another process is about to get every descriptor.
pub fn share_all() {
    descriptors::for_each(&|_, description| description.add_state(SHARED));
}
