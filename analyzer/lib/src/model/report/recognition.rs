//! Which files were taken for the program's own checkpoints without the user naming them, and why.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recognition {
    /// What `--checkpoint-files` would be given for the same result.
    pub globs: Vec<String>,
    /// Those that hold for any of the files.
    pub signs: Vec<Sign>,
    /// Why they are only suggested. `None` if they count as checkpoints.
    pub doubt: Option<Doubt>,
}

/// Something that checkpoints do, and other output seldom does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sign {
    Named,
    Resumed,
    Periodic,
    Renamed,
    Synced,
    Replacing,
    AllRanks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    FewSigns,
    Rivals,
    NoGlob,
    OtherCheckpoints,
    Shards,
}

impl Sign {
    /// What follows "they are".
    fn words(self) -> &'static str {
        match self {
            Self::Named => "named like checkpoints",
            Self::Resumed => "read at the start of a run",
            Self::Periodic => "written at intervals",
            Self::Renamed => "renamed into place",
            Self::Synced => "synced",
            Self::Replacing => "replaced by later ones",
            Self::AllRanks => "written by several ranks",
        }
    }
}

impl Doubt {
    pub fn words(self) -> &'static str {
        match self {
            Self::FewSigns => "that is too little to be sure",
            Self::Rivals => "other files look just as much like checkpoints",
            Self::NoGlob => "other files have names too like theirs",
            Self::OtherCheckpoints => "the job has checkpoints of another kind",
            Self::Shards => "the shards did not all follow them",
        }
    }
}

impl Recognition {
    pub fn is_taken(&self) -> bool {
        self.doubt.is_none()
    }

    /// What follows "they are".
    pub fn reasons(&self) -> String {
        match Vec::from_iter(self.signs.iter().map(|sign| sign.words())).split_last() {
            Some((last, [])) => (*last).into(),
            Some((last, others)) => format!("{} and {last}", others.join(", ")),
            None => "written more than once".into(),
        }
    }
}
