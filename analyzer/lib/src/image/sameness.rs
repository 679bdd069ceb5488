//! Remembers pages by their hashes, to tell which ones an earlier image also held.
//!
//! When the table fills up, it keeps only hashes that start with one more zero bit, and each counts double.

use rustc_hash::FxHashMap;

/// 1.6 GiB of distinct pages, in a table of 9 MiB.
pub const MOST_HASHES: usize = 420_000;

struct Seen {
    first_image: u32,
    /// It filled two pages in a row, so it may fill a whole array, and to sample it would be all or nothing.
    pinned: bool,
}

pub struct Sameness {
    seen: FxHashMap<u64, Seen>,
    capacity: usize,
    pins_left: usize,
    zero_bits: u32,
    previous: u64,
}

impl Sameness {
    pub fn new(capacity: usize) -> Self {
        Self { seen: FxHashMap::default(), capacity, pins_left: capacity / 16, zero_bits: 0, previous: 0 }
    }

    pub fn is_exact(&self) -> bool {
        self.zero_bits == 0
    }

    /// Notes a page of `image`, and returns how many pages of earlier images it stands for: 0 if it is new.
    pub fn note(&mut self, hash: u64, image: u32) -> u64 {
        let pin = std::mem::replace(&mut self.previous, hash) == hash && self.pins_left > 0;
        let sampled = hash.leading_zeros() >= self.zero_bits;
        if let Some(seen) = self.seen.get_mut(&hash) {
            if pin && !seen.pinned {
                (seen.pinned, self.pins_left) = (true, self.pins_left - 1);
            }
            return u64::from(seen.first_image != image) << if seen.pinned { 0 } else { self.zero_bits };
        }
        if sampled || pin {
            self.pins_left -= usize::from(pin);
            self.seen.insert(hash, Seen { first_image: image, pinned: pin });
        }
        while self.seen.len() >= self.capacity {
            self.zero_bits += 1;
            // Rebuilt, because a table with many deleted entries would double its memory.
            let old = std::mem::take(&mut self.seen).into_iter();
            self.seen = old.filter(|(hash, seen)| seen.pinned || hash.leading_zeros() >= self.zero_bits).collect();
        }
        0
    }

    /// Drops the pages of an image that turned out to be unreadable.
    pub fn forget(&mut self, image: u32) {
        self.seen.retain(|_, seen| seen.first_image != image);
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::*;

    #[test]
    fn a_full_table_still_gives_a_close_estimate() {
        let mut sameness = Sameness::new(4096);
        let mut shared = |image, pages: std::ops::Range<u64>| -> u64 {
            let constant_array = std::iter::repeat_n(u64::MAX, 30_000);
            let hashes = pages.map(|page| xxh3_64(&page.to_le_bytes())).chain(constant_array);
            hashes.map(|hash| sameness.note(hash, image)).sum()
        };
        assert_eq!(shared(0, 0..100_000), 0);
        assert!(shared(1, 40_000..140_000).abs_diff(90_000) < 6_000);
        assert!(!sameness.is_exact() && sameness.seen.len() < 4096);
    }
}
