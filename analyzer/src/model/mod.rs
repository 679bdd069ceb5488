//! Turns traces into a [`Report`].

mod options;
mod report;

use std::path::Path;

use anyhow::Result;

pub use options::Options;
pub use report::*;

/// The report on `paths`: trace directories, trace files or shard summaries.
pub fn analyze(_paths: &[impl AsRef<Path>], _options: &Options) -> Result<Report> {
    anyhow::bail!("not built yet")
}
