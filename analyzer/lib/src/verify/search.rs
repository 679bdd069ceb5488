//! Finds the images at the paths that a user names.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::script_file::{Script, in_real_folder};
use crate::image::{entries_of, identify};
use crate::{dmtcp, mana, text};

/// A folder and three levels below it are searched.
const DEPTH: usize = 4;
const MOST_FOLDERS: usize = 100_000;

/// The files of one folder, or of the folders of MANA's ranks in it. All paths are absolute.
#[derive(Default)]
pub struct Found {
    pub images: Vec<PathBuf>,
    pub drafts: Vec<PathBuf>,
    /// The script that named the images, if that is how they were found.
    pub script: Option<PathBuf>,
}

impl Found {
    /// A file that a user named is among the images, whatever it is.
    pub fn has_dmtcps(&self) -> bool {
        let is_image =
            |path: &PathBuf| dmtcp::has_image_suffix(path.as_os_str().as_bytes()) || identify(path).is_some();
        self.script.is_some() || !self.drafts.is_empty() || self.images.iter().any(is_image)
    }
}

#[derive(Default)]
struct Search {
    found: BTreeMap<PathBuf, Found>,
    folders_listed: usize,
}

/// By folder. One that was named and holds nothing is there too.
pub fn find(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Found>> {
    let mut search = Search::default();
    for path in paths {
        let cannot_read = || format!("cannot read {}", text::path(path));
        let is_folder = fs::metadata(path).with_context(cannot_read)?.is_dir();
        let path = if is_folder { path.canonicalize() } else { in_real_folder(path) }.with_context(cannot_read)?;
        if is_folder {
            // The pattern ckpt_* also matches the folders of saved files.
            let is_passed_over = paths.len() > 1 && dmtcp::is_saved_files(path.as_os_str().as_bytes());
            if !is_passed_over && !search.descend(&path, entries_of(&path)?, DEPTH)? {
                search.found.entry(home_of(&path.join("image"))).or_default();
            }
        } else if path.extension() == Some(OsStr::new("sh")) {
            search.add_script(path)?;
        } else {
            search.add(path);
        }
    }
    for Found { images, drafts, .. } in search.found.values_mut() {
        for list in [images, drafts] {
            list.sort();
            list.dedup();
        }
    }
    ensure!(!search.found.is_empty(), "those folders hold saved files; name the images beside them");
    Ok(search.found)
}

/// The folder of the checkpoint that `file` is part of.
fn home_of(file: &Path) -> PathBuf {
    let steps = 1 + usize::from(mana::rank_of(file.as_os_str().as_bytes()).is_some());
    file.ancestors().nth(steps).unwrap_or(file).into()
}

impl Search {
    fn add(&mut self, file: PathBuf) {
        let found = self.found.entry(home_of(&file)).or_default();
        if dmtcp::is_draft(file.as_os_str().as_bytes()) { &mut found.drafts } else { &mut found.images }.push(file);
    }

    fn add_script(&mut self, path: PathBuf) -> Result<()> {
        let no_script =
            || format!("{} is not a whole restart script; name the images or their folder", text::path(&path));
        let images = Script::read(&path).and_then(|script| script.images).with_context(no_script)?;
        // That of a forked checkpoint names the drafts.
        let images = images.into_iter().map(|image| match dmtcp::is_draft(image.as_os_str().as_bytes()) {
            true => image.with_extension(""),
            false => image,
        });
        let images: Vec<_> = images.collect();
        let found = self.found.entry(home_of(images.first().unwrap_or(&path))).or_default();
        found.images.extend(images.into_iter().filter(|image| image.symlink_metadata().is_ok()));
        found.script = Some(path);
        Ok(())
    }

    /// Returns whether anything was found.
    fn descend(&mut self, top: &Path, entries: Vec<PathBuf>, depth: usize) -> Result<bool> {
        self.folders_listed += 1;
        ensure!(
            self.folders_listed <= MOST_FOLDERS,
            "{} has over {} folders; name those of the checkpoints",
            text::path(top),
            text::count(MOST_FOLDERS as u64)
        );
        let mut has_any = false;
        for entry in entries {
            let name = entry.file_name().unwrap_or_default().as_bytes();
            let is_of_rank = name.starts_with(b"ckpt_") && mana::rank_of_folder(&entry).is_some();
            if (dmtcp::has_image_suffix(name) || dmtcp::is_draft(name)) && !entry.is_dir() {
                self.add(entry);
                has_any = true;
            } else if is_of_rank && depth > 0 || depth > 1 && !dmtcp::is_saved_files(name) && !entry.is_symlink() {
                // Most are files. A folder that cannot be listed holds nothing that its user could restart.
                let Ok(entries) = entries_of(&entry) else { continue };
                has_any |= self.descend(top, entries, if is_of_rank { 0 } else { depth - 1 })?;
            }
        }
        Ok(has_any)
    }
}
