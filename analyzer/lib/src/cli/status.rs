//! `ckptrace status`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;

use super::answer::{self, Format, Globs};
use super::output::{self, TextOrJson};
use crate::model::status::{Status, Watch};
use crate::{model, render, timespan};

const REFRESH: Duration = Duration::from_secs(1);
/// Where nothing is redrawn, a status that only grows older is repeated this seldom.
const REPEAT: Duration = Duration::from_secs(60);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
pub struct Args {
    /// The job's trace
    #[arg(value_name = "DIR")]
    trace: PathBuf,
    /// Keep it up to date until the job ends. JSON comes as one line for each update
    #[arg(long, short)]
    follow: bool,
    /// Fail unless a checkpoint was completed within this time, such as 2h, and is whole on disk
    #[arg(long, value_name = "T", value_parser = timespan::parse, allow_hyphen_values = true)]
    max_age: Option<f64>,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    status: &'a Status,
    /// Whether `--max-age` holds.
    ok: Option<bool>,
    /// Why it does not.
    reason: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut watch = Watch::new(&args.trace).with_checkpoint_files(args.globs.compile()?.or_kept_in(&[&args.trace])?);
    let redraws = args.follow && args.format.format == TextOrJson::Text && io::stdout().is_terminal();
    let mut shown: Option<(_, Instant)> = None;
    loop {
        let began = Instant::now();
        let status = watch.refresh()?;
        if status.running == Some(false) && status.last_checkpoint.is_none() && !args.globs.compile()?.is_empty() {
            // Only the whole report can name a glob that would match.
            answer::check_globs(&mut model::analyze(&[&args.trace], &args.globs.options()?)?)?;
        }
        let reason = args.max_age.and_then(|limit| status.why_unprotected(limit));
        let json = Json { status: &status, ok: args.max_age.map(|_| reason.is_none()), reason };
        let (holds, is_last) = (json.ok != Some(false), !args.follow || status.running == Some(false));
        let gist = (gist(&status), holds);
        if redraws || shown.as_ref().is_none_or(|(last, time)| *last != gist || time.elapsed() >= REPEAT) {
            let lead = if redraws { CLEAR_SCREEN } else { shown.as_ref().map_or("", |_| "\n") };
            let printed = match args.format.format {
                TextOrJson::Json if args.follow => {
                    output::print(&(serde_json::to_string(&json)? + "\n")).map(|()| ExitCode::SUCCESS)
                }
                _ => args.format.print(&json, || format!("{lead}{}", render::status(&status, args.max_age))),
            };
            if is_last || printed.is_err() {
                return answer::judged(holds, printed);
            }
            shown = Some((gist, Instant::now()));
        }
        // Listing a large trace loads the file system that the job writes to.
        std::thread::sleep((began.elapsed() * 10).clamp(REFRESH, REPEAT));
    }
}

/// What is worth another entry in a log.
fn gist(status: &Status) -> impl PartialEq + use<> {
    let last = status.last_checkpoint.as_ref().map(|last| (last.generation, last.on_disk, last.faulty_files));
    let whole = status.whole_checkpoint.as_ref().map(|whole| whole.generation);
    let in_progress = status.in_progress.as_ref().map(|next| (next.generation, next.images_written));
    let failed = status.failed_checkpoint.as_ref().map(|failed| failed.generation);
    (status.running, last, whole, in_progress, failed, status.room.iter().all(|room| room.fits))
}
