//! The keys and paths of all streams. Ranks mostly use the same files, and each of those is stored once.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::key_index::KeyIndex;
use crate::read::Identity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameId(pub u32);

#[derive(Default)]
pub struct NameTable {
    /// Each key, and where its path ends in `text`.
    entries: Vec<(u64, usize)>,
    text: String,
    /// Finds the names of the earlier streams. One stream seldom has a name twice, and may have millions.
    index: KeyIndex,
    words: FxHashSet<Arc<str>>,
    commands: FxHashSet<Arc<[String]>>,
}

impl NameTable {
    /// Has `identity` share its texts with the earlier streams that have the same.
    pub fn share(&mut self, identity: &mut Identity) {
        share(&mut self.words, &mut identity.host);
        share(&mut self.words, &mut identity.program);
        share(&mut self.commands, &mut identity.command);
    }

    /// Lets the names that are added next be those that the table has so far.
    pub fn begin_stream(&mut self) {
        for index in self.index.count()..self.entries.len() {
            let id = NameId(index as u32);
            self.index.insert(hash(self.key(id), self.path(id)), index);
        }
    }

    pub fn add(&mut self, key: u64, path: &str) -> NameId {
        let is_same = |index: usize| self.entries[index].0 == key && self.path(NameId(index as u32)) == path;
        let index = self.index.get(hash(key, path), is_same).unwrap_or_else(|| {
            self.text.push_str(path);
            self.entries.push((key, self.text.len()));
            self.entries.len() - 1
        });
        NameId(index as u32)
    }

    /// The table without its index, which only [`Self::add`] needs.
    pub fn finish(self) -> Self {
        Self { index: KeyIndex::default(), ..self }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn key(&self, id: NameId) -> u64 {
        self.entries[id.0 as usize].0
    }

    #[inline]
    pub fn path(&self, NameId(index): NameId) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.entries[before as usize].1);
        &self.text[start..self.entries[index as usize].1]
    }
}

fn hash(key: u64, path: &str) -> u64 {
    xxh3_64_with_seed(path.as_bytes(), key)
}

fn share<T: Eq + Hash + ?Sized>(known: &mut FxHashSet<Arc<T>>, text: &mut Arc<T>) {
    match known.get(text) {
        Some(same) => *text = same.clone(),
        None => _ = known.insert(text.clone()),
    }
}
