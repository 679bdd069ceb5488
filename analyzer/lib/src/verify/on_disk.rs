//! Takes the judge's ruling on traced checkpoints, which `status` and `report` give too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::check::{CheckName, CheckStatus, Checks, doubt, fail};
use super::sets::Set;
use super::structure::Structures;
use super::verdict::VerifiedCheckpoint;
use crate::model::{Checkpoint, OnDisk, Report};
use crate::text;

/// For `set`, which is the traced `checkpoint` or a copy of it.
///
/// The judge goes by names, sizes and times. Reading an image settles all that it can find, but for a change within a
/// plain one.
pub fn check_images(set: &Set, checkpoint: &Checkpoint, checks: &mut Checks) {
    let unproven = set.images.iter().filter(|image| image.needs().is_some() && !image.inspection.compressed);
    let unproven: BTreeMap<_, _> = unproven.map(|image| (text::from_path(&image.path), &image.path)).collect();
    // An image that was unpacked has a new size and time, and one that was put back is no longer replaced.
    let faults = checkpoint.faults.iter().filter(|it| !checkpoint.compressed && it.on_disk != OnDisk::Replaced);
    for (fault, path) in faults.filter_map(|fault| Some((fault, unproven.get(&fault.path)?))) {
        let detail = format!("By the trace it {}. Its layout is whole, but it has no checksum.", fault.detail);
        checks.judge(CheckName::OnDisk, path, doubt(detail));
    }
}

/// The program's own checkpoints that have files at or below `paths`, the newest first.
///
/// Programs overwrite and remove their earlier saves, so those are left out.
pub fn own_checkpoints(paths: &[PathBuf], report: &Report) -> Vec<(VerifiedCheckpoint, Checks)> {
    let paths: Vec<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_named = |file: &Path| paths.iter().any(|path| file.starts_with(path));
    let own = report.checkpoints.iter().rev().filter(|it| !it.source.traits().has_images());
    let own: Vec<_> = own.filter(|checkpoint| files(checkpoint).any(is_named)).collect();
    let newest_whole = own.iter().position(|checkpoint| checkpoint.on_disk == OnDisk::Whole);
    let newest_complete = own.iter().position(|checkpoint| checkpoint.complete);
    let (mut listed, mut unfinished) = (Vec::new(), Vec::new());
    for (place, &checkpoint) in own.iter().enumerate() {
        let is_superseded = matches!(checkpoint.on_disk, OnDisk::Gone | OnDisk::Replaced);
        match newest_whole {
            Some(whole) if place < whole && !checkpoint.complete => unfinished.push(checkpoint),
            Some(whole) if place > whole && checkpoint.on_disk != OnDisk::Whole => {}
            _ if is_superseded && newest_complete.is_some_and(|newest| place > newest) => {}
            _ => listed.push((checkpoint, std::mem::take(&mut unfinished))),
        }
    }
    let structures = Structures::read(listed.iter().flat_map(|(checkpoint, _)| files_still_there(checkpoint)));
    let folders: Vec<_> = listed.iter().map(|(checkpoint, _)| folder_of(checkpoint)).collect();
    let mut sharers = BTreeMap::<_, usize>::new();
    folders.iter().for_each(|&folder| *sharers.entry(folder).or_default() += 1);
    let verify = |(place, (checkpoint, unfinished)): (usize, (&Checkpoint, Vec<&Checkpoint>))| {
        let (mut checks, folder) = (Checks::of_checkpoint(place), folders[place]);
        check_own(checkpoint, folder, &mut checks);
        structures.check(&files_still_there(checkpoint), checkpoint.on_disk == OnDisk::Whole, &mut checks);
        for later in unfinished {
            let detail = format!("The later checkpoint {} {}. Do not load it.", later.generation, later.verdict());
            checks.not_checked(CheckName::NoTemp, folder, detail);
        }
        let is_folder = checkpoint.images.len() > 1 && sharers[folder] == 1;
        let end_s = checkpoint.start_s.map(|start| start + checkpoint.duration_s.unwrap_or(0.0));
        let described = VerifiedCheckpoint {
            folder: text::from_path(folder),
            path: text::from_path(files(checkpoint).min().filter(|_| !is_folder).unwrap_or(folder)),
            files: files(checkpoint).map(text::from_path).collect(),
            source: checkpoint.source,
            ok: checkpoint.on_disk == OnDisk::Whole && !checks.has_failure() && checks.doubts() == 0,
            doubts: checks.doubts(),
            generation: Some(checkpoint.generation),
            images: checkpoint.images.len() as u64,
            stored_bytes: checkpoint.stored_bytes,
            written_at: report.started_at.zip(end_s).map(|(origin, end)| origin + end),
            command: None,
        };
        (described, checks)
    };
    listed.into_iter().enumerate().map(verify).collect()
}

fn check_own(checkpoint: &Checkpoint, folder: &Path, checks: &mut Checks) {
    let judgement = |on_disk, detail: String| if on_disk == OnDisk::Unknown { doubt(detail) } else { fail(detail) };
    for fault in &checkpoint.faults {
        let detail = format!("It {}.", fault.detail);
        checks.judge(CheckName::OnDisk, Path::new(&fault.path), judgement(fault.on_disk, detail));
    }
    let unlisted = checkpoint.faulty_files.saturating_sub(checkpoint.faults.len() as u64);
    if unlisted > 0 {
        let detail = format!("{} with a fault.", text::counted(unlisted, "more file"));
        checks.judge(CheckName::OnDisk, folder, judgement(checkpoint.on_disk, detail));
    }
    if checkpoint.on_disk == OnDisk::Whole {
        for file in files(checkpoint) {
            checks.add(CheckName::OnDisk, CheckStatus::Pass, file, "It is as the save left it.");
        }
        let detail =
            "Names, sizes and times are compared with the trace. Only the program can check what its files mean.";
        checks.not_checked(CheckName::Content, folder, detail);
    } else if checkpoint.faults.is_empty() {
        let detail = format!("It {}. {}", checkpoint.verdict(), checkpoint.problems.join(" "));
        checks.judge(CheckName::OnDisk, folder, judgement(checkpoint.on_disk, detail.trim_end().into()));
    }
}

/// Where they are now.
fn files(checkpoint: &Checkpoint) -> impl Iterator<Item = &Path> {
    checkpoint.images.iter().map(|file| Path::new(file.moved_to.as_ref().unwrap_or(&file.path)))
}

/// The bytes of a file that was replaced are those of another checkpoint.
fn files_still_there(checkpoint: &Checkpoint) -> Vec<&Path> {
    let is_own = checkpoint.on_disk != OnDisk::Replaced;
    let is_replaced =
        |file: &Path| checkpoint.faults.iter().any(|it| it.on_disk == OnDisk::Replaced && *file == *it.path);
    files(checkpoint).filter(|file| is_own && !is_replaced(file) && file.is_file()).collect()
}

/// The lowest that holds all its files.
fn folder_of(checkpoint: &Checkpoint) -> &Path {
    let mut above = files(checkpoint).take(1).flat_map(|first| first.ancestors().skip(1));
    above.find(|folder| files(checkpoint).all(|file| file.starts_with(folder))).unwrap_or(Path::new("/"))
}
