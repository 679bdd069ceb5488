//! Turns traces into a [`Report`] or a [`Status`].
//!
//! Each stream is reduced to a `summary` on its own. The summaries together form a `job`, in which ranks and clocks are
//! settled. From the job come its `files` and its `checkpoints`. Only `analysis` and `status` run these stages, and
//! each stage imports only from the earlier ones. `docs/reference/architecture.md` describes them.

mod analysis;
mod checkpoints;
mod files;
mod job;
mod options;
mod report;
pub mod status;
mod summary;

#[cfg(feature = "internals")]
pub use self::analysis::analyze_streams;
pub use self::analysis::{Trace, TraceEvent, analyze, summarize};
pub use self::checkpoints::Tool;
pub use self::job::RECORD_SUFFIX;
pub use self::options::{Options, PathFilter};
pub use self::report::*;
pub use self::summary::{MAX_SHARDS, Shard, likely_class};
