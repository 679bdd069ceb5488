//! Finds the numbers in the names of files that count a program's steps, as 100 does in `restart.100.7`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::paths::{self, Part};

/// The files whose names differ only by their numbers.
struct Kind<'a> {
    places: Vec<usize>,
    /// The numbers of each file.
    numbers: Vec<Vec<&'a str>>,
}

/// For each of `paths`, which are in the order of time, the numbers that tell its step. Empty if there are none.
pub fn of<'a>(paths: impl Iterator<Item = &'a str>, patterns: &[String]) -> Vec<Vec<&'a str>> {
    let mut kinds: FxHashMap<&str, Kind> = FxHashMap::default();
    for (place, path) in paths.enumerate() {
        let mut numbers = Vec::new();
        paths::parts(path, |part| numbers.extend(if let Part::Number(number) = part { Some(number) } else { None }));
        let kind = kinds.entry(&patterns[place]).or_insert(Kind { places: Vec::new(), numbers: Vec::new() });
        kind.places.push(place);
        kind.numbers.push(numbers);
    }
    let mut steps = vec![Vec::new(); patterns.len()];
    for Kind { places, numbers } in kinds.into_values() {
        let fields = numbers.iter().map(Vec::len).min().unwrap_or(0);
        let fields: Vec<_> = (0..fields).filter(|&field| counts_steps(numbers.iter().map(|it| it[field]))).collect();
        for (place, numbers) in places.into_iter().zip(&numbers) {
            steps[place] = fields.iter().map(|&field| numbers[field]).collect();
        }
    }
    steps
}

/// A number that varies counts steps, unless it counts the files of each save: 0, 1, 2, 0, 1, 2.
fn counts_steps<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut runs = Vec::from_iter(values);
    runs.dedup();
    let distinct: FxHashSet<_> = runs.iter().collect();
    let is_index = |value: &&str| value.parse().is_ok_and(|value: usize| value <= distinct.len());
    distinct.len() > 1 && !(runs.len() > distinct.len() && runs.iter().all(is_index))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_or_a_rank_is_no_step() {
        for (names, due) in [
            ("r.100.7 r.200.7", "100 200"),
            ("s5/p0 s5/p1 s6/p0 s6/p1", "5 5 6 6"),
            ("d1_h00 d1_h12 d2_h00 d2_h12", "1,00 1,12 2,00 2,12"),
            ("1/d/67d86016dec833eb 1/d/7e393be671a43b14 2/d/e0d1f62687fba79a", "1 1 2"),
            ("a.1 a.1", " "),
        ] {
            let patterns: Vec<_> = names.split(' ').map(paths::pattern).collect();
            let steps: Vec<_> = of(names.split(' '), &patterns).iter().map(|step| step.join(",")).collect();
            assert_eq!(steps.join(" "), due);
        }
    }
}
