//! Finds the images that a user names, and surveys them in turn.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::source::Watched;
use super::{Anatomy, ImageError, Sample, Surveyor, Usage};
use crate::dmtcp::{self, IMAGE_PATTERN};
use crate::progress::Progress;
use crate::{mana, text};

#[derive(Serialize)]
pub struct SurveyedFile {
    pub path: String,
    #[serde(flatten)]
    pub anatomy: Anatomy,
}

#[derive(Default)]
pub struct SurveyedFiles {
    pub images: Vec<SurveyedFile>,
    /// The files that could not be read as images.
    pub failures: Vec<(PathBuf, ImageError)>,
    pub sample: Sample,
}

impl SurveyedFiles {
    /// `paths` are images or folders of them. Each image keeps its `most_regions` largest regions.
    pub fn of(paths: &[PathBuf], most_regions: usize) -> Result<Self> {
        let files = paths.iter().map(|path| images_at(path)).collect::<Result<Vec<_>>>()?.concat();
        ensure!(!files.is_empty(), "those folders hold saved files; name the {IMAGE_PATTERN} images beside them");
        let sizes = files.iter().filter_map(|file| fs::metadata(file).ok()).map(|metadata| metadata.len());
        let progress = Progress::over_bytes("Reading images", sizes.fold(0, u64::saturating_add));
        let (mut surveyor, mut surveyed) = (Surveyor::new(files.len() > 1), Self::default());
        for path in files {
            let opened = File::open(&path).map_err(ImageError::Unreadable);
            match opened.and_then(|file| surveyor.survey(Watched(&file, &|bytes| progress.advance(bytes)))) {
                Ok(mut anatomy) => {
                    anatomy.regions.truncate(most_regions);
                    surveyed.images.push(SurveyedFile { path: text::from_path(&path), anatomy });
                }
                Err(error) => surveyed.failures.push((path, error)),
            }
        }
        Ok(Self { sample: surveyor.sample, ..surveyed })
    }

    pub fn total(&self) -> Usage {
        let mut total = Usage::default();
        self.images.iter().for_each(|image| total += image.anatomy.total);
        total
    }

    pub fn stored_bytes(&self) -> u64 {
        self.images.iter().map(|image| image.anatomy.stored_bytes).sum()
    }
}

fn images_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = entries_of(path)?;
    let mut images = images_among(&entries);
    let mut of_ranks: Vec<_> = entries.iter().filter_map(|entry| Some((mana::rank_of_folder(entry)?, entry))).collect();
    of_ranks.sort();
    for (_, folder) in of_ranks {
        images.extend(images_among(&entries_of(folder)?));
    }
    // The pattern ckpt_* also matches the folders of saved files.
    let saved_files = path.file_name().is_some_and(|name| dmtcp::belongs_to_checkpoint(name.as_bytes()));
    ensure!(saved_files || !images.is_empty(), "{} is a folder with no {IMAGE_PATTERN} image", text::path(path));
    Ok(images)
}

pub fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    entries.with_context(|| format!("cannot read {}", text::path(folder)))
}

/// The shell words for `images`: a pattern if that matches just these in their `folder`, or else each of them.
pub fn image_words(folder: Option<&Path>, images: &BTreeSet<PathBuf>) -> String {
    let is_matched = |path: &PathBuf| {
        dmtcp::is_image(path.as_os_str().as_bytes()) && dmtcp::has_image_suffix(path.as_os_str().as_bytes())
    };
    let holds_just_these =
        |folder: &&Path| *images == entries_of(folder).into_iter().flatten().filter(is_matched).collect();
    match folder.filter(holds_just_these) {
        Some(folder) => format!("{}/{IMAGE_PATTERN}", text::shell_path(folder)),
        None => images.iter().map(|path| text::shell_path(path)).collect::<Vec<_>>().join(" "),
    }
}

fn images_among(entries: &[PathBuf]) -> Vec<PathBuf> {
    let mut images = entries.to_vec();
    images.retain(|image| {
        let path = image.as_os_str().as_bytes();
        dmtcp::is_image(path) || dmtcp::has_image_suffix(path) && !image.is_dir()
    });
    images.sort();
    images
}
