//! What the tracer knows of an open file: its key, and where its next request starts.

use core::ops::RangeInclusive;

use ckptrace_shared::event::{Direction, NO_FILE, NO_OFFSET, Op};

use super::descriptors::{Entry, TABLE};
use super::names::{self, Name, state::*};
use super::recent::{self, Opening};
use crate::os::file;
use crate::recorder::call::Subject;
use crate::recorder::{self, LIVE, Thread};

#[derive(Clone, Copy)]
pub struct File {
    pub key: u64,
    state: u8,
    description: Option<&'static Entry>,
}

impl From<Name> for File {
    #[inline(always)]
    fn from(Name { key, state }: Name) -> Self {
        Self { key, state, description: None }
    }
}

impl Subject for File {
    #[inline(always)]
    fn key(&self) -> u64 {
        self.key
    }

    #[inline(always)]
    fn is_vital(&self) -> bool {
        self.state & VITAL != 0
    }

    #[inline(always)]
    fn admits_event(&self) -> bool {
        if self.state & (IGNORED | UNNAMED) == UNNAMED {
            recorder::count_lost(1);
        }
        self.state & (IGNORED | UNNAMED) == 0
    }
}

impl File {
    pub const NONE: Self = Self { key: NO_FILE, state: Name::NONE.state, description: None };

    /// Call this before the program's call: another thread may close `fd` as soon as that returns.
    #[inline(always)]
    pub fn of(thread: &Thread, fd: i32) -> Self {
        let description = match TABLE.description(fd) {
            Some(known) if known.doubt.get() == LIVE.doubt.get() && !thread.in_vfork_child.get() => known,
            _ => match discover(thread, fd) {
                Ok(description) => description,
                Err(name) => return name.into(),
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
        TABLE.description(fd).filter(|_| !thread.in_vfork_child.get())?;
        let file = Self::find(thread, fd);
        TABLE.forget(fd);
        Some(file)
    }

    /// The file that was just opened as `fd`.
    #[inline(always)]
    pub fn opened(thread: &Thread, fd: i32, flags: i32, opening: Option<&Opening>) -> Self {
        // Read first: a restart may come between naming a file and noting that it is named.
        let doubt = LIVE.doubt.get();
        let mut name = match opening {
            Some(opening) => recent::name(thread, fd, opening),
            None => names::of_descriptor(thread, fd).unwrap_or(Name::UNRECORDED),
        };
        name.state |= if flags & libc::O_APPEND != 0 { APPENDS } else { 0 };
        let description = (!thread.in_vfork_child.get()).then(|| TABLE.insert(fd, name.key, name.state, doubt));
        Self { description: description.flatten(), ..name.into() }
    }

    /// [`File::opened`], for a file without a path or flags.
    #[inline(never)]
    pub fn opened_bare(thread: &Thread, fd: i32) -> Self {
        Self::opened(thread, fd, 0, None)
    }

    #[inline(always)]
    pub fn is_ignored(&self) -> bool {
        self.state & IGNORED != 0
    }

    /// A pipe or a terminal keeps none, so a write to it that never returns, as at SIGPIPE, is no lost event.
    #[inline(always)]
    pub fn keeps_data(&self) -> bool {
        self.state & (HAS_NO_POSITION | IGNORED) == 0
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
        if self.state & (APPENDS | SHARED) == 0 { offset } else { place_if_appended(self.state, fd, offset, result) }
    }

    /// Where a request will go that is made later, out of sight.
    pub fn place_of_later(&self, op: Op, offset: u64) -> u64 {
        let unknown = HAS_NO_POSITION | if op.direction() == Some(Direction::Write) { APPENDS } else { 0 };
        if self.state & unknown == 0 { offset } else { NO_OFFSET }
    }

    /// The same file, for one request that appends.
    pub fn appending(self) -> Self {
        self.description.inspect(|description| description.doubt.set(0));
        Self { state: self.state & !SHARED | APPENDS, ..self }
    }

    /// The key of the path that it has now as `fd`, if that is another.
    pub fn new_name(&self, thread: &Thread, fd: i32) -> Option<u64> {
        names::if_renamed(thread, fd, Name { key: self.key, state: self.state })
    }

    /// What its close must look into.
    pub fn duties(&self) -> u8 {
        self.description.map_or(0, Entry::duties)
    }

    pub fn set_duties(&self, duties: u8) {
        self.description.inspect(|description| description.set_duties(duties));
    }

    pub fn set_position(&self, position: u64) {
        self.description.inspect(|description| description.position.set(position));
    }

    /// Something that no hook sees may move its position from now on.
    pub fn share(&self) {
        self.description.inspect(|description| description.add_state(SHARED));
    }
}

#[inline(never)]
fn position_before(fd: i32, moved: u64) -> u64 {
    file::seek(fd, libc::SEEK_CUR).ok().and_then(|position| position.checked_sub(moved)).unwrap_or(NO_OFFSET)
}

#[cold]
#[inline(never)]
fn place_if_appended(state: u8, fd: i32, offset: u64, result: i64) -> u64 {
    // Another process that shares the description can change its flags at any time.
    if state & SHARED != 0 && file::status_flags(fd) & libc::O_APPEND == 0 {
        return offset;
    }
    // Only a server would know where a remote file ends.
    let size =
        (state & LOCAL != 0).then(|| file::status(fd, libc::STATX_SIZE).ok()).flatten().map(|status| status.size);
    size.and_then(|size| size.checked_sub(result.max(0) as u64)).unwrap_or(NO_OFFSET)
}

/// Asks the kernel about `fd`. The error is a file that has no place in the table.
#[cold]
#[inline(never)]
fn discover(thread: &Thread, fd: i32) -> Result<&'static Entry, Name> {
    // Read first: as in `File::opened`.
    let doubt = LIVE.doubt.get();
    let mut name = names::of_descriptor(thread, fd).ok_or(Name::NONE)?;
    let has_position = name.state & (HAS_NO_POSITION | IGNORED) == 0;
    if has_position && file::status_flags(fd) & libc::O_APPEND != 0 {
        name.state |= APPENDS;
    }
    if thread.in_vfork_child.get() {
        return Err(name);
    }
    // If we did not see it opened, anyone may have it too.
    let Some(known) = TABLE.description(fd) else {
        return TABLE.insert(fd, name.key, name.state | SHARED, doubt).ok_or(name);
    };
    known.key.set(name.key);
    if has_position {
        known.position.set(file::seek(fd, libc::SEEK_CUR).unwrap_or(0));
    }
    known.set_state(name.state | known.state() & SHARED);
    known.doubt.set(doubt);
    Ok(known)
}

/// The flags of `fd` may have changed.
pub fn recheck_appending(fd: i32) {
    let known = TABLE.description(fd).filter(|known| known.state() & (HAS_NO_POSITION | IGNORED) == 0);
    known.inspect(|known| known.doubt.set(0));
}

/// `new` has become a duplicate of `old`.
pub fn duplicate(old: i32, new: i32) {
    TABLE.duplicate(old, new);
}

/// `fd` was closed or replaced. In a child of `vfork` that says nothing of the table, which is its parent's.
pub fn forget(thread: &Thread, fd: i32) {
    if !thread.in_vfork_child.get() {
        TABLE.forget(fd);
    }
}

/// Forgets descriptors that are already closed, and visits those whose files this stream has named.
pub fn forget_closed(range: &RangeInclusive<u32>, visit: &dyn Fn(i32, &File)) {
    TABLE.for_each(&|fd, description| {
        if range.contains(&(fd as u32)) {
            let file = Name { key: description.key.get(), state: description.state() }.into();
            let is_named = description.doubt.get() == LIVE.doubt.get();
            TABLE.forget(fd);
            if is_named {
                visit(fd, &file);
            }
        }
    });
}

/// Another process is about to get every descriptor.
#[inline(never)]
pub fn share_all() {
    TABLE.for_each(&|_, description| description.add_state(SHARED));
}
