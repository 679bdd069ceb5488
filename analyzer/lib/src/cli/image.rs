//! `ckptrace image`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use ckptrace_shared::settings::parse_size;

use super::answer::{Choice, Format, Globs};
use super::output::TextOrJson;
use crate::advice::{Lines, Savings, Storage, image_notes};
use crate::image::SurveyedFiles;
use crate::messages::tell;
use crate::model::Supervision;
use crate::{render, text};

#[derive(clap::Args)]
pub struct Args {
    /// Images, plain or gzip, or folders of them. Each is compared with those before it
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How many regions and libraries to list
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=100))]
    top: u8,
    /// The storage's speed for the whole job, such as 200MB/s, by which to turn bytes into seconds [default: 500MiB/s]
    #[arg(long, value_name = "RATE", value_parser = parse_speed)]
    speed: Option<u64>,
    /// Take that speed, and the job's command, from this trace
    #[arg(long, value_name = "DIR", conflicts_with = "speed")]
    trace: Option<PathBuf>,
    /// Show only the compressors and what would help. JSON has them only with this
    #[arg(long)]
    advice: bool,
    #[command(flatten)]
    globs: Globs,
    #[command(flatten)]
    format: Format,
}

/// The newest checkpoint that `ckptrace job` keeps in `folder`.
fn newest_of_job(folder: &Path) -> Option<PathBuf> {
    let job = Supervision::read(&[folder.join("trace")])?;
    Some(folder.join(&job.standing()?.kept.iter().rfind(|kept| kept.has_passed)?.name))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let choice = Choice::of_images(args.globs);
    let report = args.trace.as_ref().map(|trace| choice.analyze(&[trace])).transpose()?;
    let storage = match (args.speed, args.trace.as_ref().zip(report.as_ref())) {
        (Some(speed), _) => Storage::given(speed as f64),
        (None, Some((trace, report))) => Storage::traced(report).with_context(|| {
            format!("{} has no complete checkpoint of DMTCP's with times; give --speed", text::path(trace))
        })?,
        (None, None) => Storage::ASSUMED,
    };
    let lines = report.as_ref().map(Lines::of).unwrap_or_default();
    let files: Vec<_> = args.files.into_iter().map(|path| newest_of_job(&path).unwrap_or(path)).collect();
    let surveyed = SurveyedFiles::of(&files, args.top.into())?;
    for (path, error) in &surveyed.failures {
        tell(format_args!("error: {}: {error}", text::path(path)));
    }
    if surveyed.images.is_empty() {
        return Ok(ExitCode::FAILURE);
    }
    if args.format.format == TextOrJson::Json && !args.advice {
        args.format.print(&surveyed.images, String::new)?;
    } else {
        let trials = surveyed.sample.try_compressors().context("cannot try the compressors")?;
        let savings = Savings::of(&surveyed, &trials, std::thread::available_parallelism()?.get(), storage, lines);
        let anatomy = (!args.advice).then(|| render::images(&surveyed, &image_notes(&surveyed), args.top.into()));
        args.format.print(&savings, || {
            anatomy.map(|shown| shown.trim_end().to_owned() + "\n\n").unwrap_or_default() + &render::savings(&savings)
        })?;
    }
    Ok(if surveyed.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn parse_speed(typed: &str) -> Result<u64, &'static str> {
    let size = typed.trim().trim_end_matches(['s', 'S']).trim_end_matches('/');
    parse_size(size.as_bytes())
        .filter(|&speed| speed >= 1 << 10)
        .ok_or("expected bytes a second, such as 200MB/s or 2GiB/s")
}
