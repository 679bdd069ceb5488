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
    /// Each with whether each part of its path varies.
    groups: Vec<(FileGroup, Vec<bool>)>,
    places: FxHashMap<(String, FileClass, bool), usize>,
    /// The index of the group of the last file.
    last: usize,
}

impl Grouping {
    pub fn add(&mut self, file: &File) {
        let is_idle = !file.outline().moves_data;
        let path = match file.class {
            FileClass::Image => dmtcp::with_any_process(&file.path),
            _ => file.path.as_str().into(),
        };
        let is_alike = |(group, varies): &mut (FileGroup, Vec<bool>)| {
            (group.class, group.is_idle) == (file.class, is_idle) && compare(&group.name, &path, varies)
        };
        // Files come in the order of their paths, so most belong with the one before.
        if !self.groups.get_mut(self.last).is_some_and(is_alike) {
            self.last = self.find(file, &path, is_idle);
            let (group, varies) = &mut self.groups[self.last];
            compare(&group.name, &path, varies);
        }
        let group = &mut self.groups[self.last].0;
        match group.files {
            0 => {}
            1 => group.few = vec![FileGroup { name: group.example.clone(), ..group.clone() }, FileGroup::of(file)],
            2..MOST_UNFOLDED => group.few.push(FileGroup::of(file)),
            _ => group.few = Vec::new(),
        }
        group.add(file);
    }

    /// The index of the group of `file`, whose name is `path` there.
    fn find(&mut self, file: &File, path: &str, is_idle: bool) -> usize {
        let mut key = (paths::shape(path), file.class, is_idle);
        let is_crowded = self.groups.len() >= MOST_GROUPS && !self.places.contains_key(&key);
        if is_crowded {
            key.0 = "*".into();
        }
        *self.places.entry(key).or_insert_with(|| {
            let (name, example) = (if is_crowded { "*" } else { path }.into(), file.path.clone());
            self.groups.push((FileGroup { name, example, class: file.class, is_idle, ..<_>::default() }, Vec::new()));
            self.groups.len() - 1
        })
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
