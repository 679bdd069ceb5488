//! Turns events into blocks of a trace file, by way of the ring. It knows nothing of descriptors, and of checkpoints
//! only that the process may be restored from a copy of its memory.

pub mod call;
mod flush;
pub mod forks;
mod hold;
mod lane;
mod live;
pub mod options;
pub mod record;
pub mod restorable;
mod ring;
pub mod stream;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod thread;
mod trace_file;
pub mod warn;
mod witness;

pub use flush::{flush_as, flush_now};
pub use live::{LIVE, Phase};
pub use record::count_lost;
pub use thread::Thread;
pub use trace_file::FileName;
pub use witness::count_unrecorded;
