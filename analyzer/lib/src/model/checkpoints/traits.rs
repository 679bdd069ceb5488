//! All that the rest of the analyzer needs to know of a checkpointer. Each checkpointer fills in every field.

use crate::model::report::CheckpointSource;

pub struct Traits {
    pub words: Words,
    /// The tool that saves each process as an image. `None` if the program writes its own files.
    pub tool: Option<Tool>,
}

/// How outputs speak of its checkpoints.
pub struct Words {
    /// The name of its source, in a table.
    pub source: &'static str,
    /// The subject of a sentence on who writes its files.
    pub writer: &'static str,
    /// What one of its files is called.
    pub file: &'static str,
    /// Its files, in a heading that goes on to name the checkpoint.
    pub files_heading: &'static str,
    /// Its files, as the subject of a sentence.
    pub files_subject: &'static str,
    /// What the number of a checkpoint on disk counts.
    pub number: &'static str,
    /// What follows a checkpoint's number to say whose it is, with its commas.
    pub whose: &'static str,
}

pub struct Tool {
    pub name: &'static str,
    pub source: CheckpointSource,
    /// The programs that launch a job and restart it.
    pub launch: &'static str,
    pub restart: &'static str,
    /// The MPI launcher starts the tool once for each rank, and each rank's image has a folder of its own. The tool
    /// then saves neither the launcher nor the MPI library, with its sockets and other descriptors.
    pub wraps_each_rank: bool,
    /// It can restart from a compressed image.
    pub has_gzip: bool,
    /// The path of a checkpoint may hold a space.
    pub takes_spaces: bool,
    /// Its restart refuses an image that was made with another vDSO.
    pub compares_vdso: bool,
    /// The most messages that wait for an acknowledgement in the phases `suspend`, `prepare` and `wait`.
    pub messages: [f64; 3],
}

impl Traits {
    /// Whether its checkpoints are images of processes, and not files that the program wrote.
    pub fn has_images(&self) -> bool {
        self.tool.is_some()
    }
}
