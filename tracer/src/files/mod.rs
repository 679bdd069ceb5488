//! Which file a descriptor, a path, a stdio stream or a handle stands for, and where its next request starts.

pub mod aio;
pub mod by_name;
pub mod characters;
mod descriptors;
mod file;
pub mod mappings;
pub mod mpi_handles;
pub mod names;
pub mod queues;
mod recent;
pub mod stdio;

pub use file::{File, duplicate, forget, forget_closed, recheck_appending, share_all};
pub use recent::{Opening, paths_changed};
