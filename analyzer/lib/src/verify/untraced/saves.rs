//! Divides files into checkpoints: by their folders, by the steps in their names, or else by their words and times.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::listing::{File, Folder, Listing, Origin, common_folder};
use super::names::{Name, Number, Role};
use super::steps::{Numbering, step_folders};
use crate::file_times::SECOND;
use crate::formats::Format;
use crate::read::Time;

/// Files whose names tell nothing are of one checkpoint while they follow each other this closely.
const LONGEST_GAP: Time = 60 * SECOND;
/// A program that saves under two or three names in turn numbers them up to this.
const LAST_SLOT: u64 = 2;

/// The files of one checkpoint.
pub struct Save<'a> {
    /// In the order of their paths.
    pub files: Vec<&'a File>,
    pub folder: PathBuf,
    /// Set if the checkpoint is that folder, and not just some files in it.
    pub own_folder: Option<&'a Folder>,
    /// The same for checkpoints that a job wrote one after the other.
    pub series: PathBuf,
    pub steps: Vec<Number>,
    pub may_be_a_rank: bool,
}

impl Save<'_> {
    pub fn path(&self) -> &Path {
        self.files.first().filter(|_| self.own_folder.is_none()).map_or(&self.folder, |file| &file.path)
    }

    pub fn written(&self) -> Option<Time> {
        self.files.iter().map(|file| file.modified).max().or(self.own_folder.map(|folder| folder.modified))
    }

    /// What `file` has in common with its like in other ranks and checkpoints.
    pub fn shape_of(&self, file: &File) -> PathBuf {
        let within = file.folder().strip_prefix(&self.folder).unwrap_or(file.folder());
        within.iter().map(|name| Name::of(Path::new(name)).shape()).chain([file.name.shape()]).collect()
    }

    /// What orders it in its series, if its numbers do.
    fn order(&self) -> Option<Vec<u64>> {
        let told = self.steps.iter().filter(|step| matches!(step.role, Role::Step | Role::Date));
        match (told.map(|step| step.value).collect::<Vec<_>>(), &self.steps[..]) {
            (told, _) if !told.is_empty() => Some(told),
            (_, [only]) => Some(vec![only.value]),
            _ => None,
        }
    }
}

/// Returns the checkpoints that have folders of their own, and the files that lie in none of those.
pub fn in_folders(listing: &Listing) -> (Vec<Save<'_>>, Vec<&File>) {
    let steps = step_folders(listing);
    let home_of = |folder| listing.upwards_from(folder).filter(|it| steps.contains(it.0)).last();
    // Each rank may have its own folder of steps.
    let mut groups = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    let key = |(path, folder): (&Path, &Folder)| (without_ranks(listing, path), folder.name.is_temporary);
    for home in steps.iter().filter_map(|path| home_of(path).filter(|home| home.0 == *path)) {
        groups.entry(key(home)).or_default().0.push(home);
    }
    let mut loose = Vec::new();
    for file in &listing.files {
        match home_of(file.folder()) {
            Some(home) => groups.entry(key(home)).or_default().1.push(file),
            None => loose.push(file),
        }
    }
    let saves = groups.into_iter().map(|((joint_path, _), (homes, files))| {
        let folder = homes[0].1;
        let is_step = |number: &&Number| !matches!(number.role, Role::Rank | Role::Total | Role::Fixed);
        let is_whole_folder = homes.len() == 1 && files.iter().all(|file: &&File| file.origin != Origin::Named);
        Save {
            files,
            folder: common_folder(homes.iter().map(|home| home.0)).into(),
            own_folder: is_whole_folder.then_some(folder),
            series: joint_path.with_file_name(folder.name.shape()),
            steps: folder.name.numbers.iter().filter(is_step).copied().collect(),
            may_be_a_rank: false,
        }
    });
    (saves.collect(), loose)
}

fn without_ranks(listing: &Listing, folder: &Path) -> PathBuf {
    let names: Vec<_> = listing.upwards_from(folder).map(|it| it.1.name.without_ranks()).collect();
    names.iter().rev().collect()
}

/// What the files of one checkpoint have in common, beside their folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Bond {
    Step(Vec<u64>, String),
    /// As model.pt and optimizer.pt.
    Parts(String),
    Name(String),
    Time,
}

/// Divides `files`, which lie in no folder of a step.
pub fn among<'a>(listing: &Listing, files: &[&'a File]) -> Vec<Save<'a>> {
    let bases: BTreeSet<_> = files.iter().filter(|it| it.format == Some(Format::Lammps)).map(|it| &*it.path).collect();
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for &file in files {
        let name = lammps_base(file, &bases).unwrap_or_else(|| file.name.clone());
        let roles: Vec<_> = name.numbers.iter().map(|number| number.role as u8).collect();
        families.entry((without_ranks(listing, file.folder()), name.shape(), roles)).or_default().push((file, name));
    }
    let paths: BTreeSet<_> = files.iter().map(|file| &*file.path).collect();
    let mut groups = BTreeMap::new();
    for ((series, ..), family) in families {
        let numbering = Numbering::of(&family.iter().map(|(file, name)| (name, file.modified)).collect::<Vec<_>>());
        for (file, name) in family {
            let steps: Vec<_> = numbering.steps.iter().map(|&place| name.numbers[place]).collect();
            // A draft beside the finished file is of a later save.
            let is_redone = name.is_temporary && paths.contains(&*file.path.with_file_name(&name.finished));
            let in_draft = listing.upwards_from(file.folder()).any(|it| it.1.name.is_temporary && it.0 != listing.top);
            let key = (series.clone(), bond(file, &name, &steps, &numbering), is_redone || in_draft);
            groups.entry(key).or_insert((Vec::new(), steps, numbering.may_be_ranks)).0.push(file);
        }
    }
    let mut saves = Vec::new();
    for ((series, bond, _), (mut files, steps, may_be_a_rank)) in groups {
        files.sort_by_key(|file| file.modified);
        for files in files.chunk_by(|a, b| bond != Bond::Time || b.modified.saturating_sub(a.modified) <= LONGEST_GAP) {
            let mut files = files.to_vec();
            files.sort_by_key(|file| &file.path);
            let folder = common_folder(files.iter().map(|file| file.folder())).into();
            saves.push(Save {
                files,
                folder,
                own_folder: None,
                series: series.clone(),
                steps: steps.clone(),
                may_be_a_rank,
            });
        }
    }
    saves
}

fn bond(file: &File, name: &Name, steps: &[Number], numbering: &Numbering) -> Bond {
    let stands_alone = name.says_checkpoint() || name.says_latest() || name.says_save() || name.finished.is_empty();
    if !steps.is_empty() {
        Bond::Step(steps.iter().map(|step| step.value).collect(), name.copy_words())
    } else if name.says_part() {
        Bond::Parts(name.shared_words())
    } else if stands_alone || file.origin == Origin::Named || file.format.is_some_and(Format::is_for_restarts) {
        Bond::Name(name.with_numbers(|place, _| numbering.ranks.contains(&place).then(|| "*".into())))
    } else {
        Bond::Time
    }
}

/// LAMMPS puts "base" in one name of a checkpoint where the others have a rank.
fn lammps_base(file: &File, bases: &BTreeSet<&Path>) -> Option<Name> {
    let as_base = |at| file.name.with_numbers(|place, _| (place == at).then(|| "base".into()));
    let mut names = (0..file.name.numbers.len()).map(as_base);
    names.find(|name| bases.contains(&*file.path.with_file_name(name))).map(|name| Name::new(&name))
}

/// GROMACS copies state.cpt to state_prev.cpt after it has written the new state, so the older one has the later time.
fn times_of(saves: &[Save]) -> Vec<Option<Time>> {
    let names: Vec<_> = saves.iter().map(|save| (save, Name::of(save.path()))).collect();
    let current = names.iter().filter(|(_, name)| !name.says_older() && !name.is_temporary);
    let current: BTreeMap<_, _> =
        current.map(|(save, name)| ((save.path().parent(), name.without_age()), save)).collect();
    let times = names.iter().map(|(save, name)| {
        let newer = current.get(&(save.path().parent(), name.without_age())).filter(|_| name.says_older());
        let limit = newer.and_then(|newer| newer.written()).map_or(Time::MAX, |time| time.saturating_sub(1));
        save.written().map(|time| time.min(limit))
    });
    times.collect()
}

/// By their times. A copy loses those, so within a series the steps decide.
pub fn newest_first(saves: Vec<Save>) -> Vec<Save> {
    let times = times_of(&saves);
    let mut timed: Vec<_> = times.into_iter().zip(saves).collect();
    timed.sort_by_cached_key(|(time, save)| Reverse((*time, save.order())));
    let saves: Vec<_> = timed.into_iter().map(|(_, save)| save).collect();
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for (place, save) in saves.iter().enumerate().filter(|(_, save)| save.order().is_some()) {
        let kind = save.files.first().filter(|_| save.own_folder.is_none()).map(|file| file.name.shape());
        series.entry((&save.series, kind)).or_default().push(place);
    }
    let mut new_places: Vec<_> = (0..saves.len()).collect();
    for places in series.into_values() {
        let is_slot = |step: &Number| step.role != Role::Step && step.value <= LAST_SLOT;
        if !places.iter().all(|&place| saves[place].steps.iter().all(is_slot)) {
            let mut by_step = places.clone();
            by_step.sort_by_cached_key(|&place| Reverse(saves[place].order()));
            by_step.into_iter().zip(places).for_each(|(old, new)| new_places[old] = new);
        }
    }
    let mut placed: Vec<_> = new_places.into_iter().zip(saves).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, save)| save).collect()
}
