//! Formats a report, or an answer, as text or JSON. Every figure comes from the model.

pub mod answer;
mod comparison;
mod image;
mod savings;
mod status;
mod terminal;
mod verdict;

use serde::Serialize;

pub use comparison::{Compared, comparison};
pub use image::images;
pub use savings::savings;
pub use status::status;
pub use verdict::verdict;

use crate::advice::Finding;
use crate::model::Report;
use crate::view;
use crate::view::Detail;

const SCREEN_LINES: usize = 60;

/// The JSON report.
#[derive(Serialize)]
pub struct Json<'a> {
    #[serde(flatten)]
    pub report: &'a Report,
    pub findings: &'a [Finding],
}

/// Unless `detail` asks for more, the last findings shrink to their titles until it fits a screen.
pub fn text(report: &Report, findings: &[Finding], detail: &Detail) -> String {
    let with = |told| view::of(report, findings, told, detail).finish();
    let fewest = if detail.is_brief() { findings.len().min(1) } else { findings.len() };
    let fitting = (fewest + 1..=findings.len()).rev().map(with).find(|shown| shown.lines().count() <= SCREEN_LINES);
    fitting.unwrap_or_else(|| with(fewest))
}
