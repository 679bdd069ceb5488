//! Copies between a type in memory and its mirror in a shard.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smallvec::SmallVec;
use thin_vec::ThinVec;

use crate::read::SharedPath;

/// The stored form of a `T`.
pub trait Mirror<T> {
    fn store(value: &T) -> Self;
    fn load(self) -> T;
}

/// Declares a stored struct, and copies it field by field. `stored = held` ties two fields whose names differ.
///
/// Both structs are built whole, so a field that either gains does not compile until the other has it too.
macro_rules! mirror {
    ($($(#[$derive:meta])* struct $name:ident for $held:ty { $($(#[$serde:meta])* $field:ident $(= $other:ident)?: $type:ty),* $(,)? })*) => {$(
        #[derive(Serialize, Deserialize)]
        $(#[$derive])*
        pub struct $name {
            $($(#[$serde])* $field: $type),*
        }

        mirror!(@copy $name, $held, $($field [$($other)? $field])*);
    )*};
    (@copy $name:ident, $held:ty, $($field:ident [$other:ident $($_unused:ident)?])*) => {
        impl Mirror<$held> for $name {
            fn store(value: &$held) -> Self {
                Self { $($field: Mirror::store(&value.$other)),* }
            }

            fn load(self) -> $held {
                type Held = $held;
                Held { $($other: self.$field.load()),* }
            }
        }
    };
}

/// As [`mirror!`], for an enum whose variants hold a value each, or nothing.
macro_rules! mirror_enum {
    ($(enum $name:ident for $held:ty { $($variant:ident $(($value:ident: $type:ty))?),* })*) => {$(
        #[derive(Serialize, Deserialize)]
        pub enum $name {
            $($variant $(($type))?),*
        }

        impl Mirror<$held> for $name {
            fn store(value: &$held) -> Self {
                type Held = $held;
                match value {
                    $(Held::$variant $(($value))? => Self::$variant $((Mirror::store($value)))?),*
                }
            }

            fn load(self) -> $held {
                type Held = $held;
                match self {
                    $(Self::$variant $(($value))? => Held::$variant $(($value.load()))?),*
                }
            }
        }
    )*};
}

pub(super) use {mirror, mirror_enum};

macro_rules! stored_as_held {
    ($($type:ty),*) => {$(
        impl Mirror<$type> for $type {
            fn store(value: &$type) -> Self {
                value.clone()
            }

            fn load(self) -> $type {
                self
            }
        }
    )*};
}

stored_as_held!(bool, u8, u32, u64, i64, String);

impl Mirror<Arc<str>> for String {
    fn store(text: &Arc<str>) -> Self {
        text.to_string()
    }

    fn load(self) -> Arc<str> {
        self.into()
    }
}

impl Mirror<Arc<[String]>> for Vec<String> {
    fn store(words: &Arc<[String]>) -> Self {
        words.to_vec()
    }

    fn load(self) -> Arc<[String]> {
        self.into()
    }
}

impl Mirror<SharedPath> for String {
    fn store(path: &SharedPath) -> Self {
        path.as_str().into()
    }

    fn load(self) -> SharedPath {
        self.as_str().into()
    }
}

impl<T, S: Mirror<T>> Mirror<Option<T>> for Option<S> {
    fn store(value: &Option<T>) -> Self {
        value.as_ref().map(S::store)
    }

    fn load(self) -> Option<T> {
        self.map(S::load)
    }
}

impl<T, S: Mirror<T>> Mirror<Vec<T>> for Vec<S> {
    fn store(list: &Vec<T>) -> Self {
        list.iter().map(S::store).collect()
    }

    fn load(self) -> Vec<T> {
        let mut list: Vec<_> = self.into_iter().map(S::load).collect();
        list.shrink_to_fit();
        list
    }
}

impl<T, S: Mirror<T>, const N: usize> Mirror<SmallVec<[T; N]>> for Vec<S> {
    fn store(list: &SmallVec<[T; N]>) -> Self {
        list.iter().map(S::store).collect()
    }

    fn load(self) -> SmallVec<[T; N]> {
        self.into_iter().map(S::load).collect()
    }
}

impl<T, S: Mirror<T>> Mirror<ThinVec<T>> for Vec<S> {
    fn store(list: &ThinVec<T>) -> Self {
        list.iter().map(S::store).collect()
    }

    fn load(self) -> ThinVec<T> {
        let mut list = ThinVec::with_capacity(self.len());
        list.extend(self.into_iter().map(S::load));
        list
    }
}

impl<T: Ord, S: Mirror<T>> Mirror<BTreeSet<T>> for Vec<S> {
    fn store(set: &BTreeSet<T>) -> Self {
        set.iter().map(S::store).collect()
    }

    fn load(self) -> BTreeSet<T> {
        self.into_iter().map(S::load).collect()
    }
}

impl<T, S: Mirror<T>> Mirror<BTreeMap<String, T>> for Vec<(String, S)> {
    fn store(map: &BTreeMap<String, T>) -> Self {
        map.iter().map(|(key, value)| (key.clone(), S::store(value))).collect()
    }

    fn load(self) -> BTreeMap<String, T> {
        self.into_iter().map(|(key, value)| (key, value.load())).collect()
    }
}

impl<T, S: Mirror<T>, const N: usize> Mirror<[T; N]> for [S; N] {
    fn store(array: &[T; N]) -> Self {
        array.each_ref().map(S::store)
    }

    fn load(self) -> [T; N] {
        self.map(S::load)
    }
}

impl<A, B, SA: Mirror<A>, SB: Mirror<B>> Mirror<(A, B)> for (SA, SB) {
    fn store((a, b): &(A, B)) -> Self {
        (SA::store(a), SB::store(b))
    }

    fn load(self) -> (A, B) {
        (self.0.load(), self.1.load())
    }
}

impl<T, S: Mirror<T>> Mirror<Box<T>> for Box<S> {
    fn store(value: &Box<T>) -> Self {
        Box::new(S::store(value))
    }

    fn load(self) -> Box<T> {
        Box::new((*self).load())
    }
}
