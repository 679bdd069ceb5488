//! How a program's own checkpoints differ from a tool's.

use crate::model::checkpoints::traits::{Traits, Words};

pub const APPLICATION: Traits = Traits {
    words: Words {
        source: "application",
        writer: "The program",
        file: "file",
        files_heading: "Files",
        files_subject: "Checkpoint files",
        number: "checkpoint",
        whose: ", the program's own,",
    },
    tool: None,
};
