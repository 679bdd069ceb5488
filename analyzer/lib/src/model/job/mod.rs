//! Joins the summaries of all streams into one job: who descends from whom, who is which rank, and one clock.

mod clocks;
mod member;
mod owners;
pub mod processes;
pub mod ranks;
mod records;
mod streams;

pub use self::clocks::{Barrier, clock_offsets, median_time};
pub use self::member::Member;
pub use self::owners::ImageOwners;
pub use self::records::{RECORD_SUFFIX, nothing_in};
pub use self::streams::{Job, clock_shift};
