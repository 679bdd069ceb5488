//! Checks the files that the processes had open or mapped, by the rules with which DMTCP restores them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::check::CheckStatus::{self, Fail, NotChecked, Pass};
use super::check::{CheckName, Checks};
use super::sets::{Image, Set};
use crate::image::OpenFile;
use crate::model::paths;
use crate::text;

const SAVE_NEXT_TIME: &str = "A launch with --ckpt-open-files saves such files with each checkpoint.";

type Judgement = (CheckStatus, String);

pub fn check(set: &Set, checks: &mut Checks) {
    let mut open: BTreeMap<&OpenFile, &Image> = BTreeMap::new();
    let mut mapped: BTreeMap<&Path, u64> = BTreeMap::new();
    for (image, needs) in set.images.iter().filter_map(|image| Some((image, image.needs()?))) {
        match &needs.open_files {
            Some(files) => open.extend(files.iter().map(|file| (file, image))),
            None => {
                let detail = "ckptrace cannot read this DMTCP's records of the files that the process had open.";
                checks.not_checked(CheckName::OpenFile, &image.path, detail);
            }
        }
        for (path, &length) in &needs.mapped_files {
            mapped.entry(path).and_modify(|most| *most = length.max(*most)).or_insert(length);
        }
    }
    // Of the processes that have one file open, one saves it for all.
    let saved: BTreeSet<_> = open.keys().filter(|file| file.copy.is_some()).map(|file| &file.path).collect();
    let (mut told, mut has_unsaved) = (BTreeSet::new(), false);
    for (file, image) in open {
        let (name, path, (status, detail)) = match &file.copy {
            Some(copy) => match judge_copy(file, copy, image) {
                Some(fault) => (CheckName::SavedFile, copy, fault),
                None => (CheckName::SavedFile, &file.path, judge_saved(file, copy, image)),
            },
            None if saved.contains(&file.path) => continue,
            None => (CheckName::OpenFile, &file.path, judge_unsaved(file, image)),
        };
        has_unsaved |= name == CheckName::OpenFile && status == Pass && file.size > 0 && file.path.is_file();
        if told.insert((path, detail.clone())) {
            checks.add(name, status, path, detail);
        }
    }
    if has_unsaved {
        let detail = "Open files that were not saved have no checksum, so only their lengths are compared.";
        checks.not_checked(CheckName::Content, &set.folder, detail);
    }
    check_mapped(&set.folder, &mapped, checks);
}

/// Where a restart from this working directory looks for `file`.
fn present_path(file: &OpenFile, image: &Image) -> PathBuf {
    // DMTCP 3 follows a moved working directory only for the files that it saved.
    let follows = file.copy.is_some() || image.identity().is_some_and(|identity| identity.format != "v2.0");
    let moved = file.relative.as_ref().filter(|relative| follows && !file.path.exists() && relative.exists());
    moved.unwrap_or(&file.path).clone()
}

fn is_written(file: &OpenFile) -> bool {
    file.flags & libc::O_ACCMODE != libc::O_RDONLY
}

fn is_write_only(file: &OpenFile) -> bool {
    file.flags & libc::O_ACCMODE == libc::O_WRONLY
}

fn is_appended(file: &OpenFile) -> bool {
    file.flags & libc::O_APPEND != 0
}

fn judge_unsaved(file: &OpenFile, image: &Image) -> Judgement {
    let (path, then) = (present_path(file, image), text::count(file.size));
    let can_be_made = path.parent().is_some_and(|folder| access(folder, AccessFlags::W_OK).is_ok());
    let metadata = match fs::metadata(&path) {
        Ok(metadata) => metadata,
        Err(_) if can_be_made && (file.is_deleted && is_written(file) || is_write_only(file) && file.size == 0) => {
            return (Pass, "It is gone, but held nothing that the job can read, and DMTCP makes it anew.".into());
        }
        Err(error) => {
            let outcome = match is_write_only(file) && can_be_made {
                true => format!("DMTCP would not notice, and would put {then} zeros in place of what was written."),
                false => "The restart would fail.".into(),
            };
            let cause = match error.kind() {
                io::ErrorKind::NotFound if file.is_deleted => "its folder is gone".into(),
                io::ErrorKind::NotFound => "it is gone".into(),
                _ => format!("it is out of reach: {error}"),
            };
            let is_local = paths::is_node_local(&text::from_path(&path));
            let place = if is_local { " on each node that had it, since such storage is a node's own" } else { "" };
            return (
                Fail,
                format!("A process had it open, and {cause}. {outcome} Put it back{place}. {SAVE_NEXT_TIME}"),
            );
        }
    };
    let now = text::count(metadata.len());
    let judgement = match metadata.len() {
        _ if !metadata.is_file() => None,
        length if length < file.offset.min(file.size) && !is_appended(file) => Some((
            Fail,
            format!(
                "It has {now} bytes, shorter than the offset of {} that a process had in it. DMTCP would not notice, \
                 and the job would go on from the file's start. Put back the whole file. {SAVE_NEXT_TIME}",
                text::count(file.offset)
            ),
        )),
        length if length < file.size && is_written(file) => Some((
            Fail,
            format!(
                "It has {now} bytes, shorter than the {then} that the job had written. DMTCP would not notice. Put \
                 back the whole file. {SAVE_NEXT_TIME}"
            ),
        )),
        length if length < file.size => {
            Some((NotChecked, format!("It had {then} bytes and has {now}. The job may have yet to read the rest.")))
        }
        _ if file.offset > file.size && !is_appended(file) => Some((
            Fail,
            "A process had sought past its end. DMTCP would not notice, and the job would go on from the file's start. \
             Restart from another checkpoint."
                .into(),
        )),
        _ => None,
    };
    let usual = || match metadata.len() > file.size && is_written(file) && metadata.is_file() {
        true => (Pass, format!("It is there. The restart will cut it back from {now} bytes to {then}.")),
        false => (Pass, "It is there, and long enough.".into()),
    };
    judge_access(file, &path).or(judgement).unwrap_or_else(usual)
}

fn judge_access(file: &OpenFile, path: &Path) -> Option<Judgement> {
    if path.is_dir() && is_written(file) {
        return Some((
            Fail,
            "A process had a file of this name open, and now it is a folder. Put the file back.".into(),
        ));
    }
    let (wanted, verb) = match file.flags & libc::O_ACCMODE {
        _ if file.flags & libc::O_PATH != 0 => return None,
        libc::O_RDONLY => (AccessFlags::R_OK, "read"),
        libc::O_WRONLY => (AccessFlags::W_OK, "write"),
        _ => (AccessFlags::R_OK | AccessFlags::W_OK, "read and write"),
    };
    let cause = access(path, wanted).err()?.desc();
    Some((Fail, format!("A process had it open to {verb}, which is now refused: {cause}. Restore its permissions.")))
}

/// What is wrong with the saved `copy`. DMTCP takes it from where it was written, wherever the image is now.
fn judge_copy(file: &OpenFile, copy: &Path, image: &Image) -> Option<Judgement> {
    let of = text::from_path(&file.path);
    let beside =
        copy.ancestors().nth(2).and_then(|home| Some(image.path.with_file_name(copy.strip_prefix(home).ok()?)));
    let beside = beside.filter(|beside| beside != copy && beside.is_file());
    let cure = match &beside {
        Some(beside) => format!("DMTCP looks only here, so copy it back from {}.", text::from_path(beside)),
        None => "Put it back, or restart from another checkpoint.".into(),
    };
    let cause = match fs::metadata(copy).ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()) {
        None => "is gone".into(),
        Some(length) if length != file.size => {
            format!("has {} bytes, where {} were saved", text::count(length), text::count(file.size))
        }
        Some(_) if access(copy, AccessFlags::R_OK).is_err() => "cannot be read".into(),
        Some(_) if beside.is_some_and(|beside| !start_alike(copy, &beside, file.size).unwrap_or(true)) => {
            "is that of another checkpoint, and DMTCP would not notice".into()
        }
        Some(_) => return None,
    };
    Some((Fail, format!("The saved copy of {of} {cause}. {cure}")))
}

/// For a file whose copy is in order.
fn judge_saved(file: &OpenFile, copy: &Path, image: &Image) -> Judgement {
    let path = present_path(file, image);
    if let Ok(metadata) = fs::metadata(&path) {
        if let Some(refusal) = judge_access(file, &path) {
            return refusal;
        }
        let cure =
            "Move it away, and DMTCP puts the copy there. A launch with --allow-file-overwrite does that itself.";
        if !file.may_overwrite && is_write_only(file) && file.size > 0 {
            let cause = "DMTCP compares it with its saved copy, and cannot, since it was open for writing only";
            return (Fail, format!("{cause}. The restart would fail. {cure}"));
        }
        if !file.may_overwrite && (!metadata.is_file() || !start_alike(copy, &path, file.size).unwrap_or(false)) {
            let outcome = match file.is_mapping {
                true => "DMTCP would only warn, and map what it holds now",
                false => "The restart would fail",
            };
            return (Fail, format!("It differs from the copy that was saved with the checkpoint. {outcome}. {cure}"));
        }
        if !file.may_overwrite && metadata.len() > file.size && is_written(file) {
            let detail = "It has grown since it was saved, and DMTCP leaves it so. Move it away to get the saved copy.";
            return (NotChecked, detail.into());
        }
    } else if path.ancestors().find(|above| above.exists()).is_some_and(|it| access(it, AccessFlags::W_OK).is_err()) {
        return (
            Fail,
            "It is gone, and its saved copy cannot be put there. Make its folder, and let yourself write to it.".into(),
        );
    }
    match fs::metadata(copy).ok().map(|metadata| (metadata.mtime(), metadata.mtime_nsec())) > image.modified {
        true => {
            (NotChecked, "Its saved copy is newer than the image, so a later checkpoint may have written it.".into())
        }
        false => (Pass, "It was saved with the checkpoint.".into()),
    }
}

/// Whether both files begin with the same `length` bytes.
fn start_alike(first: &Path, second: &Path, length: u64) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 20, file.take(length)));
    let (mut first, mut second) = (open(first)?, open(second)?);
    loop {
        let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
        let count = ours.len().min(theirs.len());
        if count == 0 || ours[..count] != theirs[..count] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        first.consume(count);
        second.consume(count);
    }
}

/// The image holds what was mapped, so a file that is gone does no harm. One that is there is mapped again.
fn check_mapped(folder: &Path, mapped: &BTreeMap<&Path, u64>, checks: &mut Checks) {
    let before = checks.list.len();
    for (&path, &needed) in mapped {
        let Ok(metadata) = fs::metadata(path) else { continue };
        if metadata.is_dir() || metadata.is_file() && metadata.len() < needed {
            let detail = format!(
                "A process had it mapped, and it is now too short for that: it needs at least {} bytes. The restart \
                 would fail. Put back the file that the job used, or move this one away, since the image has a copy.",
                text::count(needed)
            );
            checks.fail(CheckName::MappedFile, path, detail);
        }
    }
    if checks.list.len() == before && !mapped.is_empty() {
        let files = text::counted(mapped.len() as u64, "mapped file");
        checks.pass(
            CheckName::MappedFile,
            folder,
            format!("The images hold the {files}, and none has become too short."),
        );
    }
}
