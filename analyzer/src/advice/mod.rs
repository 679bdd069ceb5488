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
mod spread;

pub use compare::{Comparison, RunFigures, Verdict, compare};
pub use costs::{CostBasis, Costs};
pub use daly::{FailureModel, WallTime};
pub use finding::{Finding, FindingKind};
pub use findings::findings;
pub use image::{ImageAdvice, on_images};
pub use interval::{IntervalAdvice, interval};
pub use spread::Spread;

/// A `dmtcp_launch` line with these options, for the user to put their own command in.
pub fn launch_command(options: &str) -> String {
    format!("{} {options} YOUR_COMMAND", crate::dmtcp::LAUNCH)
}
