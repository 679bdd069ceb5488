//! Describes the files and pipes of a job over all its processes, and names the I/O that was not seen.
//!
//! `inodes` tells which uses are of one file, and what that file is called at last. The `catalog` adds up their
//! `counters` whenever a file is asked for.

pub mod blind_spots;
pub mod catalog;
mod counters;
pub mod coverage;
mod datasets;
mod groups;
mod inodes;
pub mod pipes;

pub use self::inodes::{FinalNames, Inodes};
