//! The table from descriptors to open files. Duplicates share one description, as they do in the kernel.
//!
//! Every atomic here is Relaxed unless it says otherwise: the kernel's own ordering of calls on a descriptor orders
//! them, and a program that races on one gets a stale value and never a torn one.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};

use crate::os::cells::{Count, Number};

const PAGE_ENTRIES: usize = 32;
/// Descriptors past these pages are looked up in `/proc` at each call.
const PAGES: usize = 1024;
/// Enough for most processes, which then never touch the rest.
const FIRST_PAGES: usize = 4;

#[repr(C, align(32))]
pub struct Entry {
    /// For this descriptor: the index plus 1 of the entry that holds its description, or 0.
    holder: AtomicU32,
    /// The fields from here on are a description, which may be another descriptor's.
    references: AtomicU32,
    pub key: Number,
    pub position: Number,
    /// The recorder's doubt when the key and the position were last known; 0 to have them asked for again.
    pub doubt: Count,
    state: AtomicU8,
    /// What its close must look into.
    duties: AtomicU8,
}

type Page = [Entry; PAGE_ENTRIES];

/// The part of a table that every process uses.
pub struct Directory {
    /// For each page of descriptors, its place plus 1, or 0. Places are handed out in turn.
    places: [AtomicU16; PAGES],
    pages_used: Count,
    first_pages: [Page; FIRST_PAGES],
}

#[derive(Clone, Copy)]
pub struct Table {
    directory: &'static Directory,
    further_pages: &'static [Page; PAGES],
}

// SAFETY: all fields are atomics, and zeros are an empty table.
static DIRECTORY: Directory = unsafe { core::mem::zeroed() };
#[unsafe(link_section = ".sbss.tables")]
// SAFETY: as above.
static FURTHER_PAGES: [Page; PAGES] = unsafe { core::mem::zeroed() };

pub const TABLE: Table = Table { directory: &DIRECTORY, further_pages: &FURTHER_PAGES };

impl Entry {
    #[inline(always)]
    pub fn state(&self) -> u8 {
        self.state.load(Relaxed)
    }

    pub fn set_state(&self, state: u8) {
        self.state.store(state, Relaxed);
    }

    pub fn set_duties(&self, duties: u8) {
        self.duties.store(duties, Relaxed);
    }

    pub fn duties(&self) -> u8 {
        self.duties.load(Relaxed)
    }

    pub fn add_state(&self, bits: u8) {
        self.state.fetch_or(bits, Relaxed);
    }
}

impl Table {
    #[inline(always)]
    fn entry(self, index: usize) -> Option<&'static Entry> {
        let place = usize::from(self.directory.places.get(index / PAGE_ENTRIES)?.load(Relaxed)).wrapping_sub(1);
        let page = match self.directory.first_pages.get(place) {
            Some(page) => page,
            None => self.further_pages.get(place.wrapping_sub(FIRST_PAGES))?,
        };
        Some(&page[index % PAGE_ENTRIES])
    }

    #[inline(never)]
    fn entry_or_new(self, index: usize) -> Option<&'static Entry> {
        let place = self.directory.places.get(index / PAGE_ENTRIES)?;
        if place.load(Relaxed) == 0 {
            // The thread that loses this race wastes a page.
            _ = place.compare_exchange(0, self.directory.pages_used.increment() as u16, Relaxed, Relaxed);
        }
        self.entry(index)
    }

    #[inline(always)]
    pub fn description(self, fd: i32) -> Option<&'static Entry> {
        let own = self.entry(fd as usize)?;
        // Acquire: pairs with `point`, so that a description is not read before it is filled.
        let holder = own.holder.load(Acquire);
        if holder as usize == fd as usize + 1 { Some(own) } else { self.held_by(holder) }
    }

    #[inline(never)]
    fn held_by(self, holder: u32) -> Option<&'static Entry> {
        self.entry((holder as usize).checked_sub(1)?)
    }

    #[inline(always)]
    fn point(self, descriptor: &Entry, holder: u32) {
        // Release: pairs with `description`.
        if let Some(released) = self.entry((descriptor.holder.swap(holder, Release) as usize).wrapping_sub(1)) {
            released.references.fetch_sub(1, Relaxed);
        }
    }

    /// Gives `fd` a description of its own, at position 0.
    #[inline(never)]
    pub fn insert(self, fd: i32, key: u64, state: u8, doubt: u32) -> Option<&'static Entry> {
        let descriptor = self.entry(fd as usize).or_else(|| self.entry_or_new(fd as usize))?;
        if descriptor.holder.load(Relaxed) != 0 {
            self.forget(fd);
        }
        let (mut index, mut free) = (fd as usize, descriptor);
        while free.references.compare_exchange(0, 1, Relaxed, Relaxed).is_err() {
            index += 1;
            free = self.entry_or_new(index)?;
        }
        free.key.set(key);
        free.position.set(0);
        free.doubt.set(doubt);
        free.set_state(state);
        free.set_duties(0);
        self.point(descriptor, index as u32 + 1);
        Some(free)
    }

    pub fn duplicate(self, old: i32, new: i32) {
        let holder = self.held_by((old as u32).wrapping_add(1)).map_or(0, |descriptor| descriptor.holder.load(Relaxed));
        match self.held_by(holder).and_then(|shared| Some((shared, self.entry_or_new(new as usize)?))) {
            Some((shared, descriptor)) => {
                shared.references.fetch_add(1, Relaxed);
                self.point(descriptor, holder);
            }
            None => self.forget(new),
        }
    }

    #[inline(never)]
    pub fn forget(self, fd: i32) {
        if let Some(descriptor) = self.entry(fd as usize).filter(|descriptor| descriptor.holder.load(Relaxed) != 0) {
            self.point(descriptor, 0);
        }
    }

    /// Visits the descriptors that have a description.
    #[inline(never)]
    pub fn for_each(self, visit: &dyn Fn(i32, &Entry)) {
        for page in (0..PAGES).filter(|&page| self.directory.places[page].load(Relaxed) != 0) {
            for fd in (page * PAGE_ENTRIES..(page + 1) * PAGE_ENTRIES).map(|index| index as i32) {
                self.description(fd).inspect(|description| visit(fd, description));
            }
        }
    }
}

#[cfg(test)]
mod tests;
