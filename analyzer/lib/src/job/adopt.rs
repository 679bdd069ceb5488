//! Takes over a folder that the batch script of an earlier release left.
//!
//! That has the newest images in the folder itself, and links to the last sound ones in `previous`.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::folder::{Folder, contents, images_in};
use super::processes;
use super::state::{Saved, State};
use crate::messages::{some_of, tell};
use crate::verify::{Check, Examination};
use crate::{dmtcp, private, text};

/// The script was killed between two renames if only the second is there.
const PREVIOUS: [&str; 2] = ["previous", "previous.old"];
/// On several nodes the job has a shell that notes its status here.
const STATUS: &str = "status";

/// Adds the folder's checkpoint to `state`, if it has one.
pub fn adopt(folder: &Folder, state: &mut State, verifies: bool) -> Result<()> {
    let previous =
        PREVIOUS.iter().map(|name| folder.path.join(name)).find(|path| path.join(dmtcp::RESTART_SCRIPT).exists());
    let script = folder.path.join(dmtcp::RESTART_SCRIPT);
    if !folder.trace().is_dir() || !script.exists() && previous.is_none() {
        return Ok(());
    }
    ensure!(processes::writing(&folder.trace()).is_empty(), "a job is running in {}", text::path(&folder.named));
    let damage = |script: &Path| match Examination::of(script, true) {
        _ if !verifies && script.exists() => Vec::new(),
        Ok(mut examined) => examined.checks().iter().filter(|check| check.is_damage()).map(Check::line).collect(),
        Err(cause) => vec![format!("{cause:#}")],
    };
    let mut faults = damage(&script);
    if let Some(previous) = previous.filter(|_| !faults.is_empty()) {
        let failed = fall_back(folder, &previous)?;
        tell(format_args!(
            "moved the newest checkpoint to {}, and put the previous one back:{}",
            text::path(&failed),
            some_of(faults)
        ));
        faults = damage(&script);
    }
    if !faults.is_empty() {
        bail!("no checkpoint in {} is sound:{}", text::path(&folder.named), some_of(faults));
    }

    // The script is only read, for names. Each must be that of an image in this folder.
    let script = fs::read(script)?;
    let named = dmtcp::images_in_script(&script).unwrap_or_default();
    let is_named = |image: &PathBuf| named.iter().any(|it| image.ends_with(dmtcp::image_name(&text::from_bytes(it))));
    let number = folder.make_checkpoint(state.last_number)?;
    for image in images_in(&folder.path).into_iter().filter(is_named) {
        link_or_copy(&image, &folder.checkpoint(number).join(image.file_name().unwrap_or_default()))?;
    }
    let nodes: BTreeMap<_, _> = dmtcp::other_nodes_in_script(&script);
    let bytes = super::folder::bytes_in(&folder.checkpoint(number));
    state.add(Saved { number, nodes, bytes, has_passed: true, ..Saved::default() });
    state.every_s = state.every_s.or(dmtcp::interval_in_script(&script).filter(|&it| it > 0).map(f64::from));
    (state.last_number, state.is_adopted, state.can_start_anew) = (number, true, false);
    Ok(())
}

fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
}

/// The entries of `folder` that make up a checkpoint of DMTCP's.
fn parts_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten();
    paths.filter(|it| dmtcp::belongs_to_checkpoint(it.file_name().as_encoded_bytes())).map(|it| it.path()).collect()
}

/// The images know their saved files by full paths, so the previous checkpoint must go where it was written.
fn fall_back(folder: &Folder, previous: &Path) -> io::Result<PathBuf> {
    let failed = private::tempdir_in(&folder.path, "failed-")?.keep();
    for part in parts_in(&folder.path) {
        fs::rename(&part, failed.join(part.file_name().unwrap_or_default()))?;
    }
    for (path, _) in contents(previous).into_iter().filter(|(path, _)| !path.is_dir()) {
        let place = folder.path.join(path.strip_prefix(previous).unwrap_or(&path));
        private::create_dir_all(place.parent().unwrap_or(&folder.path))?;
        link_or_copy(&path, &place)?;
    }
    Ok(failed)
}

/// Removes the script's own copies of the adopted checkpoint, once a later one has taken its place.
pub fn remove_originals(folder: &Folder) {
    let parts = parts_in(&folder.path).into_iter().chain(PREVIOUS.map(|name| folder.path.join(name)));
    parts.for_each(|path| _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
}

/// The status that the job's shell has noted since this was last asked.
pub fn take_status(folder: &Folder) -> Option<u8> {
    let noted = fs::read_to_string(folder.path.join(STATUS)).ok()?;
    _ = fs::remove_file(folder.path.join(STATUS));
    noted.trim().parse().ok()
}
