//! The entries of folders that were found to be regular files, and no part of a checkpoint.
//!
//! An entry cannot become a link to its own file unless that file is renamed or linked, which changes its stamp. So what
//! is kept here never expires, and holds in a child as well.
//!
//! Threads may race: a check covers the entry too, so one that ends up beside another's tag matches nothing.

use ckptrace_shared::block::hash;

use super::TIMES;
use super::stamp::{self, Moment};
use crate::os::arch;
use crate::os::cells::{Count, Number};
use crate::os::file::{self, Stamp, Status};

const WAYS: usize = 16;
/// The table has 84 KiB.
const SETS: usize = 896;
const TAGS_IN_A_WORD: usize = 4;
/// A process with fewer lookups leaves the table untouched, and so out of its images.
const LOOKUPS_WITHOUT: u32 = 1024;

/// The tags lie apart, so that the little which is needed before the kernel is asked stays in the CPU's cache.
#[repr(C, align(64))]
struct Table {
    /// Each tag has 16 bits, and stands for an entry; 0 for none.
    tags: [[Number; WAYS / TAGS_IN_A_WORD]; SETS],
    checks: [[Count; WAYS]; SETS],
}

#[unsafe(link_section = ".sbss.tables")]
// SAFETY: all fields are atomics, and zeros are an empty table.
static TABLE: Table = unsafe { core::mem::zeroed() };
static LOOKUPS: Count = Count::new();

/// The place of an entry in the table.
pub struct Plain {
    tags: &'static [Number; WAYS / TAGS_IN_A_WORD],
    checks: &'static [Count; WAYS],
    hash: u64,
}

impl Plain {
    /// Counts a lookup that the table might have spared.
    pub fn is_worthwhile() -> bool {
        LOOKUPS.get() >= LOOKUPS_WITHOUT || LOOKUPS.increment() >= LOOKUPS_WITHOUT
    }

    /// `folder` is the identity of the folder.
    #[inline(always)]
    pub fn at(folder: u64, entry: &[u8]) -> Self {
        let hash = hash(entry, folder);
        let set = (hash as u32 as usize * SETS) >> 32;
        arch::prefetch(&TABLE.checks[set]);
        Self { tags: &TABLE.tags[set], checks: &TABLE.checks[set], hash }
    }

    fn tag(&self) -> u16 {
        ((self.hash >> 48) as u16).max(1)
    }

    fn check(&self, stamp: Stamp) -> u32 {
        (stamp::digest(stamp, self.hash) >> 32) as u32
    }

    /// The first way with this tag. It has no branch, since none could be predicted.
    #[inline(always)]
    fn way_with(&self, tag: u16) -> Option<usize> {
        const ONES: u64 = 0x0001_0001_0001_0001;
        let way = self.tags.iter().enumerate().fold(WAYS, |first, (index, word)| {
            let differences = word.get() ^ (u64::from(tag) * ONES);
            let zeros = differences.wrapping_sub(ONES) & !differences & ONES << 15;
            let way = index * TAGS_IN_A_WORD + zeros.trailing_zeros() as usize / 16;
            first.min(core::hint::select_unpredictable(zeros != 0, way, WAYS))
        });
        (way < WAYS).then_some(way)
    }

    fn set_tag(&self, way: usize, tag: u16) {
        let (word, shift) = (&self.tags[way % WAYS / TAGS_IN_A_WORD], way % TAGS_IN_A_WORD * 16);
        word.set(word.get() & !(0xffff << shift) | u64::from(tag) << shift);
    }

    /// The status of `fd`, if its file is known to be the entry itself.
    #[inline(always)]
    pub fn recall(&self, fd: i32) -> Option<Status> {
        let way = self.way_with(self.tag())?;
        let status = file::status_inline(fd, c"", TIMES)
            .ok()
            .filter(|status| self.check(status.stamp()) == self.checks[way].get());
        if status.is_none() {
            self.set_tag(way, 0);
        }
        status
    }

    /// `status` is that of the entry itself.
    pub fn keep(&self, status: &Status, before: Moment) {
        let Some(stamp) = stamp::if_settled(status, before).filter(|_| status.kind == libc::S_IFREG) else { return };
        let way = self.way_with(0).unwrap_or((self.hash >> 32) as usize % WAYS);
        self.checks[way].set(self.check(stamp));
        self.set_tag(way, self.tag());
    }
}
