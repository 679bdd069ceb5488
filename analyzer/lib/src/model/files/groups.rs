//! Puts files whose paths differ only by their numbers into groups.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::report::{File, FileClass, FileGroup};
use crate::{dmtcp, paths};

/// Files of further shapes form one group for each class.
const MOST_GROUPS: usize = 20_000;
const MOST_UNFOLDED: u64 = 3;

#[derive(Default)]
pub struct Grouping {
    /// Each group, and whether each part of its name varies among its files.
    groups: Vec<(FileGroup, Vec<bool>)>,
    places: FxHashMap<(String, FileClass, bool), usize>,
    /// The index of the group of the last file.
    last: usize,
}

impl Grouping {
    pub fn add(&mut self, file: &File) {
        let is_idle = !file.outline().moves_data;
        let name = match file.class {
            FileClass::Image => dmtcp::with_any_process(&file.path),
            _ => file.path.as_str().into(),
        };
        // Files come in the order of their paths, so most belong with the one before.
        if let Some((group, varies)) = self.groups.get_mut(self.last)
            && (group.class, group.is_idle) == (file.class, is_idle)
            && group.files > MOST_UNFOLDED
            && compare(&group.name, &name, varies)
        {
            return group.add(file);
        }
        self.add_group(
            FileGroup { name: name.into(), example: file.path.clone(), is_idle, ..FileGroup::of(file) },
            &[],
        );
    }

    /// Takes in the groups of files that all come later.
    pub fn merge(&mut self, later: Self) {
        later.groups.into_iter().for_each(|(group, varies)| self.add_group(group, &varies));
    }

    fn add_group(&mut self, mut other: FileGroup, other_varies: &[bool]) {
        let mut key = (paths::shape(&other.name), other.class, other.is_idle);
        if self.groups.len() >= MOST_GROUPS && !self.places.contains_key(&key) {
            (key.0, other.name) = ("*".into(), "*".into());
        }
        self.last = *self.places.entry(key).or_insert(self.groups.len());
        let Some((group, varies)) = self.groups.get_mut(self.last) else {
            let varies = if other.name == "*" { &[] } else { other_varies };
            return self.groups.push((other, varies.into()));
        };
        if group.name != "*" && compare(&group.name, &other.name, varies) {
            varies.resize(varies.len().max(other_varies.len()), false);
            varies.iter_mut().zip(other_varies).for_each(|(ours, theirs)| *ours |= theirs);
        }
        let are_few = group.files + other.files <= MOST_UNFOLDED;
        group.few = if are_few { [each_file(group), each_file(&other)].concat() } else { Vec::new() };
        group.merge(&other);
    }

    /// Most bytes moved first.
    pub fn finish(self) -> Vec<FileGroup> {
        let named = |(group, varies): (FileGroup, Vec<bool>)| {
            let parts = paths::around_numbers(&group.name).enumerate();
            let name = match group.files {
                1 => group.example.clone(),
                _ => parts.map(|(place, part)| if varies.get(place) == Some(&true) { "*" } else { part }).collect(),
            };
            FileGroup { name, ..group }
        };
        let mut groups: Vec<_> = self.groups.into_iter().map(named).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.totals.bytes_read + group.totals.bytes_written));
        groups
    }
}

/// A group for each of the files of `group`, which are few.
fn each_file(group: &FileGroup) -> Vec<FileGroup> {
    if group.files == 1 { vec![FileGroup { name: group.example.clone(), ..group.clone() }] } else { group.few.clone() }
}

/// Whether `path` differs from `name` only by its numbers. If so, each part that differs is marked in `varies`.
fn compare(name: &str, path: &str, varies: &mut Vec<bool>) -> bool {
    let (mut ours, mut theirs) = (paths::around_numbers(name), paths::around_numbers(path));
    let mut differing = SmallVec::<[usize; 4]>::new();
    for place in 0.. {
        match (ours.next(), theirs.next()) {
            (None, None) => break,
            (our_part, their_part) if our_part == their_part => {}
            (Some(_), Some(_)) if place % 2 == 1 => differing.push(place),
            _ => return false,
        }
    }
    varies.resize(varies.len().max(differing.last().map_or(0, |last| last + 1)), false);
    differing.into_iter().for_each(|place| varies[place] = true);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_the_same_however_the_files_are_divided() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut file = |_| {
            let path =
                format!("/{}{}/x.{}", random.choice(["a", "b", "c"]).unwrap(), random.u8(..9) / 8, random.u8(..3));
            File { path, ranks: vec![random.u32(..9)], opens: random.u64(..9), ..File::default() }
        };
        for count in 0..60 {
            let files: Vec<_> = (0..count).map(&mut file).collect();
            let in_parts_of = |size| {
                let mut all = Grouping::default();
                for files in files.chunks(size) {
                    let mut part = Grouping::default();
                    files.iter().for_each(|file| part.add(file));
                    all.merge(part);
                }
                all.finish()
            };
            assert_eq!(in_parts_of(99).iter().map(|group| group.files).sum::<u64>(), count);
            assert!([1, 2, 7].into_iter().all(|size| in_parts_of(size) == in_parts_of(99)));
        }
    }
}
