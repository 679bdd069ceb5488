//! The functions that the library exports. `table` lists them, and each other module serves one family.

mod aio;
mod characters;
mod descriptor;
mod entry;
mod exec;
mod launch;
mod mpi;
mod mpi_files;
mod open;
mod path;
mod process;
mod remote;
mod request;
mod stdio;
mod syscall;
mod table;
mod transfer;
mod under_stdio;

pub use aio::{count_unfinished_requests, forget_parents_requests};
pub use characters::{CharacterRun, has_character_runs, record_character_runs};
pub use process::end_stream_at_exit;
pub use under_stdio::follow_stdio;
