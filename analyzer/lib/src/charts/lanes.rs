//! The rows of the timeline: one for each rank, then one for each other process that has an image.

use super::room::Room;
use crate::model::{LazyList, Process, Role};
use crate::{dmtcp, text};

/// Whose an image is. Sorts as the rows stand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner<'a> {
    Rank(u32),
    /// Known by the name of its image, which outlasts a restart.
    Other(Role, &'a str),
    /// A file of the application's that several processes wrote, or one that is no rank.
    Job(Role),
}

impl<'a> Owner<'a> {
    pub fn new(role: Role, rank: Option<u32>, image_path: &'a str) -> Self {
        let other = if dmtcp::may_be_image(image_path) {
            Self::Other(role, dmtcp::image_name(image_path))
        } else {
            Self::Job(role)
        };
        rank.map_or(other, Self::Rank)
    }
}

pub struct Lanes<'a>(Vec<Owner<'a>>);

/// When a rank's process was there: `[lane, start, end]`.
pub struct Presence(pub usize, pub f64, pub f64);

impl<'a> Lanes<'a> {
    pub fn of(owners: impl Iterator<Item = Owner<'a>>) -> Self {
        let mut owners: Vec<_> = owners.collect();
        owners.sort_unstable();
        owners.dedup();
        Self(owners)
    }

    pub fn find(&self, owner: Owner) -> Option<usize> {
        self.0.binary_search(&owner).ok()
    }

    pub fn labels(&self) -> Vec<String> {
        let label = |owner: &Owner| match *owner {
            Owner::Rank(rank) => format!("rank {rank}"),
            Owner::Other(Role::Other | Role::Rank, image) => text::printable(dmtcp::program_of_image(image)),
            Owner::Job(role) => if role == Role::Rank { "shared" } else { "program" }.into(),
            Owner::Other(role, _) => role.name().into(),
        };
        self.0.iter().map(label).collect()
    }

    /// All or none, since a missing one would look like a rank that had ended.
    pub fn presences(&self, processes: &LazyList<Process>, room: Room) -> Vec<Presence> {
        let presence =
            |process: Process| Some(Presence(self.find(Owner::Rank(process.rank?))?, process.start_s?, process.end_s?));
        let presences: Vec<_> = processes.iter().filter_map(presence).collect();
        if presences.len() <= room.images { presences } else { Vec::new() }
    }
}
