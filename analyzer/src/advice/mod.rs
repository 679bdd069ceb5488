//! Turns a report into decisions: what is wrong, how often to checkpoint, and which run is the better one.

mod changes;
mod compare;
mod costs;
mod daly;
#[cfg(test)]
pub(crate) mod examples;
mod finding;
mod findings;
mod gate;
mod image;
mod interval;
mod launch;
pub mod lookalikes;
mod savings;
mod scaling;
mod spread;

pub use changes::{Changes, GroupChange, Metric, Metrics, RunMetrics};
pub use compare::{Comparison, RunFigures, Verdict, compare};
pub use costs::{CostBasis, Costs};
pub use daly::{FailureModel, WallTime};
pub use finding::{Finding, FindingKind};
pub use findings::findings;
pub use gate::{Gate, GateResult};
pub use image::{ImageAdvice, on_images};
pub use interval::{IntervalAdvice, interval};
pub use launch::{Launch, launch_command};
pub use savings::{CompressorFigures, Saving, Savings, Storage};
pub use scaling::{Fit, Scaling};
pub use spread::Spread;
