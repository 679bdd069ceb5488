//! Formats a report, or an answer, as text or JSON. Every figure comes from the model.

pub mod answer;
mod checkpoints;
mod comparison;
mod files;
mod image;
mod overview;
mod page;
mod phases;
mod processes;
mod requests;
mod restarts;
mod savings;
mod status;
mod verdict;

use serde::Serialize;

pub use checkpoints::remarks as checkpoint_remarks;
pub use comparison::{Compared, comparison};
pub use image::images;
pub use overview::{answers, cautions, losses, summary};
pub use phases::Bar;
pub use requests::owner;
pub use restarts::outcome as restart_outcome;
pub use savings::savings;
pub use status::status;
pub use verdict::verdict;

use self::page::Page;
use crate::advice::Finding;
use crate::model::Report;

/// What the text report shows beyond its first screen.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    /// The checkpoint to describe, in place of the last complete one.
    pub checkpoint: Option<u32>,
    /// Describe every checkpoint and restart.
    pub history: bool,
    pub images: bool,
    pub files: bool,
    pub processes: bool,
    pub nodes: bool,
    pub system: bool,
}

impl Detail {
    pub fn all() -> Self {
        Self { checkpoint: None, history: true, images: true, files: true, processes: true, nodes: true, system: true }
    }
}

/// The JSON report.
#[derive(Serialize)]
pub struct Json<'a> {
    #[serde(flatten)]
    pub report: &'a Report,
    pub findings: &'a [Finding],
}

pub fn text(report: &Report, findings: &[Finding], detail: &Detail) -> String {
    let mut page = Page::default();
    overview::headline(&mut page, report);
    checkpoints::section(&mut page, report, detail);
    restarts::section(&mut page, report, detail);
    files::section(&mut page, report, detail);
    processes::section(&mut page, report, detail);
    overview::blind_spots(&mut page, report, detail);
    overview::findings(&mut page, findings);
    overview::more(&mut page, report, detail);
    page.finish()
}
