//! Turns a report into decisions: what is wrong, how often to checkpoint, and which run is the better one.

mod archive;
mod changes;
mod compare;
mod costs;
mod daly;
#[cfg(test)]
pub(crate) mod examples;
mod finding;
mod findings;
mod gaps;
mod gate;
mod image;
mod interval;
mod lines;
pub mod lookalikes;
mod savings;
mod scaling;
mod speed_ups;
mod spread;

pub use changes::{Changes, GroupChange, Metric, RunMetrics};
pub use compare::{Comparison, RunFigures, compare};
pub use costs::{CostBasis, Costs};
pub use daly::{FailureModel, WallTime};
pub use finding::{Finding, FindingKind};
pub use findings::findings;
pub use gate::{Gate, GateResult};
pub use image::image_notes;
pub use interval::{IntervalAdvice, interval};
pub use lines::{Change, Line, Lines};
pub use savings::{CompressorFigures, Saving, Savings, Storage};
pub use scaling::{Fit, Scaling};
pub use spread::Spread;
