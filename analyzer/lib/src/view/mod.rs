//! What a report says, in what order and in which words. The terminal and the HTML page both show just this.

pub mod checkpoints;
mod coverage;
mod datasets;
mod files;
mod findings;
mod one_file;
mod overview;
pub(crate) mod page;
mod phases;
mod processes;
pub(crate) mod requests;
mod restarts;

pub use checkpoints::remarks as checkpoint_remarks;
pub use overview::losses;
pub use page::{Block, Page, Part, Section};
pub use phases::Bar;
pub use restarts::outcome as restart_outcome;

use crate::advice::Finding;
use crate::model::Report;

/// What the report shows beyond its first screen.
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
    /// The rows of each table, on a page that scrolls.
    pub rows: Option<usize>,
}

impl Detail {
    pub fn all() -> Self {
        Self { history: true, images: true, files: true, processes: true, nodes: true, system: true, ..Self::default() }
    }

    /// Whether nothing was asked for that a screen cannot hold.
    pub fn is_brief(&self) -> bool {
        !(self.history
            || self.images
            || self.files
            || self.processes
            || self.nodes
            || self.system
            || self.rows.is_some())
    }

    /// How to see what was left out.
    fn hint(&self, flag: &'static str) -> &'static str {
        if self.rows.is_some() { "--format json" } else { flag }
    }
}

/// Of the findings after the first `told`, only the titles are given.
pub fn of(report: &Report, findings: &[Finding], told: usize, detail: &Detail) -> Page {
    let mut page = Page::default();
    overview::headline(&mut page, report);
    checkpoints::section(&mut page, report, detail);
    restarts::section(&mut page, report, detail);
    files::section(&mut page, report, detail);
    datasets::section(&mut page, report, detail);
    processes::section(&mut page, report, detail);
    overview::blind_spots(&mut page, report, detail);
    findings::section(&mut page, findings, told);
    overview::more(&mut page, report, detail);
    page
}
