//! `ckptrace demo`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::output::print;
use crate::advice::{self, Finding};
use crate::capture::collect::{Listing, collect};
use crate::capture::demo;
use crate::capture::environment::Options;
use crate::capture::supervise::Supervisor;
use crate::model::{self, Report};
use crate::view::{self, Detail, Page, Part};
use crate::{private, render, text};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the trace and the workload's files in this directory, to try the other commands on
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[arg(long, hide = true)]
    play_rank: Option<u64>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(rank) = args.play_rank {
        demo::play(rank).with_context(|| format!("rank {rank} stopped"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Made first, so that Ctrl-C cannot leave a folder behind.
    let supervisor = Supervisor::new()?;
    let shown = match args.output {
        // A line that names it must not take it for an option.
        Some(dir) if text::from_path(&dir).starts_with('-') => kept(&supervisor, &Path::new(".").join(dir))?,
        Some(dir) => kept(&supervisor, &dir)?,
        None => passing(&supervisor)?,
    };
    print(&shown)?;
    Ok(ExitCode::SUCCESS)
}

/// Traces the workload into `dir`. It runs in a new folder there, so that it replaces nothing of the user's.
fn trace(supervisor: &Supervisor, dir: &Path) -> Result<Report> {
    let checkpoint_files = vec![demo::CHECKPOINT_FILES.into()];
    let setup = Options { output: Some(dir.into()), checkpoint_files, ..Options::default() }.prepare()?;
    let folder = private::tempdir_in(&setup.dir, "job-").context("cannot make a folder for the workload")?;
    print(&format!("{}\n", demo::DESCRIPTION))?;
    let outcome = demo::conduct(supervisor, &setup, folder.path());
    collect(&Listing::of(&setup.dir)?);
    outcome?;
    _ = folder.keep();
    model::analyze(&[dir], &model::Options::default())
}

fn kept(supervisor: &Supervisor, dir: &Path) -> Result<String> {
    let report = trace(supervisor, dir)?;
    let (trace, web_page) = (text::shell_path(dir), text::shell_path(&dir.join("demo.html")));
    let mut next = Page::default();
    next.heading(&format!("The trace and the workload's files are in {trace}. Try these on it:"));
    next.command(&format!("ckptrace report {trace} --all"));
    next.command(&format!("ckptrace report {trace} --format html -o {web_page}"));
    next.command(&format!("ckptrace status {trace}"));
    next.command(&format!("ckptrace interval --trace {trace} --mtbf 24h"));
    Ok(format!("{}\n{}", render::text(&report, &advice::findings(&report), &Detail::default()), next.finish()))
}

/// Its files are gone by the time it is read, so it offers no command or flag that would need them.
fn passing(supervisor: &Supervisor) -> Result<String> {
    let dir = private::tempdir_in(&std::env::temp_dir(), "ckptrace-demo-").context("cannot make a temporary folder")?;
    let report = trace(supervisor, dir.path())?;
    let without_advice = |finding| Finding { advice: String::new(), command: String::new(), ..finding };
    let findings: Vec<_> = advice::findings(&report).into_iter().map(without_advice).collect();
    let mut page = view::of(&report, &findings, findings.len(), &Detail::default());
    page.sections.retain(|section| section.part != Part::More);
    page.heading("The demo's files are deleted. This keeps them, and adds advice and commands to try:");
    page.command("ckptrace demo -o ckptrace-demo");
    Ok(page.finish())
}
