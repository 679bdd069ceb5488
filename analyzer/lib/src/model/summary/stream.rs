//! The summary of one stream.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use thin_vec::ThinVec;

use super::account::Account;
use super::activity::Activity;
use super::dmtcp::Dmtcp;
use super::file_use::NameChange;
use super::own_io::OwnIo;
use super::passes::{Passes, Rename};
use super::spill::Spilled;
use super::survey::Survey;
use super::use_list::UseList;
use crate::read::{Fate, Identity};

pub struct Summary {
    pub identity: Identity,
    pub fate: Fate,
    pub uses: UseList,
    pub name_changes: ThinVec<NameChange>,
    pub called_mpi: bool,
    pub last_tick: u64,
    pub dmtcp: Dmtcp,
    /// The first shards lack it, and the counts of misaligned and repeated requests.
    pub own_io: Option<OwnIo>,
    /// Older shards lack it.
    pub account: Option<Box<Account>>,
    /// The program of a last `exec` that did not fail.
    pub exec: Option<Box<str>>,
    /// `None` if all of it is empty.
    pub(super) extras: Option<Box<Extras>>,
}

/// The parts of a summary that most streams lack. A large job has a million streams, so these take no room until
/// needed.
#[derive(Default)]
pub struct Extras {
    /// The uses and name changes that are in neither list of the summary.
    pub spilled: Spilled,
    /// Each spawned child's pid, as the program saw it, and its program.
    pub spawns: Vec<(i64, String)>,
    /// The `aux` of its `unseen` marks that concern no file.
    pub unseen: BTreeSet<u64>,
    /// The `aux` and the path of the marks that concern a file.
    pub unseen_in: BTreeSet<(u64, String)>,
    /// Empty unless the application's checkpoint files were named.
    pub passes: Passes,
    pub survey: Survey,
    /// Empty unless samples were asked for.
    pub activity: Activity,
}

impl Summary {
    pub fn extras(&self) -> &Extras {
        static EMPTY: LazyLock<Extras> = LazyLock::new(Extras::default);
        self.extras.as_deref().unwrap_or(&EMPTY)
    }

    pub fn spilled(&self) -> &Spilled {
        &self.extras().spilled
    }

    pub fn passes(&self) -> &Passes {
        &self.extras().passes
    }

    pub fn survey(&self) -> &Survey {
        &self.extras().survey
    }

    /// Takes in `renames` that passed no hook.
    pub fn add_renames(&mut self, renames: Vec<Rename>) {
        let change =
            |it: &Rename| NameChange { time: it.time, from: it.from.clone(), to: Some(it.to.clone()), exchange: false };
        let extras = self.extras.get_or_insert_default();
        extras.survey.changes.extend(renames.iter().map(change));
        self.name_changes.extend(renames.iter().map(change));
        self.name_changes.sort_by_key(|change| change.time);
        extras.passes.renames.extend(renames);
    }
}

impl Extras {
    pub(super) fn boxed_unless_empty(self) -> Option<Box<Self>> {
        let Self { spilled, spawns, unseen, unseen_in, passes, survey, activity } = &self;
        let are_empty =
            [spilled.batches.len(), spawns.len(), unseen.len(), unseen_in.len(), activity.spans.len()] == [0; 5];
        (!are_empty || !passes.is_empty() || !survey.is_empty()).then(|| Box::new(self))
    }
}
