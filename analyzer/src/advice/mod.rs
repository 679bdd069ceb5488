//! Turns a report into decisions: what is wrong, how often to checkpoint, and which run is the better one.

mod compare;
mod costs;
mod daly;
#[cfg(test)]
pub(crate) mod examples;
mod finding;
mod findings;
mod image;
mod interval;
mod launch;
mod spread;

pub use compare::{Comparison, RunFigures, Verdict, compare};
pub use costs::{CostBasis, Costs};
pub use daly::{FailureModel, WallTime};
pub use finding::{Finding, FindingKind};
pub use findings::findings;
pub use image::{ImageAdvice, on_images};
pub use interval::{IntervalAdvice, interval};
pub use launch::{Launch, launch_command};
pub use spread::Spread;
