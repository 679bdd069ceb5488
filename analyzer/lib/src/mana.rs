//! The names of MANA's programs and files. No other module of the analyzer spells them.

use std::path::Path;

use ckptrace_shared::programs::{self, MANA_LOADER, base_name};

use crate::dmtcp;

pub const LAUNCH: &str = "mana_launch";
pub const RESTART: &str = "mana_restart";
/// Every rank's folder, for a shell.
pub const FOLDER_PATTERN: &str = "ckpt_rank_*";
/// Beside the image of a rank that had opened a file by MPI-IO.
pub const MPI_FILES: &str = "mpi_files.mana";

/// The names of the commands that start a rank, joined by a space.
pub fn commands() -> String {
    format!("{LAUNCH} {RESTART}")
}

/// Whether `program` is the one that every rank runs, and that reads an image at a restart.
pub fn is_loader(program: impl AsRef<[u8]>) -> bool {
    base_name(program.as_ref()) == MANA_LOADER.as_bytes()
}

/// Whether `path` has the name of an image that was made under MANA.
pub fn is_image(path: &str) -> bool {
    is_loader(dmtcp::program_of_image(path))
}

/// The rank whose folder holds `path`.
pub fn rank_of(path: impl AsRef<[u8]>) -> Option<u32> {
    programs::rank_of_folder(path.as_ref())
}

/// The rank that `folder` is of.
pub fn rank_of_folder(folder: &Path) -> Option<u32> {
    rank_of(folder.join("image").as_os_str().as_encoded_bytes()).filter(|_| folder.is_dir())
}

pub fn folder_of_rank(rank: u32) -> String {
    format!("ckpt_rank_{rank}")
}
