//! `ckptrace image`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ckptrace_shared::programs;
use serde::Serialize;

use super::answer::{self, Format};
use super::output;
use crate::advice::launch_command;
use crate::image::{Anatomy, Category, ImageError, Surveyor, Usage};
use crate::progress::Progress;
use crate::text;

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

#[derive(Serialize)]
struct Image {
    path: String,
    #[serde(flatten)]
    anatomy: Anatomy,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = args.files.iter().map(|path| images_at(path)).collect::<Result<Vec<_>>>()?.concat();
    ensure!(!files.is_empty(), "those folders hold saved files; name the ckpt_*.dmtcp images beside them");
    let sizes = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|metadata| metadata.len());
    let progress = Progress::over_bytes("Reading images", sizes.fold(0, u64::saturating_add));
    let mut surveyor = Surveyor::new(files.len() > 1);
    let (mut images, mut errors) = (Vec::new(), Vec::new());
    for path in &files {
        let opened = File::open(path).map_err(ImageError::Unreadable);
        match opened.and_then(|file| surveyor.survey(Watched(file, &progress))) {
            Ok(mut anatomy) => {
                anatomy.regions.truncate(args.top.into());
                images.push(Image { path: text::from_bytes(path.as_os_str().as_bytes()), anatomy });
            }
            Err(error) => errors.push(format!("error: {}: {error}", text::path(path))),
        }
    }
    drop(progress);
    errors.iter().for_each(output::tell);
    if !images.is_empty() {
        args.format.print(&images, || show(&images, args.top.into()))?;
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn images_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut images: Vec<PathBuf> = entries.with_context(|| format!("cannot read {}", text::path(path)))?;
    images.retain(|image| programs::is_image(image.as_os_str().as_bytes()));
    images.sort();
    // The pattern ckpt_* also matches the folders of saved files.
    let saved_files = path.file_name().is_some_and(|name| programs::belongs_to_checkpoint(name.as_bytes()));
    ensure!(saved_files || !images.is_empty(), "{} is a folder with no ckpt_*.dmtcp image", text::path(path));
    Ok(images)
}

struct Watched<'a>(File, &'a Progress);

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}

fn share(part: u64, whole: u64) -> String {
    text::percent(part as f64 / whole.max(1) as f64)
}

fn show(images: &[Image], top: usize) -> String {
    let (mut total, mut by_category) = (Usage::default(), BTreeMap::<Category, Usage>::new());
    for (&category, &usage) in images.iter().flat_map(|image| &image.anatomy.by_category) {
        *by_category.entry(category).or_default() += usage;
        total += usage;
    }
    let mut by_category: Vec<_> = by_category.into_iter().filter(|(_, usage)| usage.bytes > 0).collect();
    by_category.sort_by_key(|(_, usage)| Reverse(usage.bytes));
    let stored = images.iter().map(|image| image.anatomy.stored_bytes).sum();
    let subject = match images {
        [image] => format!("{} holds", image.path),
        _ => format!("{} images hold", images.len()),
    };
    let mut shown = answer::paragraph(&format!(
        "{subject} {}, stored in {}. The largest part is {}, with {}.",
        text::bytes(total.bytes),
        text::bytes(stored),
        by_category[0].0.name(),
        share(by_category[0].1.bytes, total.bytes),
    ));
    let rows = by_category.iter().map(|(category, usage)| (vec![category.name().into()], *usage));
    shown += &format!("\n{}\n", usage_table(&["Category"], rows.chain([(vec!["total".into()], total)]), total));
    if images.len() > 1 {
        let rows = images.iter().map(|image| (vec![image.path.clone()], image.anatomy.total));
        shown += &format!("{}\n", usage_table(&["Image"], rows, total));
    }
    let largest = images.iter().min_by_key(|image| Reverse(image.anatomy.logical_bytes)).expect("there is an image");
    if images.len() > 1 {
        shown += &format!("In the largest image, {}:\n", text::printable(&largest.path));
    }
    shown += &details(&largest.anatomy, top);
    let (verdict, command) = gzip_verdict(images, total, stored);
    shown + &answer::ending(&[notes(images, total), vec![verdict]].concat(), &command)
}

fn details(anatomy: &Anatomy, top: usize) -> String {
    let alone = Usage { duplicate_bytes: None, unchanged_bytes: None, ..anatomy.total };
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
    let regions = anatomy.regions.iter().map(|region| {
        (vec![file_name(&region.name), region.category.name().into(), format!("{:#x}", region.address)], region.usage)
    });
    let mut shown = usage_table(&["Largest regions", "Category", ">Address"], regions, alone) + "\n";
    let mut libraries: Vec<_> = anatomy.libraries.iter().map(|(path, usage)| (vec![file_name(path)], *usage)).collect();
    libraries.sort_by_key(|(_, usage)| Reverse(usage.bytes));
    if !libraries.is_empty() {
        let heading = format!("Libraries ({} of {})", top.min(libraries.len()), libraries.len());
        shown += &(usage_table(&[&heading], libraries.into_iter().take(top), alone) + "\n");
    }
    shown
}

/// Rows of labels and their usage, as shares of `total`, with a column for each comparison that `total` has.
fn usage_table(labels: &[&str], rows: impl Iterator<Item = (Vec<String>, Usage)>, total: Usage) -> String {
    let mut headings = [labels, &[">Size", ">Share", ">Zeros", ">gzip (est.)"]].concat();
    headings.extend(total.duplicate_bytes.map(|_| ">Duplicate"));
    headings.extend(total.unchanged_bytes.map(|_| ">Unchanged"));
    let rows = rows.map(|(mut row, usage)| {
        row.extend([text::bytes(usage.bytes), share(usage.bytes, total.bytes), text::bytes(usage.zero_bytes)]);
        row.push(text::bytes(usage.estimated_gzip_bytes));
        row.extend(total.duplicate_bytes.map(|_| text::known(usage.duplicate_bytes, text::bytes)));
        row.extend(total.unchanged_bytes.map(|_| text::known(usage.unchanged_bytes, text::bytes)));
        row
    });
    text::table(&headings, rows)
}

fn notes(images: &[Image], total: Usage) -> Vec<String> {
    let anatomies = || images.iter().map(|image| &image.anatomy);
    let about = if anatomies().any(|anatomy| anatomy.sameness_estimated) { "An estimated " } else { "" };
    let mut notes = Vec::new();
    if let Some(duplicate) = total.duplicate_bytes {
        let (bytes, share) = (text::bytes(duplicate), share(duplicate, total.bytes));
        notes.push(format!("{about}{bytes} ({share}) duplicates pages of an earlier image, not counting zeros."));
    }
    if let Some(unchanged) = total.unchanged_bytes {
        let later = anatomies().filter(|anatomy| anatomy.total.unchanged_bytes.is_some());
        let share = share(unchanged, later.map(|anatomy| anatomy.logical_bytes).sum());
        let bytes = text::bytes(unchanged);
        notes.push(format!("{about}{bytes} ({share} of the later generations) is unchanged from an earlier one."));
    }
    if total.omitted_bytes > 0 {
        notes.push(format!("DMTCP left out {} of untouched or zero memory.", text::bytes(total.omitted_bytes)));
    }
    let allocator: u64 = anatomies().map(|anatomy| anatomy.allocator_header_bytes).sum();
    if allocator >= total.bytes / 50 {
        notes.push(format!("Of the headers, {} describe DMTCP's own allocator.", text::bytes(allocator)));
    }
    notes
}

/// What gzip does for these images, and what to type about it.
fn gzip_verdict(images: &[Image], total: Usage, stored: u64) -> (String, String) {
    let compressed = images.iter().all(|image| image.anatomy.compressed);
    let size = if compressed { stored } else { total.estimated_gzip_bytes };
    let saves = if compressed { "saved" } else { "would save an estimated" };
    let saving = format!("gzip {saves} {} of the space", share(total.bytes.saturating_sub(size), total.bytes));
    if size > total.bytes / 10 * 9 {
        return (format!("{saving}, which is hardly worth its time."), launch_command("--no-gzip"));
    }
    let (trace, option) = if compressed { ("plain", "--no-gzip") } else { ("gzip", "--gzip") };
    let advice = format!("{saving}. To see what it costs in time, trace the job both ways and compare the runs.");
    (advice, format!("ckptrace run -o {trace} -- {}", launch_command(option)))
}
