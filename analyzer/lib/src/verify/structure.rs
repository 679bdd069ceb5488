//! Checks the files of a program's own checkpoint by their formats, with or without a trace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::check::{CheckName, Checks, doubt, fail};
use crate::formats::{self, Condition, Inspection};
use crate::image::entries_of;
use crate::progress::Progress;
use crate::read::parallel;
use crate::{lists, text};

pub struct Structures<'a>(BTreeMap<&'a Path, Inspection>);

impl<'a> Structures<'a> {
    pub fn read(files: impl IntoIterator<Item = &'a Path>) -> Self {
        let sized = |file: &'a Path| (Reverse(file.metadata().map_or(0, |it| it.len())), file);
        // The largest first, so that no thread begins one when the others are nearly done.
        let files = lists::sorted(files.into_iter().map(sized));
        let progress =
            Progress::over_bytes("Checking files", files.iter().fold(0, |sum, it| it.0.0.saturating_add(sum)));
        let inspect = |(Reverse(bytes), file)| {
            let inspection = formats::inspect(file);
            progress.advance(bytes);
            (file, inspection)
        };
        Self(parallel::map_on_all_cores(files.into_iter().enumerate().collect(), inspect).into_iter().collect())
    }

    /// `file` must be among those that were read.
    pub fn is_unknown(&self, file: &Path) -> bool {
        self.0[file].condition == Condition::Unknown
    }

    /// `files` are those of one checkpoint. `is_flushed`: a trace shows that its save came to an end.
    pub fn check(&self, files: &[&Path], is_flushed: bool, checks: &mut Checks) {
        for &file in files {
            let Inspection { format, condition } = &self.0[file];
            let format = format.map_or("", |format| format.name());
            match condition {
                Condition::Whole { has_checksum: true } => {
                    checks.pass(
                        CheckName::Structure,
                        file,
                        format!("It is a whole {format} file, and its checksums hold."),
                    );
                }
                Condition::Whole { has_checksum: false } => {
                    checks.pass(CheckName::Structure, file, format!("Its {format} structure is whole."));
                    let detail = "No checksum of its data was checked, so changed bytes there cannot be found.";
                    checks.not_checked(CheckName::Content, file, detail);
                }
                Condition::Damaged(words) => checks.judge(CheckName::Structure, file, fail(format!("It {words}."))),
                Condition::Unclosed(_) if is_flushed => {
                    checks.pass(CheckName::Structure, file, "It was never closed, but it was flushed after this save.");
                }
                Condition::InDoubt(words) | Condition::Unclosed(words) => {
                    checks.judge(CheckName::Structure, file, doubt(format!("It {words}.")))
                }
                Condition::Unknown => {
                    checks.not_checked(CheckName::Structure, file, "Its format is not one that can be checked.")
                }
            }
        }
        let of_dcp = files.iter().filter(|file| formats::is_dcp_data(file) || formats::is_dcp_index(file));
        for folder in lists::sorted(of_dcp.filter_map(|file| file.parent())) {
            check_dcp_folder(folder, files, checks);
        }
    }
}

/// A `.distcp` that is cut between two of its archives looks whole, so only the index shows that.
fn check_dcp_folder(folder: &Path, files: &[&Path], checks: &mut Checks) {
    let entries = entries_of(folder).unwrap_or_default();
    let indexes = lists::sorted(entries.iter().filter(|entry| formats::is_dcp_index(entry)));
    let has_data = entries.iter().any(|entry| formats::is_dcp_data(entry));
    let is_there = |index: &Path| indexes.binary_search_by(|it| it.as_path().cmp(index)).is_ok();
    let joint = folder.join(formats::DCP_INDEX);
    for data in entries.iter().filter(|entry| formats::is_dcp_data(entry) && !is_there(&joint)) {
        let index = formats::dcp_index_of_rank(data).filter(|_| !indexes.is_empty()).unwrap_or_else(|| joint.clone());
        if !is_there(&index) {
            let detail = "It is missing. PyTorch writes it last, so the save did not finish.";
            checks.judge(CheckName::Complete, &index, fail(detail));
        }
    }
    for index in indexes {
        let lengths = formats::lengths_in_dcp_index(index).unwrap_or_default();
        // An index of a known format that is among the files has a check of its own.
        if lengths.is_empty() && has_data && !(files.contains(&index.as_path()) && formats::format_of(index).is_some())
        {
            checks.fail(CheckName::Complete, index, "It is no whole index of the .distcp files beside it.");
        }
        for (file, needed) in lengths.into_iter().map(|(name, needed)| (folder.join(name), needed)) {
            let detail = match file.metadata() {
                Ok(found) if found.len() >= needed => continue,
                Ok(found) => format!(
                    "It is cut: it has {} of the {} that .metadata lists.",
                    text::count(found.len()),
                    text::counted(needed, "byte")
                ),
                Err(_) => "It is missing, though .metadata lists it.".into(),
            };
            checks.judge(CheckName::Complete, &file, fail(detail));
        }
    }
}
