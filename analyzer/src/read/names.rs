//! The names that a stream has given to the keys of its files.

use ckptrace_shared::event::{FileKind, file_key};
use rustc_hash::FxHashMap;

use crate::text;

#[derive(Clone, Debug)]
pub struct Name {
    pub kind: FileKind,
    pub path: String,
    /// The key under which calls that open nothing know this path.
    pub path_key: u64,
}

impl Name {
    pub fn is_pipe(&self) -> bool {
        self.kind == FileKind::Pipe || self.path.starts_with("pipe:[")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Names(FxHashMap<u64, Name>);

impl Names {
    pub fn get(&self, key: &u64) -> Option<&Name> {
        self.0.get(key)
    }

    /// The first name of a key stays, but a later one may tell its kind.
    pub fn learn(&mut self, key: u64, kind: FileKind, path: &[u8]) {
        let new = || Name { kind, path: text::from_bytes(path), path_key: file_key(path, 0) };
        let name = self.0.entry(key).or_insert_with(new);
        if name.kind == FileKind::Unknown {
            name.kind = kind;
        }
    }
}
