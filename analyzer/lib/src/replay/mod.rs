//! Repeats a checkpoint's writes and its restart's reads on other storage.

mod cache;
mod perform;
mod plan;
mod requests;
mod scratch;
mod verdict;

use std::path::Path;

use anyhow::Result;

pub use plan::{Plan, Selection};
pub use verdict::{Overhead, Replay, Side};

/// Carries out `plan` in a new folder under `target`. A signal ends the process only once that folder is gone.
pub fn replay(plan: &Plan, target: &Path) -> Result<Replay> {
    let scratch = scratch::Scratch::new(target, plan.write_bytes())?;
    let timings = perform::perform(plan, &scratch);
    let in_memory = scratch.in_memory;
    scratch.remove()?;
    Ok(Replay::of(plan, &timings?, target, in_memory))
}
