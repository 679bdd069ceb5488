//! Tells steps from ranks, in the numbers of files and of folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::listing::{File, Folder, Listing};
use super::names::{Name, Role};
use crate::formats::{self, Format};
use crate::lists;
use crate::read::Time;

/// Orbax writes this into the folder of each checkpoint.
const ORBAX_MARK: &str = "_CHECKPOINT_METADATA";

/// The numbers in the names of a family: files of one folder whose names differ only in those.
pub struct Numbering {
    /// The places of the numbers that tell one checkpoint from another.
    pub steps: Vec<usize>,
    /// The places of those that tell the files of one checkpoint apart.
    pub ranks: Vec<usize>,
    /// Its one step counts from 0, as ranks would.
    pub may_be_ranks: bool,
}

/// A file's name and time.
type Member<'a> = (&'a Name, Time);

impl Numbering {
    pub fn of(family: &[Member]) -> Self {
        let name = family[0].0;
        let places = |roles: &[Role]| -> Vec<_> {
            (0..name.numbers.len()).filter(|&place| roles.contains(&name.numbers[place].role)).collect()
        };
        let values = |place: usize| lists::sorted(family.iter().map(|it| it.0.numbers[place].value));
        let (mut ranks, told) = (places(&[Role::Rank]), places(&[Role::Step, Role::Date]));
        let (mut open, constant): (Vec<_>, Vec<_>) =
            places(&[Role::Saved, Role::Bare]).into_iter().partition(|&place| values(place).len() > 1);
        let follows_step = |place| constant.iter().any(|&at| at < place && name.numbers[at].role == Role::Saved);
        let mut may_be_ranks = false;
        // Ranks mostly come last, so the last numbers are tried first.
        for place in open.clone().into_iter().rev() {
            let (values, others) = (values(place), [&told[..], &open].concat());
            let others: Vec<_> = others.into_iter().filter(|&other| other != place).collect();
            let is_rank = match values[0] {
                _ if !is_dense(&values) => false,
                first if others.is_empty() => {
                    let is_possible = first == 0 && ranks.is_empty();
                    may_be_ranks = is_possible;
                    is_possible && (follows_step(place) || !are_in_order(&spans(family, &[place])))
                }
                first => {
                    let (groups, as_steps) = (spans(family, &others), spans(family, &[place]));
                    let is_better_step = are_in_order(&as_steps) && !are_in_order(&groups);
                    groups.len() < spans(family, &[&others[..], &[place]].concat()).len()
                        && (!told.is_empty() || are_in_order(&groups) || first == 0 && !is_better_step)
                }
            };
            if is_rank {
                may_be_ranks = false;
                ranks.push(place);
                open.retain(|&other| other != place);
            }
        }
        let steps = lists::sorted([told, open].concat());
        Self { steps: if steps.is_empty() { constant } else { steps }, ranks, may_be_ranks }
    }
}

/// Whether sorted `values` count from 0 or 1, with few gaps.
fn is_dense(values: &[u64]) -> bool {
    values.first() <= Some(&1) && values.last() <= Some(&(values.len() as u64 * 3 / 2))
}

/// The first and last time of the members that have the same numbers at `places`, in the order of those.
fn spans(family: &[Member], places: &[usize]) -> Vec<(Time, Time)> {
    let mut spans = BTreeMap::<Vec<u64>, (Time, Time)>::new();
    for &(name, time) in family {
        let span = spans.entry(places.iter().map(|&place| name.numbers[place].value).collect()).or_insert((time, time));
        *span = (span.0.min(time), span.1.max(time));
    }
    spans.into_values().collect()
}

fn are_in_order(spans: &[(Time, Time)]) -> bool {
    spans.windows(2).all(|pair| pair[0].1 <= pair[1].0)
}

/// Whether its writer puts it only into the folder of one checkpoint.
pub fn marks_a_checkpoint(file: &File) -> bool {
    formats::is_dcp_data(&file.path) || file.format == Some(Format::DcpIndex) || file.name.finished == ORBAX_MARK
}

/// The folders that hold one checkpoint each. One may lie within another.
pub fn step_folders(listing: &Listing) -> BTreeSet<&Path> {
    let mut found: BTreeSet<_> = listing.files.iter().filter(|it| marks_a_checkpoint(it)).map(File::folder).collect();
    let mut series = BTreeMap::<PathBuf, Vec<&Path>>::new();
    for (path, Folder { name, .. }) in &listing.folders {
        // The top is often a folder of the user's, with any number in its name.
        if is_telling(name) || name.is_numbered() && *path != listing.top && !name.is_random() {
            series.entry(path.with_file_name(name.shape())).or_default().push(path);
        } else if name.says_one_save() && holds_only_parts(listing, path) {
            found.insert(path);
        }
    }
    // Folders such as case1 and case2 may be whole jobs, whose checkpoints lie among their other files.
    let is_of_a_job =
        |file: &File| file.name.says_older() || matches!(file.format, Some(Format::Gromacs | Format::Lammps));
    let are_jobs = |folders: &[&Path]| {
        !is_telling(&listing.folders[folders[0]].name)
            && (folders.len() == 1 || folders.iter().any(|folder| listing.files_below(folder).any(is_of_a_job)))
    };
    found.extend(series.into_values().filter(|it| !are_jobs(it) && !hold_several(listing, it)).flatten());
    found
}

fn is_telling(name: &Name) -> bool {
    name.has(Role::Step) || name.has(Role::Saved) || name.is_only_a_number()
}

/// The names of `file`, and of the folders between it and `folder`.
fn names_below<'a>(listing: &'a Listing, folder: &'a Path, file: &'a File) -> impl Iterator<Item = &'a Name> {
    listing.upwards_from(file.folder()).take_while(move |it| it.0 != folder).map(|it| &it.1.name).chain([&file.name])
}

/// Whether no name below `folder` tells one save from another.
fn holds_only_parts(listing: &Listing, folder: &Path) -> bool {
    let files = listing.files_below(folder).filter(|file| file.format.is_some() || !file.name.is_document());
    let mut names = files.flat_map(|file| names_below(listing, folder, file)).peekable();
    names.peek().is_some() && names.all(|name| !(name.is_numbered() || name.says_one_save() || name.is_temporary))
}

/// Whether the numbers of `folders` are those of jobs or the like, with steps only in the names below them.
fn hold_several(listing: &Listing, folders: &[&Path]) -> bool {
    let own = &listing.folders[folders[0]].name;
    // For each number in the names below: its role, all its values, and whether it varies within one folder.
    let mut columns = BTreeMap::<(String, usize), (Role, BTreeSet<u64>, bool)>::new();
    for &folder in folders {
        let mut first = BTreeMap::new();
        for file in listing.files_below(folder).filter(|file| file.format.is_some() || file.name.says_checkpoint()) {
            for name in names_below(listing, folder, file).filter(|name| !name.is_random()) {
                for (place, number) in name.numbers.iter().enumerate() {
                    let key = (name.shape(), place);
                    let varies = *first.entry(key.clone()).or_insert(number.value) != number.value;
                    let column = columns.entry(key).or_insert((number.role, BTreeSet::new(), false));
                    column.1.insert(number.value);
                    column.2 |= varies;
                }
            }
        }
    }
    let is_lone_number = folders.len() == 1 && !own.has(Role::Saved);
    columns.into_values().filter(|column| column.2).any(|(role, values, _)| match role {
        Role::Step | Role::Date => true,
        Role::Saved | Role::Bare if !own.has(Role::Step) => {
            !is_dense(&Vec::from_iter(values.iter().copied()))
                || is_lone_number && role == Role::Saved && !values.contains(&0)
        }
        _ => false,
    })
}
