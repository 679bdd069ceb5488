//! The names that a stream has given to the keys of its files. One stream may name millions, so they share one string.

use std::cell::Cell;

use ckptrace_shared::event::{FileKind, file_key};

use crate::key_index::KeyIndex;
use crate::text;

#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub kind: FileKind,
    pub path: &'a str,
    /// The key under which calls that open nothing know this path.
    pub path_key: u64,
}

impl Name<'_> {
    pub fn is_pipe(&self) -> bool {
        self.kind == FileKind::Pipe || self.path.starts_with("pipe:[")
    }
}

/// Where [`Names`] keeps a name. It holds until that name is released.
#[derive(Clone, Copy, Debug)]
pub struct NameSlot(u32);

impl NameSlot {
    /// Slots count from 0, and a forgotten name's is used again.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    entries: Vec<Entry>,
    index: KeyIndex,
    text: String,
    vacant: Vec<u32>,
    /// How many names were released since the last were forgotten.
    released: Cell<usize>,
}

#[derive(Clone, Debug)]
struct Entry {
    key: u64,
    path_key: u64,
    /// The path's place in `text`.
    start: usize,
    length: u32,
    kind: FileKind,
    is_released: Cell<bool>,
    is_vacant: bool,
}

impl Names {
    pub fn get(&self, key: u64) -> Option<Name<'_>> {
        self.slot(key).map(|slot| self.at(slot))
    }

    pub fn slot(&self, key: u64) -> Option<NameSlot> {
        self.find(key).map(|index| NameSlot(index as u32))
    }

    /// The slot of the name of `key`, which is no longer released.
    pub fn hold(&self, key: u64) -> Option<NameSlot> {
        let index = self.find(key)?;
        self.entries[index].is_released.set(false);
        Some(NameSlot(index as u32))
    }

    #[inline]
    pub fn at(&self, slot: NameSlot) -> Name<'_> {
        let &Entry { path_key, start, length, kind, .. } = &self.entries[slot.0 as usize];
        Name { kind, path: &self.text[start..][..length as usize], path_key }
    }

    /// Lets the name of `key` be forgotten. It is for a visitor, which only borrows the table.
    pub fn release(&self, key: u64) {
        if let Some(index) = self.find(key) {
            self.entries[index].is_released.set(true);
            self.released.set(self.released.get() + 1);
        }
    }

    /// Frees the index, after which only [`Self::at`] finds a name.
    pub fn drop_index(&mut self) {
        self.index = KeyIndex::default();
    }

    /// The first name of a key stays, but a later one may tell its kind.
    pub fn learn(&mut self, key: u64, kind: FileKind, path: &[u8]) {
        if let Some(index) = self.find(key) {
            let entry = &mut self.entries[index];
            entry.kind = if entry.kind == FileKind::Unknown { kind } else { entry.kind };
            return entry.is_released.set(false);
        }
        // Forgetting goes through all names, so it waits until a fair share can go.
        if self.released.get() * 4 > self.entries.len() {
            self.forget_released();
        }
        let start = self.text.len();
        text::push_bytes(&mut self.text, path);
        let (path_key, length) = (file_key(path, 0), (self.text.len() - start) as u32);
        let entry = Entry { key, path_key, start, length, kind, is_released: false.into(), is_vacant: false };
        let index = self.vacant.pop().map_or(self.entries.len(), |index| index as usize);
        match self.entries.get_mut(index) {
            Some(vacant) => *vacant = entry,
            None => self.entries.push(entry),
        }
        self.index.insert(key, index);
    }

    fn find(&self, key: u64) -> Option<usize> {
        self.index.get(key, |index| self.entries[index].key == key)
    }

    #[cold]
    fn forget_released(&mut self) {
        let mut text = String::new();
        for (index, entry) in self.entries.iter_mut().enumerate().filter(|(_, entry)| !entry.is_vacant) {
            if entry.is_released.get() {
                self.index.remove(entry.key, index);
                self.vacant.push(index as u32);
                entry.is_vacant = true;
            } else {
                let start = std::mem::replace(&mut entry.start, text.len());
                text.push_str(&self.text[start..][..entry.length as usize]);
            }
        }
        (self.text, self.released) = (text, Cell::new(0));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_name_stays_until_it_is_released_and_the_table_stays_small() {
        let (mut names, mut held, mut random) = (Names::default(), HashMap::new(), fastrand::Rng::with_seed(1));
        for key in 1..20_000 {
            names.learn(key, FileKind::Regular, format!("/é/{key}").as_bytes());
            held.insert(key, names.hold(key).unwrap());
            let old = key.saturating_sub(50);
            if random.u8(..100) > 0 && held.remove(&old).is_some() {
                names.release(old);
            }
        }
        assert!(held.iter().all(|(key, &slot)| names.at(slot).path == format!("/é/{key}")));
        assert!(held.keys().all(|&key| names.get(key).is_some()) && names.entries.len() < 3 * held.len());
    }
}
