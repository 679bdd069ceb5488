//! Picks the checkpoints from all that lies in a folder. Only those whose names are most like a checkpoint's count.

use std::collections::BTreeSet;
use std::path::Path;

use super::listing::{File, Listing, Origin};
use super::names::Role;
use super::saves::{self, Save};
use super::steps::marks_a_checkpoint;
use crate::formats::Format;

/// How much speaks for it being a checkpoint, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// Only its format.
    Format,
    Numbered,
    Likely,
    Sure,
}

pub struct Choice<'a> {
    /// The newest first.
    pub saves: Vec<Save<'a>>,
    /// Nothing but their formats speaks for them.
    pub is_guess: bool,
    /// Files that might be checkpoints, but less so.
    pub passed_over: Vec<&'a File>,
}

impl<'a> Choice<'a> {
    pub fn of(listing: &'a Listing) -> Self {
        let (mut saves, loose) = saves::in_folders(listing);
        let of_folders: Vec<_> = saves.iter().map(|save| of_folder(listing, save)).collect();
        let loose: Vec<_> = loose.into_iter().map(|file| (file, of_file(listing, file))).collect();
        let Some(best) = of_folders.iter().copied().chain(loose.iter().map(|it| it.1)).max().flatten() else {
            return Self { saves: Vec::new(), is_guess: false, passed_over: Vec::new() };
        };
        // A save that has lost nearly all is known only by the others of its series.
        let chosen = saves.iter().zip(of_folders).filter(|it| it.1 == Some(best));
        let series: BTreeSet<_> = chosen.map(|(save, _)| save.series.clone()).collect();
        saves.retain(|save| series.contains(&save.series));
        let kind = |file: &'a File| (file.folder(), file.name.shape());
        let kinds: BTreeSet<_> = loose.iter().filter(|it| it.1 == Some(best)).map(|it| kind(it.0)).collect();
        let is_chosen = |&(file, likeness): &(&'a File, Option<Likeness>)| {
            kinds.contains(&kind(file)) || likeness.is_some() && file.name.finished.is_empty()
        };
        let (chosen, others): (Vec<_>, Vec<_>) = loose.into_iter().partition(is_chosen);
        saves.extend(saves::among(listing, &chosen.iter().map(|it| it.0).collect::<Vec<_>>()));
        let passed_over = others.iter().filter(|it| it.1.is_some()).map(|it| it.0).collect();
        Self { saves: saves::newest_first(saves), is_guess: best == Likeness::Format, passed_over }
    }
}

fn of_folder(listing: &Listing, save: &Save) -> Option<Likeness> {
    let is_told = save.steps.iter().any(|step| matches!(step.role, Role::Step | Role::Saved));
    let of_member = |file: &&File| match of_file(listing, file) {
        _ if marks_a_checkpoint(file) => Some(Likeness::Sure),
        likeness if file.origin != Origin::Found => likeness,
        _ if file.name.is_document() || file.name.says_input() => None,
        _ if is_told && file.format.is_some() => Some(Likeness::Sure),
        likeness if is_told => likeness.max(Some(Likeness::Likely)),
        Some(Likeness::Likely) if file.format.is_some() => Some(Likeness::Sure),
        likeness => likeness.map(|likeness| likeness.max(Likeness::Numbered)),
    };
    save.files.iter().map(of_member).max().flatten()
}

/// `None` for a log, an input or the like.
fn of_file(listing: &Listing, file: &File) -> Option<Likeness> {
    let name = &file.name;
    if file.origin != Origin::Found || file.format.is_some_and(Format::is_for_restarts) {
        return Some(Likeness::Sure);
    }
    let place = says_checkpoint(listing, file.folder());
    let is_excluded = !name.says_checkpoint() && (name.says_input() || place == Some(false));
    if is_excluded || name.is_document() && matches!(file.format, None | Some(Format::Gzip)) {
        return None;
    }
    let is_series = name.has(Role::Step) || name.is_numbered() && (name.says_state() || place == Some(true));
    let is_archive = file.format == Some(Format::Gzip) || name.finished.ends_with(".zip");
    match file.format {
        None if name.says_checkpoint() && name.is_numbered() => Some(Likeness::Sure),
        None => (name.says_checkpoint() || is_series).then_some(Likeness::Likely),
        _ if name.says_checkpoint() || name.says_latest() || is_series => Some(Likeness::Sure),
        _ if name.says_save() || place == Some(true) || name.finished.is_empty() => Some(Likeness::Likely),
        _ if is_archive => None,
        _ => Some(if name.is_numbered() { Likeness::Numbered } else { Likeness::Format }),
    }
}

/// What the nearest folder that says anything says: that it holds checkpoints, or inputs.
fn says_checkpoint(listing: &Listing, folder: &Path) -> Option<bool> {
    listing.upwards_from(folder).find_map(|(path, folder)| match &folder.name {
        name if name.says_checkpoint() => Some(true),
        name => (name.says_input() && path != listing.top).then_some(false),
    })
}
