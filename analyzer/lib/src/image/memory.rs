//! A process's memory as its image holds it, and the objects that DMTCP itself keeps there.
//!
//! DMTCP's allocator hands out chunks of 64 bytes or a multiple. One in use holds its object's size, the object, and its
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
pub struct Memory<'a> {
    /// The plain image that `runs` are in.
    file: Option<&'a File>,
    runs: Vec<Run>,
    pages: FxHashMap<u64, Box<[u8]>>,
    /// Something was left out, or could not be read.
    pub is_partial: bool,
}

impl<'a> Memory<'a> {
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

    /// Comes after the last run.
    pub fn sort(&mut self) {
        self.runs.sort_unstable_by_key(|run| run.start);
    }

    /// For an image that is read only once.
    pub fn keep(&mut self, address: u64, page: &[u8]) {
        match self.pages.len() {
            MOST_PAGES => self.is_partial = true,
            _ => _ = self.pages.insert(address, page.into()),
        }
    }

    fn page(&mut self, address: u64) -> Option<&[u8]> {
        let run = self.runs[..self.runs.partition_point(|run| run.start <= address)].last();
        let run = run.filter(|run| address - run.start < run.length && !self.is_partial);
        if let Some((file, run)) = self.file.zip(run).filter(|_| !self.pages.contains_key(&address)) {
            let mut page = vec![0; (run.length - (address - run.start)).min(PAGE as u64) as usize];
            self.is_partial |= file.read_exact_at(&mut page, run.offset + (address - run.start)).is_err();
            self.keep(address, &page);
        }
        self.pages.get(&address).map(|page| &**page)
    }

    /// The `length` bytes at `address`, or as many of the first as are at hand.
    pub fn read(&mut self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while let Some(next) = address.checked_add(bytes.len() as u64).filter(|_| bytes.len() < length) {
            let place = next as usize % PAGE;
            let Some(rest @ [_, ..]) = self.page(next - place as u64).and_then(|page| page.get(place..)) else { break };
            bytes.extend(rest.iter().take(length - bytes.len()));
        }
        bytes
    }

    /// The live object that starts at `pointer`, if there is one.
    pub fn object(&mut self, pointer: u64) -> Option<&[u8]> {
        let chunk = pointer.checked_sub(SIZE_BYTES).filter(|chunk| chunk.is_multiple_of(CHUNK))?;
        let address = chunk - chunk % PAGE as u64;
        object_in(self.page(address)?, address, (chunk - address) as usize)
    }

    /// Every object that some chain of pointers leads to from `roots`, by address.
    pub fn reachable(&mut self, roots: &[u8]) -> Vec<u64> {
        let (mut pending, mut found): (Vec<_>, _) = (chunk_pointers(roots).collect(), FxHashSet::default());
        while let Some(pointer) = pending.pop() {
            if let Some(object) = self.object(pointer).filter(|_| found.insert(pointer)) {
                pending.extend(chunk_pointers(object).filter(|pointer| !found.contains(pointer)));
            }
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable();
        found
    }

    /// The text of the C++ string at `place` in `holder`, which lies at `address`.
    pub fn string(&mut self, holder: &[u8], address: u64, place: usize, kind: Strings) -> Option<Vec<u8>> {
        let (text, length) = (word(holder, place), word(holder, place + 8) as usize);
        let bytes = match kind {
            // An empty one lies in no chunk.
            Strings::Shared => {
                self.object(text.wrapping_sub(24)).map_or(Some(&[][..]), |it| it.get(24..)?.get(..word(it, 0) as usize))
            }
            Strings::Inline if text == address.wrapping_add(place as u64 + 16) => {
                holder.get(place + 16..)?.get(..length)
            }
            Strings::Inline => self.object(text)?.get(..length),
        };
        bytes.map(Vec::from)
    }
}

/// How a C++ library lays out a string. The value is its size.
#[derive(Clone, Copy)]
pub enum Strings {
    /// A bare pointer, on older enterprise Linux.
    Shared = 8,
    Inline = 32,
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// The words that may point to an object of DMTCP's.
pub fn chunk_pointers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    words(bytes).filter(|word| word % CHUNK == SIZE_BYTES)
}

pub fn holds_chunks(address: u64, page: &[u8]) -> bool {
    (0..page.len()).step_by(CHUNK as usize).any(|place| object_in(page, address, place).is_some())
}

#[inline]
fn object_in(page: &[u8], address: u64, place: usize) -> Option<&[u8]> {
    let (start, size) = (place + SIZE_BYTES as usize, word(page, place) as usize);
    let is_live = (1..PAGE).contains(&size) && word(page, start + size) == address.wrapping_add(place as u64);
    if is_live { page.get(start..start + size) } else { None }
}
