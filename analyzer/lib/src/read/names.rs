//! The names that a stream has given to the keys of its files.

use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ckptrace_shared::event::{FileKind, file_key};
use rustc_hash::FxHashMap;

use crate::text;

/// So many recent paths are not stored again when they come with another key.
const RECENT_PATHS: u64 = 64;

/// A path whose copies share its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SharedPath(Arc<str>);

#[derive(Clone, Debug)]
pub struct Name {
    pub kind: FileKind,
    pub path: SharedPath,
    /// The key under which calls that open nothing know this path.
    pub path_key: u64,
}

impl Name {
    pub fn is_pipe(&self) -> bool {
        self.kind == FileKind::Pipe || self.path.starts_with("pipe:[")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Names {
    by_key: FxHashMap<u64, Name>,
    recent: FxHashMap<u64, (u64, SharedPath)>,
    unwanted: RefCell<Vec<u64>>,
}

impl Names {
    pub fn get(&self, key: u64) -> Option<&Name> {
        self.by_key.get(&key)
    }

    /// The first name of a key stays, but a later one may tell its kind.
    pub fn learn(&mut self, key: u64, kind: FileKind, path: &[u8]) {
        self.unwanted.get_mut().drain(..).for_each(|key| _ = self.by_key.remove(&key));
        let name = self.by_key.entry(key).or_insert_with(|| {
            let path_key = file_key(path, 0);
            let new = || (path_key, text::from_bytes(path).into());
            let recent = self.recent.entry(path_key % RECENT_PATHS).or_insert_with(new);
            if recent.0 != path_key {
                *recent = new();
            }
            Name { kind, path: recent.1.clone(), path_key }
        });
        if name.kind == FileKind::Unknown {
            name.kind = kind;
        }
    }

    /// Lets the name of `key` go when the next one is learned. It is for a visitor, which only borrows the table.
    pub fn forget(&self, key: u64) {
        self.unwanted.borrow_mut().push(key);
    }
}

impl SharedPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for SharedPath {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == **other
    }
}

impl Deref for SharedPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SharedPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl From<&str> for SharedPath {
    fn from(path: &str) -> Self {
        Self(path.into())
    }
}

impl From<String> for SharedPath {
    fn from(path: String) -> Self {
        Self(path.into())
    }
}

impl From<SharedPath> for String {
    fn from(path: SharedPath) -> Self {
        path.as_str().into()
    }
}
