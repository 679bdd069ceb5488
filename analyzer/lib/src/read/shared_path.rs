//! A path whose copies share its text.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SharedPath(Arc<str>);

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

impl Borrow<str> for SharedPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}
