//! Reduces one stream to a summary, whose size follows the files that it used and not its events.
//!
//! A summary needs nothing from other streams, so any thread or machine can make it. The `reducer` hands each event to
//! the table of file `uses`, and to the trackers of `dmtcp`, of `passes` over a program's own checkpoint files, and of
//! the `survey` from which those are recognised.

mod account;
mod activity;
mod both;
mod class;
mod datasets;
mod dmtcp;
mod file_use;
pub mod gather;
mod live;
mod name_table;
mod open_use;
mod own_io;
mod packing;
mod pass_tracker;
mod passes;
mod pattern;
mod reducer;
mod rounds;
mod sequence;
mod settings;
pub mod shard;
mod spill;
mod spill_file;
mod stream;
mod survey;
mod tally;
mod usage;
mod use_list;
mod uses;

pub use self::account::{Account, KernelLook};
pub use self::both::{Both, READ, WRITE};
pub use self::class::{class_of, likely_class};
pub use self::datasets::{Amount, DatasetUse, Datasets};
pub use self::dmtcp::{Channel, Episode, ImageWrite, Label};
pub use self::file_use::{FileUse, NameChange};
pub use self::live::LiveSummary;
pub use self::name_table::{NameId, NameTable};
pub use self::passes::{Cut, JITTER, Look, Pass, Rename, Sequel};
pub use self::pattern::AccessPattern;
pub use self::settings::Settings;
pub use self::shard::{Header, MAX_SHARDS, Shard};
pub use self::spill::{FileRecord, OpenBatch};
pub use self::stream::Summary;
pub use self::survey::Writing;
pub use self::tally::{Request, Tally, Transfer};
pub use self::usage::{Calls, LayerUse, Span, Spans, Usage};
pub use self::use_list::{Listed, UseOffset, UseView};
pub use self::uses::Uses;
