//! The names that the threads of a process have given to paths in the last 60 ms or so.

use super::Sighting;
use super::stamp;
use crate::files::names::{self, Name};
use crate::os::cells::Number;
use crate::os::clock;
use crate::os::file::{self, Stamp, Status};
use crate::recorder::LIVE;

/// The place of a path among those names.
///
/// Each is two words: a key, and that key mixed with a check of the path, a check of the inode, and the state. So two
/// threads that write one place at once leave a name that matches nothing.
pub struct Known {
    set: &'static [[Number; 2]; Self::WAYS],
    path_check: u64,
    time: u64,
}

impl Known {
    const WAYS: usize = 8;
    const PATH: u64 = 0xff_ffff << 40;
    const INODE: u64 = 0xffff_ffff << 8;
    /// Beside the state: the inode is checked by its stamp, which is cheaper to ask for than its birth.
    const BY_STAMP: u8 = names::state::UNUSED;
    /// The ticks in which a name is kept, as a power of two.
    const PERIOD: u32 = clock::MOMENT.ilog2() + 6;

    #[inline(always)]
    pub fn at(sighting: Sighting) -> Self {
        let sets = LIVE.spare.as_chunks::<2>().0.as_chunks::<{ Self::WAYS }>().0;
        let set = &sets[((sighting.hash as u32 as usize) * sets.len()) >> 32];
        let path_check = sighting.hash.wrapping_add((sighting.time >> Self::PERIOD) << 40) & Self::PATH;
        Self { set, path_check, time: sighting.time }
    }

    fn inode_check(digest: u64) -> u64 {
        (digest >> 24) & Self::INODE
    }

    /// The place that has this path, with its key and its checks.
    #[inline(always)]
    fn find(&self) -> Option<(&'static [Number; 2], u64, u64)> {
        let read = |place: &'static [Number; 2]| {
            let key = place[0].get();
            (place, key, place[1].get() ^ key)
        };
        self.set.iter().map(read).find(|(_, _, checks)| checks & Self::PATH == self.path_check)
    }

    #[inline(always)]
    pub fn recall(&self, fd: i32) -> Option<Name> {
        let (_, key, checks) = self.find()?;
        let state = checks as u8;
        let digest = if state & Self::BY_STAMP != 0 {
            stamp::digest(file::stamp(fd)?, 0)
        } else {
            stamp::mix(names::identity_again(fd, state)?)
        };
        (Self::inode_check(digest) == checks & Self::INODE).then_some(Name { key, state: state & !Self::BY_STAMP })
    }

    pub fn keep(&self, name: Name, status: &Status, settled: Option<Stamp>) {
        let (digest, state) = match settled {
            Some(stamp) => (stamp::digest(stamp, 0), name.state | Self::BY_STAMP),
            None => (stamp::mix(names::identity(status)), name.state),
        };
        let outdated = || self.set.iter().find(|place| place[0].get() == name.key || place[1].get() == 0);
        let any = &self.set[self.time as usize % Self::WAYS];
        let place = self.find().map(|(place, ..)| place).or_else(outdated).unwrap_or(any);
        place[0].set(name.key);
        place[1].set(name.key ^ (self.path_check | Self::inode_check(digest) | u64::from(state)));
    }
}
