//! What `torch.save` puts in its zip archive. An exception, such as Ctrl-C, ends the archive properly but early.

use rustc_hash::FxHashSet;

use super::input::{Fault, Input, damaged};
use super::pickle::{self, Token};

/// The entries that PyTorch adds to any archive, whatever else was written.
const BOOKKEEPING: [&[u8]; 5] =
    [b"version", b"byteorder", b".data/serialization_id", b".format_version", b".storage_alignment"];
/// The tensors of an archive with more are not compared with its pickle.
const MOST_STORAGES: usize = 1 << 20;

/// Gathers the entries of one archive.
#[derive(Default)]
pub struct Contents<'a> {
    has_version: bool,
    has_id: bool,
    has_payload: bool,
    pickle: Option<Input<'a>>,
    storages: FxHashSet<u64>,
}

impl<'a> Contents<'a> {
    /// `stored` is the entry's data, unless those are compressed.
    pub fn add(&mut self, name: &[u8], stored: Option<Input<'a>>) {
        // All entries lie in one folder, of any name.
        let name = name.splitn(2, |&byte| byte == b'/').nth(1).unwrap_or_default();
        self.has_version |= name == b"version" || name == b".data/version";
        self.has_id |= name == b".data/serialization_id";
        self.has_payload |= !BOOKKEEPING.contains(&name);
        if name == b"data.pkl" {
            self.pickle = stored;
        }
        if self.storages.len() < MOST_STORAGES {
            self.storages.extend(name.strip_prefix(b"data/").and_then(number));
        }
    }

    pub fn is_pytorchs(&self) -> bool {
        self.has_version && (self.has_id || self.pickle.is_some())
    }

    pub fn check(&self) -> Result<(), Fault> {
        if self.is_pytorchs() && !self.has_payload {
            return damaged("holds nothing: torch.save was interrupted");
        }
        let Some(pickle) = self.pickle.filter(|_| self.has_version && self.storages.len() < MOST_STORAGES) else {
            return Ok(());
        };
        let mut lacks_any = false;
        pickle::scan(pickle, |latest| {
            // A storage's key, device and size end the tuple that refers to it.
            if let [_, Token::Text(key), Token::Text(_), Token::Number(_), _, Token::PersistentId] = latest {
                lacks_any |= number(key).is_some_and(|key| !self.storages.contains(&key));
            }
        })?;
        if lacks_any { damaged("lacks tensors that its pickle refers to: torch.save was interrupted") } else { Ok(()) }
    }
}

fn number(key: &[u8]) -> Option<u64> {
    str::from_utf8(key).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_damaged, assert_only_whole_in_full, fixture};
    use crate::formats::{Condition, inspect};

    #[test]
    fn real_files_are_whole_with_and_without_checksums() {
        for (name, has_checksum) in [("whole.pt", true), ("no-checksums.pt", false)] {
            assert_eq!(inspect(&fixture(name)).condition, Condition::Whole { has_checksum });
            assert_only_whole_in_full(name, &std::fs::read(fixture(name)).unwrap());
        }
    }

    #[test]
    fn an_interrupted_save_is_damaged_though_its_archive_is_whole() {
        for (name, words) in [("stopped-early.pt", "holds nothing"), ("stopped-late.pt", "lacks tensors")] {
            assert_damaged(name, &std::fs::read(fixture(name)).unwrap(), words);
        }
    }
}
