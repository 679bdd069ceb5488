//! The table from descriptors to open files. Duplicates share one description, as they do in the kernel.
//!
//! Every atomic here is Relaxed unless it says otherwise: the kernel's own ordering of calls on a descriptor orders
//! them, and a program that races on one gets a stale value and never a torn one.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32};

use crate::live::{LazyTable, Number};

const PAGE_ENTRIES: usize = 128;
/// Descriptors past these pages are looked up in `/proc` at each call.
const PAGES: usize = 256;

#[repr(C, align(32))]
pub struct Entry {
    /// For this descriptor: the index plus 1 of the entry that holds its description, or 0.
    holder: AtomicU32,
    /// The fields from here on are a description, which may be another descriptor's.
    references: AtomicU32,
    pub key: Number,
    pub position: Number,
    state: AtomicU8,
}

pub type PageSet = [u64; PAGES / 64];

// Among the initialized data it needs no mapping of its own.
#[unsafe(link_section = ".data")]
static DIRECTORY: [LazyTable<Entry, PAGE_ENTRIES>; PAGES] = [const { LazyTable::new() }; PAGES];

impl Entry {
    #[inline(always)]
    pub fn state(&self) -> u8 {
        self.state.load(Relaxed)
    }

    pub fn set_state(&self, state: u8) {
        self.state.store(state, Relaxed);
    }

    pub fn add_state(&self, bits: u8) {
        self.state.fetch_or(bits, Relaxed);
    }
}

#[inline(always)]
fn entry(index: usize) -> Option<&'static Entry> {
    DIRECTORY.get(index / PAGE_ENTRIES)?.existing().get(index % PAGE_ENTRIES)
}

fn entry_or_new(index: usize) -> Option<&'static Entry> {
    // SAFETY: an entry is all atomics.
    unsafe { DIRECTORY.get(index / PAGE_ENTRIES)?.get() }.get(index % PAGE_ENTRIES)
}

#[inline(always)]
pub fn description(fd: i32) -> Option<&'static Entry> {
    let own = entry(fd as usize)?;
    // Acquire: pairs with `point`, so that a description is not read before it is filled.
    let holder = own.holder.load(Acquire) as usize;
    if holder == fd as usize + 1 { Some(own) } else { entry(holder.checked_sub(1)?) }
}

fn point(descriptor: &Entry, holder: u32) {
    // Release: pairs with `description`.
    let before = descriptor.holder.swap(holder, Release) as usize;
    if let Some(released) = before.checked_sub(1).and_then(entry) {
        released.references.fetch_sub(1, Relaxed);
    }
}

/// Gives `fd` a description of its own.
pub fn insert(fd: i32, key: u64, state: u8) -> Option<&'static Entry> {
    let descriptor = entry_or_new(fd as usize)?;
    forget(fd);
    let (index, free) = (fd as usize..)
        .map_while(|index| Some((index, entry_or_new(index)?)))
        .find(|(_, entry)| entry.references.compare_exchange(0, 1, Relaxed, Relaxed).is_ok())?;
    free.key.set(key);
    free.position.set(0);
    free.set_state(state);
    point(descriptor, index as u32 + 1);
    Some(free)
}

pub fn duplicate(old: i32, new: i32) {
    let holder = entry(old as usize).map_or(0, |descriptor| descriptor.holder.load(Relaxed));
    match (description(old), entry_or_new(new as usize)) {
        (Some(shared), Some(descriptor)) => {
            shared.references.fetch_add(1, Relaxed);
            point(descriptor, holder);
        }
        _ => forget(new),
    }
}

pub fn forget(fd: i32) {
    if let Some(descriptor) = entry(fd as usize).filter(|descriptor| descriptor.holder.load(Relaxed) != 0) {
        point(descriptor, 0);
    }
}

/// Visits the descriptors that have a description.
#[inline(never)]
pub fn for_each(visit: &dyn Fn(i32, &Entry)) {
    for first in (0..PAGES).map(|page| page * PAGE_ENTRIES).filter(|&first| entry(first).is_some()) {
        for fd in (first..first + PAGE_ENTRIES).map(|index| index as i32) {
            description(fd).inspect(|description| visit(fd, description));
        }
    }
}

pub fn pages() -> PageSet {
    let mut set = PageSet::default();
    (0..PAGES).for_each(|page| set[page / 64] |= u64::from(entry(page * PAGE_ENTRIES).is_some()) << (page % 64));
    set
}

/// A page that was mapped while an image was being written is not in that image, though its address may be.
pub fn keep_only(set: &PageSet) {
    for page in (0..PAGES).filter(|page| set[page / 64] >> (page % 64) & 1 == 0) {
        DIRECTORY[page].forget();
    }
}
