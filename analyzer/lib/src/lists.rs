//! Small operations on lists that the standard library lacks.

use smallvec::SmallVec;

/// The distinct `values`, in order.
pub fn sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Appends `item`, and lends it back.
pub fn pushed<T>(list: &mut Vec<T>, item: T) -> &mut T {
    list.push(item);
    list.last_mut().expect("it was just added")
}

/// Adds to a list that stands for a set. It may hold an item twice, but never grows for that.
pub fn add_distinct<T: Ord, const N: usize>(list: &mut SmallVec<[T; N]>, item: T) {
    if list.last() == Some(&item) {
        return;
    }
    if list.len() == list.capacity() {
        list.sort_unstable();
        list.dedup();
        list.reserve_exact(list.len().max(1));
    }
    list.push(item);
}

/// As [`sorted`], for values that are mostly few.
pub fn few_sorted<T: Ord>(values: impl IntoIterator<Item = T>) -> SmallVec<[T; 4]> {
    let mut values: SmallVec<_> = values.into_iter().collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// The median of an even number of values is the mean of the middle two. The values are left sorted.
pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}
