//! Small operations on lists that the standard library lacks.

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

/// Appends `item` without reserving room for more, if it is the first. A large job has millions of one-item lists.
#[inline(always)]
pub fn push_sparingly<T>(list: &mut Vec<T>, item: T) {
    if list.is_empty() {
        list.reserve_exact(1);
    }
    list.push(item);
}

/// Adds to a list that stands for a set. It may hold an item twice, but never grows for that.
pub fn add_distinct<T: Ord>(list: &mut Vec<T>, item: T) {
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

/// The median of an even number of values is the mean of the middle two. The values are left sorted.
pub fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some((values[(values.len() - 1) / 2] + upper) / 2.0)
}
