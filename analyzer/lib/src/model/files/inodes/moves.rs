//! The renames of large folders. Each is noted once, and not for every file that it moved.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, PoisonError};

use crate::model::summary::NameChange;
use crate::paths;
use crate::read::SharedPath;

/// Of the names that a file had only in passing, between two of its uses, a report lists so many.
const PASSING_NAMES_LISTED: usize = 100;

#[derive(Default)]
pub struct FolderMoves {
    all: Vec<NameChange>,
    /// A folder, some moves, and the names that it had during them. The next file is likely to ask for the same.
    last_asked: Mutex<(String, Range<u32>, BTreeSet<String>)>,
}

/// A file lay at `path` before the first of these moves, and no process looked at it until after the last.
pub struct Ride {
    pub path: SharedPath,
    pub moves: Range<u32>,
}

impl FolderMoves {
    pub fn count(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn add(&mut self, change: NameChange<&str>) {
        self.all.push(change.owned());
    }

    /// The first names that the file had on each of these `rides`, and whether it had more.
    pub fn names<'a>(&self, rides: impl Iterator<Item = &'a Ride>) -> (BTreeSet<String>, bool) {
        let (mut names, mut had_more) = (BTreeSet::new(), false);
        for ride in rides {
            let (folder, name) = split(&ride.path);
            let mut last = self.last_asked.lock().unwrap_or_else(PoisonError::into_inner);
            if (last.0.as_str(), &last.1) != (folder, &ride.moves) {
                *last = (folder.into(), ride.moves.clone(), self.first_folders(ride));
            }
            names.extend(last.2.iter().map(|folder| [folder, name].concat()));
            had_more |= last.2.len() > PASSING_NAMES_LISTED;
        }
        (names, had_more)
    }

    /// Whether the file had some name on this `ride` that `is_wanted`.
    pub fn had_name(&self, ride: &Ride, is_wanted: impl Fn(&str) -> bool) -> bool {
        let (name, mut path) = (split(&ride.path).1, String::new());
        let visit = |folder: &str| {
            path.clear();
            path.extend([folder, name]);
            if is_wanted(&path) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.replay(ride, visit).is_break()
    }

    /// One more than are listed, if there are that many.
    fn first_folders(&self, ride: &Ride) -> BTreeSet<String> {
        let mut folders = BTreeSet::new();
        _ = self.replay(ride, |folder| {
            if !folders.contains(folder) {
                folders.insert(folder.to_owned());
            }
            if folders.len() > PASSING_NAMES_LISTED { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        folders
    }

    /// Calls `visit` with the file's folder as it was before each move that changed it.
    fn replay(&self, ride: &Ride, mut visit: impl FnMut(&str) -> ControlFlow<()>) -> ControlFlow<()> {
        let mut folder = split(&ride.path).0.to_owned();
        for NameChange { from, to, exchange, .. } in &self.all[ride.moves.start as usize..ride.moves.end as usize] {
            let Some(to) = to else { continue };
            let ways = [Some((from, to)), exchange.then_some((to, from))];
            if let Some((from, to)) = ways.into_iter().flatten().find(|(from, _)| paths::is_under(&folder, from)) {
                visit(&folder)?;
                folder.replace_range(..from.len(), to);
            }
        }
        ControlFlow::Continue(())
    }
}

/// The folder with its last slash, and the name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.len() - paths::base(path).len())
}
