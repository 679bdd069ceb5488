//! Sorts by path. The paths of a large job share long beginnings and lie far apart in memory, so comparing them whole
//! is slow. Each is instead read eight bytes at a time, and only as far as it equals another.

/// Sorts `items` by their `path`, and those with one path by their `tie`.
pub fn sort<'a, K: Ord>(items: &mut [u32], path: impl Fn(u32) -> &'a str, tie: impl Fn(u32) -> K) {
    let mut keyed: Vec<(u64, u32)> = items.iter().map(|&item| (0, item)).collect();
    // Each range of items whose paths are equal up to a depth.
    let mut unsorted = vec![(0..keyed.len(), 0)];
    while let Some((range, depth)) = unsorted.pop() {
        let (mut start, alike) = (range.start, &mut keyed[range]);
        let mut any_goes_on = false;
        for (word, item) in alike.iter_mut() {
            let rest = path(*item).as_bytes().get(depth..).unwrap_or_default();
            any_goes_on |= !rest.is_empty();
            *word = first_word(rest);
        }
        if !any_goes_on {
            // The lengths differ only if a path ends in zero bytes.
            alike.sort_unstable_by_key(|&(_, item)| (path(item).len(), tie(item)));
            continue;
        }
        alike.sort_unstable_by_key(|&(word, _)| word);
        for run in alike.chunk_by(|a, b| a.0 == b.0) {
            unsorted.extend((run.len() > 1).then_some((start..start + run.len(), depth + size_of::<u64>())));
            start += run.len();
        }
    }
    items.iter_mut().zip(keyed).for_each(|(item, (_, sorted))| *item = sorted);
}

/// The first eight bytes as a number that sorts as they do. Zeros stand for those that are missing.
fn first_word(bytes: &[u8]) -> u64 {
    let short = || bytes.iter().zip((0..8).rev()).fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place));
    bytes.first_chunk().map_or_else(short, |&word| u64::from_be_bytes(word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_that_of_comparing_whole_paths() {
        let (mut random, pieces) = (fastrand::Rng::with_seed(1), ["/", "a", "é", "\0", "step_000", "/long/folder/"]);
        let mut path = || (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let paths: Vec<String> = (0..5000).map(|_| path()).collect();
        let (mut items, mut due): (Vec<u32>, Vec<u32>) = ((0..5000).collect(), (0..5000).collect());
        super::sort(&mut items, |item| &paths[item as usize], std::cmp::Reverse);
        due.sort_by_key(|&item| (&paths[item as usize], std::cmp::Reverse(item)));
        assert_eq!(items, due);
    }
}
