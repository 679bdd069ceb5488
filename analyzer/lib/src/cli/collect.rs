//! `ckptrace collect`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::output::print;
use crate::capture::collect::{Listing, collect};
use crate::messages::warn;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The trace directory
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let listing = Listing::of(&args.dir).with_context(|| format!("cannot read {}", text::path(&args.dir)))?;
    if listing.is_empty() {
        warn(format_args!("{} holds no trace files", text::path(&args.dir)));
    }
    let collected = collect(&listing);
    let host = text::path(nix::unistd::gethostname()?.as_ref());
    let (recovered, running) = (text::counted(collected.recovered, "ring"), text::count(collected.running));
    print(&format!("{host}: recovered {recovered} of dead processes, copied {running} of running ones\n"))?;
    ensure!(collected.failures.is_empty(), "{}", collected.failures.join("\n"));
    Ok(ExitCode::SUCCESS)
}
