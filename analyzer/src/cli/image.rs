//! `ckptrace image`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::answer::Format;
use super::output;
use crate::image::SurveyedFiles;
use crate::{advice, render, text};

#[derive(clap::Args)]
pub struct Args {
    /// Images, plain or gzip, or folders of them. Each is compared with those before it
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How many regions and libraries to list
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=100))]
    top: u8,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let surveyed = SurveyedFiles::of(&args.files, args.top.into())?;
    for (path, error) in &surveyed.failures {
        output::tell(format_args!("error: {}: {error}", text::path(path)));
    }
    if !surveyed.images.is_empty() {
        let show = || render::images(&surveyed, &advice::on_images(&surveyed), args.top.into());
        args.format.print(&surveyed.images, show)?;
    }
    Ok(if surveyed.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
