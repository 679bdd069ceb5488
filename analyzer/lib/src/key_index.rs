//! Finds the items of a list by their keys. It holds no copy of a key, so an item costs half of what it would in a map.

use hashbrown::HashTable;

/// Each entry is an index into the list, and the short hash of its key. Growing thus never has to look at the list.
#[derive(Clone, Debug, Default)]
pub struct KeyIndex(HashTable<(u32, u32)>);

impl KeyIndex {
    /// `has_key` says whether the item at an index is the one with `key`.
    #[inline]
    pub fn get(&self, key: u64, has_key: impl Fn(usize) -> bool) -> Option<usize> {
        let hash = short(key);
        self.0.find(long(hash), |&(index, its)| its == hash && has_key(index as usize)).map(|found| found.0 as usize)
    }

    /// Adds the item at `index`, which has `key`.
    #[inline]
    pub fn insert(&mut self, key: u64, index: usize) {
        let index = u32::try_from(index).expect("memory runs out before four billion items");
        self.0.insert_unique(long(short(key)), (index, short(key)), |&(_, hash)| long(hash));
    }

    /// Takes out the item at `index`, which has `key`, if it is there.
    pub fn remove(&mut self, key: u64, index: usize) {
        if let Ok(entry) = self.0.find_entry(long(short(key)), |found| found.0 as usize == index) {
            entry.remove();
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// 2 to the 64th over the golden ratio, which spreads any run of numbers evenly.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

fn short(key: u64) -> u32 {
    (key.wrapping_mul(SPREAD) >> 32) as u32
}

/// The table takes a place from the lowest bits, and a tag from the highest.
fn long(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(SPREAD)
}
