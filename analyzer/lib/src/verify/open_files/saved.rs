//! The rules for a file that DMTCP saved with the checkpoint. It puts the copy in place if the file is gone.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::case::{Case, can_be_made_with_folders, judge_access};
use super::deleted;
use crate::file_times::modified;
use crate::image::{Kind, OpenFile};
use crate::text;
use crate::verify::change::{Change, Since};
use crate::verify::check::{CheckName, CheckStatus, Checks, Effect, Judgement, doubt, fail, fail_for_good, pass};
use crate::verify::restart::Restart;
use crate::verify::sets::Image;

/// What is wrong with the saved `copy`. DMTCP takes it from where it was written, wherever the `image` is now.
pub fn judge_copy(file: &OpenFile, copy: &Path, image: &Path) -> Option<Judgement> {
    let of = text::from_path(&file.path);
    let beside = copy.ancestors().nth(2).and_then(|home| Some(image.with_file_name(copy.strip_prefix(home).ok()?)));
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
    Some(fail_for_good(format!("The saved copy of {of} {cause}. {cure}")))
}

/// For a file whose copy is in order. `image_time` is when its image was last modified.
pub fn judge(case: &Case, copy: &Path, image_time: Option<i64>) -> Judgement {
    let Case { file, path, .. } = case;
    let namesake = file.is_deleted.then(|| deleted::judge_namesake(case)).flatten();
    let judgement = namesake.unwrap_or_else(|| match fs::metadata(path) {
        Ok(now) => judge_access(file, path).unwrap_or_else(|| judge_present(case, copy, &now)),
        Err(_) if !can_be_made_with_folders(path) || path.is_symlink() => {
            fail("It is gone, and its saved copy cannot be put there. Make its folder, and let yourself write to it.")
        }
        Err(_) if file.is_deleted => pass(deleted::MADE_ANEW),
        Err(_) => pass("It is gone. The restart will put the copy there that was saved with the checkpoint.")
            .with(Effect::Create),
    });
    let instead = match () {
        _ if judgement.status != CheckStatus::Pass => return judgement,
        _ if file.offset > file.size && !file.is_appended() => fail_for_good(
            "A process had sought past its end. DMTCP would not notice, and the job would go on from the file's start. \
             Restart from another checkpoint.",
        ),
        _ if fs::metadata(copy).ok().map(|it| modified(&it)) > image_time => {
            doubt("Its saved copy is newer than the image, so a later checkpoint may have written it.")
        }
        _ => return judgement,
    };
    Judgement { effect: judgement.effect, ..instead }
}

fn judge_present(case: &Case, copy: &Path, now: &fs::Metadata) -> Judgement {
    let Case { file, path, .. } = case;
    let cure = "Move it away, and DMTCP puts the copy there.";
    match () {
        _ if file.may_overwrite && now.is_file() => {
            pass("The restart will rename it to end in .bk, and put the saved copy in its place.").with(Effect::Replace)
        }
        _ if file.may_overwrite => {
            fail(format!("It is no regular file now, and the restart would rename it. {cure}")).with(Effect::Replace)
        }
        _ if file.is_write_only() && file.size > 0 => fail(format!(
            "DMTCP compares it with its saved copy, and cannot, since it was open for writing only. The restart would \
             fail. {cure}"
        )),
        _ if !now.is_file() || !start_alike(copy, path, file.size).unwrap_or(false) => {
            let outcome = if file.is_mapping {
                "DMTCP would only warn, and map what it holds now"
            } else {
                "The restart would fail"
            };
            fail(format!("It differs from the copy that was saved with the checkpoint. {outcome}. {cure}"))
        }
        _ if now.len() > file.size => {
            doubt("It has grown since it was saved, and DMTCP leaves it so. Move it away to get the saved copy.")
        }
        _ => pass("It is as it was saved with the checkpoint."),
    }
}

/// DMTCP opens a process's files in the order of their ids. One that it opens before it renames the file stays with the
/// renamed one.
pub fn check_shared_files(restart: &Restart, since: Since, checks: &mut Checks) {
    let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (image, descriptor) in restart.descriptors().filter(|(_, descriptor)| descriptor.is_elected) {
        if let Kind::File(file) = &descriptor.kind {
            by_file.entry((&file.path, file.inode)).or_default().push((image, descriptor.id, file));
        }
    }
    for holders in by_file.values() {
        let Some(&(image, id, file)) = holders.iter().find(|(.., it)| it.copy.is_some() && it.may_overwrite) else {
            continue;
        };
        let path = restart.path_of(file, image);
        let Ok(now) = fs::metadata(&path) else { continue };
        let is_earlier = |other: &Image, its: [u64; 4]| other.path != image.path || its[..3] != id[..3] || its < id;
        let differ = holders.iter().any(|(.., it)| it.is_written()) || since.change(file, &now) != Change::None;
        if differ && holders.iter().any(|&(other, its, _)| its != id && is_earlier(other, its)) {
            let detail = "The job had it open more than once. The restart would rename it, and leave some descriptors \
                          with the renamed file. Move it away, and DMTCP puts the saved copy there for all.";
            checks.judge(CheckName::SavedFile, &path, fail(detail).with(Effect::Replace));
        }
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
