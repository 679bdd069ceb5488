//! Finds trace files, and turns their bytes into events in order, with wall times.
//!
//! A file is read twice. Its `blocks` are first sorted into an `index`, which keeps a `ledger` for each stream. Each
//! stream's `lanes` are then decoded on their own, by any thread.

mod blocks;
mod bytes;
mod census;
mod clock;
mod contents;
mod facts;
mod follow;
mod index;
mod inputs;
mod lanes;
mod ledger;
mod names;
pub mod parallel;
mod shared_path;
mod stream;

pub use census::{Census, has_exit};
pub use contents::Contents;
pub use facts::{Fate, Identity, Remark, Shortfall, Witness};
pub use follow::Follower;
pub use inputs::{Inputs, SHARD_SUFFIX, TraceFile};
pub use lanes::Call;
pub use names::{Name, NameSlot, Names};
pub use shared_path::SharedPath;
pub use stream::Stream;

/// Nanoseconds since the Unix epoch, by the clock of one host.
pub type Time = i64;
