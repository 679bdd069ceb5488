//! Turns a report into decisions: what is wrong, how often to checkpoint, and which run is the better one.

mod finding;

pub use finding::{Finding, FindingKind};
