//! The table of checkpointers.

use super::application::APPLICATION;
use super::dmtcp::{DMTCP, MANA};
use super::traits::{Tool, Traits};
use crate::model::report::{CheckpointSource, Checkpointer};

impl Checkpointer {
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::Dmtcp => &DMTCP,
            Self::Mana => &MANA,
            Self::Application => &APPLICATION,
        }
    }

    pub fn tool(self) -> Option<&'static Tool> {
        self.traits().tool.as_ref()
    }
}

impl CheckpointSource {
    /// The traits of its first checkpointer. The others differ from it only in their tools.
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::Dmtcp => &DMTCP,
            Self::Application => &APPLICATION,
        }
    }
}
