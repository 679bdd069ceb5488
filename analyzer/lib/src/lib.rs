//! The commands of ckptrace: they capture traces, read them, and explain them.
//!
//! Data flows one way: `capture` makes a trace, `read` decodes it, `model` turns it into a report, and `advice`, `view`
//! and `render` put that into words. No Rust item here is an interface; the manual is.

#![deny(unsafe_code)]

mod advice;
mod capture;
mod charts;
mod checkpoint_files;
mod cli;
mod dmtcp;
mod export;
mod file_times;
mod formats;
mod html;
mod image;
mod job;
mod key_index;
mod lists;
mod mana;
mod messages;
mod model;
mod paths;
mod private;
mod progress;
mod read;
mod render;
mod replay;
mod rings;
mod strace;
mod text;
mod timespan;
mod undo;
mod verify;
mod view;
mod write;

pub use self::capture::library::Libraries;
pub use self::cli::main;

/// What the end-to-end tests and the fuzz targets call.
#[cfg(feature = "internals")]
pub mod internals {
    pub use crate::advice::findings;
    pub use crate::checkpoint_files::CheckpointFiles;
    pub use crate::formats::{Condition, inspect_bytes};
    pub use crate::image::parse as parse_image;
    pub use crate::model::{Options, Report, Trace, analyze, analyze_streams};
    pub use crate::read::{Contents, Follower, Inputs};
    pub use crate::render::{Json, text as render_text, verdict as render_verdict};
    pub use crate::rings::blocks_of;
    pub use crate::strace::Import;
    pub use crate::text::seconds;
    pub use crate::undo::{Journals, Undone};
    pub use crate::verify::{CheckStatus, Traces, verify};
    pub use crate::view::Detail;
    pub use crate::write::{TraceWriter, append_block, append_to_file};
}
