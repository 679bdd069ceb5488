//! Puts files whose paths differ only by their numbers into groups.

use rustc_hash::FxHashMap;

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
}

impl Grouping {
    /// System files belong to no group.
    pub fn add(&mut self, file: &File) {
        if file.system {
            return;
        }
        let is_idle = !file.outline().moves_data;
        let path = match file.class {
            FileClass::Image => dmtcp::with_any_process(&file.path),
            _ => file.path.as_str().into(),
        };
        let mut key = (paths::shape(&path), file.class, is_idle);
        let is_crowded = self.groups.len() >= MOST_GROUPS && !self.places.contains_key(&key);
        if is_crowded {
            key.0 = "*".into();
        }
        let place = *self.places.entry(key).or_insert_with(|| {
            let (name, example) = (if is_crowded { "*" } else { &path }.into(), file.path.clone());
            self.groups.push((FileGroup { name, example, class: file.class, is_idle, ..<_>::default() }, Vec::new()));
            self.groups.len() - 1
        });
        let (group, varies) = &mut self.groups[place];
        if group.files > 0 && !is_crowded {
            varies.resize(paths::around_numbers(&path).count(), false);
            let parts = paths::around_numbers(&group.name).zip(paths::around_numbers(&path));
            varies.iter_mut().zip(parts).for_each(|(varies, (ours, theirs))| *varies |= ours != theirs);
        }
        match group.files {
            0 => {}
            1 => group.few = vec![FileGroup { name: group.example.clone(), ..group.clone() }, FileGroup::of(file)],
            2..MOST_UNFOLDED => group.few.push(FileGroup::of(file)),
            _ => group.few = Vec::new(),
        }
        group.add(file);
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
