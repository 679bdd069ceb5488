//! A list whose items are made only as they are asked for, since a large job has too many to keep.

use std::sync::Arc;

use serde::{Serialize, Serializer};

pub struct LazyList<T> {
    count: usize,
    make: Arc<dyn Fn(usize) -> T + Send + Sync>,
}

impl<T> LazyList<T> {
    /// `make` gives the item at each index below `count`.
    pub fn new(count: usize, make: impl Fn(usize) -> T + Send + Sync + 'static) -> Self {
        Self { count, make: Arc::new(make) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..self.count).map(&*self.make)
    }
}

impl<T> Clone for LazyList<T> {
    fn clone(&self) -> Self {
        Self { count: self.count, make: self.make.clone() }
    }
}

impl<T> Default for LazyList<T> {
    fn default() -> Self {
        Self::new(0, |_| unreachable!("an empty list has no index"))
    }
}

impl<T: Serialize> Serialize for LazyList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}
