//! Follows files through renames and deletions, to tell which uses are of one file and what it is called at last.
//!
//! `timeline` puts the uses and name changes of all streams in order, and `namespace` plays them on the `tree` of
//! paths.

mod census;
mod final_names;
mod inode;
mod moves;
mod namespace;
mod path_order;
mod spilled_names;
mod table;
mod timeline;
mod tree;

pub use self::final_names::FinalNames;
pub use self::inode::{Inode, UseRef};
pub use self::table::Inodes;
