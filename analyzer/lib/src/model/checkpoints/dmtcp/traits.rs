//! How DMTCP and MANA, which is built on it, differ.

use std::path::Path;

use crate::model::checkpoints::traits::{Tool, Traits, Words};
use crate::model::report::CheckpointSource;
use crate::{dmtcp, mana};

const WORDS: Words = Words {
    source: "DMTCP",
    writer: "DMTCP",
    file: "image",
    files_heading: "Images",
    files_subject: "Images",
    number: "generation",
    whose: "",
};

pub const PLAIN_TOOL: Tool = Tool {
    name: "DMTCP",
    source: CheckpointSource::Dmtcp,
    launch: dmtcp::LAUNCH,
    restart: dmtcp::RESTART,
    wraps_each_rank: false,
    has_gzip: true,
    takes_spaces: true,
    compares_vdso: true,
    messages: [2.0, 1.0, 2.0],
};

pub const MANA_TOOL: Tool = Tool {
    name: "MANA",
    source: CheckpointSource::Dmtcp,
    launch: mana::LAUNCH,
    restart: mana::RESTART,
    wraps_each_rank: true,
    has_gzip: false,
    takes_spaces: false,
    compares_vdso: false,
    // MANA's ranks agree through the coordinator on where to stop.
    messages: [72.0, 5.0, 5.0],
};

pub const DMTCP: Traits = Traits { words: WORDS, tool: Some(PLAIN_TOOL) };
pub const MANA: Traits = Traits { words: WORDS, tool: Some(MANA_TOOL) };

impl Tool {
    /// The tool that made the images at `paths`, whose headers name these `programs`.
    pub fn of_images<'a>(
        mut programs: impl Iterator<Item = &'a str>,
        mut paths: impl Iterator<Item = &'a Path>,
    ) -> &'static Self {
        let is_in_rank_folder = |path: &Path| mana::rank_of(path.as_os_str().as_encoded_bytes()).is_some();
        if programs.any(mana::is_loader) || paths.any(is_in_rank_folder) { &MANA_TOOL } else { &PLAIN_TOOL }
    }
}
