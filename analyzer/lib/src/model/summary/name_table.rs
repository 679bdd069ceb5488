//! The keys and paths of all streams. Ranks mostly use the same files, and each of those is stored once.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::key_index::KeyIndex;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NameId(pub u32);

#[derive(Default)]
pub struct NameTable {
    /// Each key, and where its path ends in `text`.
    entries: Vec<(u64, usize)>,
    text: String,
    index: KeyIndex,
}

impl NameTable {
    pub fn add(&mut self, key: u64, path: &str) -> NameId {
        let hash = xxh3_64_with_seed(path.as_bytes(), key);
        let is_same = |index: usize| self.entries[index].0 == key && self.path(NameId(index as u32)) == path;
        let index = self.index.get(hash, is_same).unwrap_or_else(|| {
            self.index.insert(hash, self.entries.len());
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
