//! The objects that DMTCP itself keeps in a process, as its image holds them.
//!
//! Its allocator hands out chunks of 64 bytes or a multiple. One in use holds its object's size, the object, and its
//! own address. So the live objects can be reached from DMTCP's static data without knowing what lies between.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustc_hash::{FxHashMap, FxHashSet};

use super::format::{PAGE, word};

const CHUNK: u64 = 64;
const SIZE_BYTES: u64 = 8;
/// 128 MiB, which is the objects of over 100,000 open files.
const MOST_PAGES: usize = 1 << 15;
/// Of 24 bytes each. A process with more has over 8 GiB of single pages.
const MOST_RUNS: usize = 1 << 20;

/// Memory that a plain image holds at `offset`.
struct Run {
    start: u64,
    length: u64,
    offset: u64,
}

#[derive(Default)]
pub struct Pool<'a> {
    /// The plain image that `runs` are in.
    file: Option<&'a File>,
    runs: Vec<Run>,
    /// `None` where a page was looked at, and holds no chunk.
    pages: FxHashMap<u64, Option<Box<[u8]>>>,
    /// Something was left out, or could not be read.
    pub is_partial: bool,
}

impl<'a> Pool<'a> {
    /// Reads the pages that it needs from `file`, once it has been told of every run.
    pub fn in_file(file: &'a File) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    pub fn add_run(&mut self, start: u64, length: u64, offset: u64) {
        match self.runs.len() {
            MOST_RUNS => self.is_partial = true,
            _ => self.runs.push(Run { start, length, offset }),
        }
    }

    /// For an image that is read only once.
    pub fn offer(&mut self, address: u64, page: &[u8]) {
        if holds_chunks(address, page) {
            self.keep(address, Some(page.into()));
        }
    }

    fn keep(&mut self, address: u64, page: Option<Box<[u8]>>) {
        match self.pages.len() {
            MOST_PAGES => self.is_partial = true,
            _ => _ = self.pages.insert(address, page),
        }
    }

    fn fetch(&mut self, address: u64) {
        let run = self.runs[..self.runs.partition_point(|run| run.start <= address)].last();
        let run = run.filter(|run| address - run.start < run.length && !self.is_partial);
        if let Some((file, run)) = self.file.zip(run).filter(|_| !self.pages.contains_key(&address)) {
            let mut page = vec![0; PAGE];
            self.is_partial |= file.read_exact_at(&mut page, run.offset + (address - run.start)).is_err();
            self.keep(address, holds_chunks(address, &page).then(|| page.into()));
        }
    }

    /// The live object that starts at `pointer`, if there is one.
    pub fn object(&mut self, pointer: u64) -> Option<&[u8]> {
        let chunk = pointer.checked_sub(SIZE_BYTES).filter(|chunk| chunk.is_multiple_of(CHUNK))?;
        let address = chunk - chunk % PAGE as u64;
        self.fetch(address);
        object_in(self.pages.get(&address)?.as_ref()?, address, (chunk - address) as usize)
    }

    /// Every object that some chain of pointers leads to from `roots`.
    pub fn reachable(&mut self, roots: &[u8]) -> Vec<u64> {
        self.runs.sort_unstable_by_key(|run| run.start);
        let (mut pending, mut found): (Vec<_>, _) = (pointers(roots).collect(), FxHashSet::default());
        while let Some(pointer) = pending.pop() {
            if let Some(object) = self.object(pointer).filter(|_| found.insert(pointer)) {
                pending.extend(pointers(object).filter(|pointer| !found.contains(pointer)));
            }
        }
        found.into_iter().collect()
    }
}

fn pointers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).filter(|word| word % CHUNK == SIZE_BYTES)
}

fn holds_chunks(address: u64, page: &[u8]) -> bool {
    (0..page.len()).step_by(CHUNK as usize).any(|place| object_in(page, address, place).is_some())
}

#[inline]
fn object_in(page: &[u8], address: u64, place: usize) -> Option<&[u8]> {
    let (start, size) = (place + SIZE_BYTES as usize, word(page, place) as usize);
    let is_live = (1..PAGE).contains(&size) && word(page, start + size) == address.wrapping_add(place as u64);
    if is_live { page.get(start..start + size) } else { None }
}
