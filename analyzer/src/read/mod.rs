//! Finds trace files, and turns their bytes into events in order, with wall times.

mod blocks;
mod clock;
mod facts;
mod inputs;
mod lanes;
mod names;
mod stream;

pub use facts::{Fate, Identity, Remark};
pub use inputs::{Inputs, SHARD_SUFFIX, TraceFile};
pub use lanes::Call;
pub use names::{Name, Names};
pub use stream::Stream;

/// Nanoseconds since the Unix epoch, by the clock of one host.
pub type Time = i64;
