//! Who took a checkpoint. `checkpoints::traits` says how they differ.

use serde::Serialize;

/// Who wrote a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckpointSource {
    #[default]
    Dmtcp,
    Application,
}

/// The tool whose commands start the job. MANA's images are DMTCP's too, so these two have one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Checkpointer {
    #[default]
    Dmtcp,
    Mana,
    Application,
}
