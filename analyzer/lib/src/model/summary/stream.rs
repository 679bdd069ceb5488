//! The summary of one stream.

use std::collections::BTreeSet;

use super::activity::Activity;
use super::dmtcp::Dmtcp;
use super::file_use::{FileUse, NameChange};
use super::own_io::OwnIo;
use super::passes::Passes;
use super::spill::Spilled;
use crate::read::{Fate, Identity, SharedPath};

#[derive(Clone, Debug)]
pub struct Summary {
    pub identity: Identity,
    pub fate: Fate,
    /// In the order of their beginnings.
    pub uses: Vec<FileUse>,
    pub name_changes: Vec<NameChange>,
    /// The uses and changes that are in neither list.
    pub spilled: Spilled,
    /// The program of a last `exec` that did not fail.
    pub exec: Option<String>,
    /// Each spawned child's pid, as the program saw it, and its program.
    pub spawns: Vec<(i64, String)>,
    pub called_mpi: bool,
    pub last_tick: u64,
    /// The `aux` of its `unseen` marks that concern no file.
    pub unseen: BTreeSet<u64>,
    /// The `aux` and the path of those that do.
    pub unseen_in: BTreeSet<(u64, String)>,
    pub dmtcp: Dmtcp,
    /// Empty unless it was told the application's checkpoint files.
    pub passes: Passes,
    /// The first shards lack it, and the counts of misaligned and repeated requests.
    pub own_io: Option<OwnIo>,
    pub activity: Activity,
}

impl Summary {
    /// Each path that it mapped, once.
    pub fn mapped_paths(&self) -> BTreeSet<&str> {
        let kept = self.uses.iter().filter(|file| file.usage.gist().is_mapped).flat_map(|file| &file.path);
        kept.chain(&self.spilled.mapped).map(SharedPath::as_str).collect()
    }
}
