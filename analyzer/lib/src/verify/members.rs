//! Checks that a set holds the images of one checkpoint: all of them, and no others.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::check::{CheckName, Checks, GO_BACK};
use super::script_file::Script;
use super::sets::{Image, Set};
use crate::model::Checkpoint;
use crate::{dmtcp, mana, text};

/// A header may claim any number of ranks.
const MOST_MISSING_NAMED: usize = 1000;

pub fn check(set: &Set, script: Option<&Script>, traced: Option<&Checkpoint>, checks: &mut Checks) {
    let is_complete = completeness(set, script, traced, checks);
    strays(set, checks);
    drafts(set, is_complete, checks);
}

fn completeness(set: &Set, script: Option<&Script>, traced: Option<&Checkpoint>, checks: &mut Checks) -> bool {
    let Some((all, (computation, _))) = set.identity().and_then(|identity| identity.processes).zip(set.label()) else {
        if set.images.is_empty() {
            let detail = "No finished image is here. Name a folder that DMTCP wrote a checkpoint to. For a program's own \
                          checkpoints, name their files, or give --checkpoint-files or the --trace that has them.";
            checks.fail(CheckName::Complete, &set.folder, detail);
        } else {
            checks.not_checked(CheckName::Complete, &set.folder, "No image says how many there should be.");
        }
        return false;
    };
    // An image that is damaged or of an older generation is there, and has a failure of its own.
    let older = set.strays.iter().filter(|stray| stray.label().is_some_and(|label| label.0 == computation));
    let stand_ins: Vec<_> = set.images.iter().chain(older).collect();
    let processes: BTreeSet<_> = stand_ins.iter().filter_map(|image| image.process()).collect();
    let nameless = stand_ins.iter().filter(|image| image.process().is_none()).count();
    let (own, there) = (set.processes().len(), processes.len() + nameless);
    let mut missing = match set.tool().wraps_each_rank {
        true => missing_ranks(set, all, &stand_ins),
        false if own >= all as usize => Vec::new(),
        false => missing_files(script, traced, &stand_ins, &processes),
    };
    if missing.is_empty() && there < all as usize {
        missing.push((set.folder.clone(), format!("{} missing", are(all as u64 - there as u64))));
    }
    for (path, what) in &missing {
        let detail = format!("{what}: the job had {}, and its restart waits for them all. {GO_BACK}", counted(all));
        checks.fail(CheckName::Complete, path, detail);
    }
    if own > all as usize {
        let detail =
            format!("These are images of {}, but the job had {all}. Move the others away.", counted(own as u32));
        checks.fail(CheckName::Complete, &set.folder, detail);
    } else if missing.is_empty() && own == all as usize {
        checks.pass(CheckName::Complete, &set.folder, format!("The job had {}, and each has an image.", counted(all)));
    }
    missing.is_empty() && own == all as usize
}

fn counted(processes: u32) -> String {
    text::counted(processes.into(), "process")
}

fn are(images: u64) -> String {
    format!("{} {}", text::counted(images, "image"), if images == 1 { "is" } else { "are" })
}

fn missing_ranks(set: &Set, all: u32, present: &[&Image]) -> Vec<(PathBuf, String)> {
    let ranks: BTreeSet<_> = present.iter().filter_map(|image| image.rank()).collect();
    let describe = |rank| (set.folder.join(mana::folder_of_rank(rank)), format!("The image of rank {rank} is missing"));
    (0..all).filter(|rank| !ranks.contains(rank)).take(MOST_MISSING_NAMED).map(describe).collect()
}

/// The images that the trace or the script knows of, and that are not `present` under any name.
fn missing_files(
    script: Option<&Script>,
    traced: Option<&Checkpoint>,
    present: &[&Image],
    processes: &BTreeSet<&str>,
) -> Vec<(PathBuf, String)> {
    let known: Vec<(&Path, Option<u32>)> = match traced {
        Some(checkpoint) => checkpoint.images.iter().map(|image| (Path::new(&image.path), image.rank)).collect(),
        None => script.iter().flat_map(|script| script.images.iter().flatten()).map(|path| (&**path, None)).collect(),
    };
    let damaged: BTreeSet<_> =
        present.iter().filter(|it| it.process().is_none()).map(|it| it.path.file_name()).collect();
    let describe = |(path, rank): (&Path, Option<u32>)| {
        let name = text::from_path(path);
        let process = dmtcp::process_of_image(&name).filter(|process| !processes.contains(process));
        let owner = rank.map_or_else(|| dmtcp::program_of_image(&name).into(), |rank| format!("rank {rank}"));
        process.filter(|_| !damaged.contains(&path.file_name()))?;
        Some((path.into(), format!("The image of {owner} is missing")))
    };
    known.into_iter().filter_map(describe).collect()
}

fn strays(set: &Set, checks: &mut Checks) {
    let Some((computation, generation)) = set.label() else { return };
    let all = set.identity().and_then(|identity| identity.processes);
    let is_full = all == Some(set.processes().len() as u32);
    let mut at_fault = BTreeSet::new();
    for (stray, (its_computation, its_generation)) in set.strays.iter().filter_map(|it| Some((it, it.label()?))) {
        let (name, whose) = match its_computation == computation {
            true => (CheckName::OneGeneration, format!("generation {its_generation}, the others of {generation}")),
            false => (CheckName::OneComputation, format!("computation {its_computation}, the others of {computation}")),
        };
        if is_full && !stray.has_usual_name() {
            checks.not_checked(name, &stray.path, format!("It is of {whose}, so it is no part of this checkpoint."));
            continue;
        }
        let outcome = match name {
            CheckName::OneGeneration if !is_full => {
                format!("DMTCP would not notice, and the job would go on from a state that it was never in. {GO_BACK}")
            }
            _ => format!(
                "A restart from {} would take it too. Move it away, or verify and run the restart script.",
                dmtcp::IMAGE_PATTERN
            ),
        };
        checks.fail(name, &stray.path, format!("It is of {whose}. {outcome}"));
        at_fault.insert(name);
    }
    let passes = [
        (CheckName::OneComputation, format!("All are of computation {computation}.")),
        (CheckName::OneGeneration, format!("All are of generation {generation}.")),
    ];
    passes.into_iter().filter(|(name, _)| !at_fault.contains(name)).for_each(|it| checks.pass(it.0, &set.folder, it.1));
}

/// Drafts beside a complete set are of a later checkpoint, and a restart ignores them.
fn drafts(set: &Set, is_complete: bool, checks: &mut Checks) {
    for draft in &set.drafts {
        if is_complete {
            let detail = "A later checkpoint is being written, or was cut off. This .temp file is no part of this one.";
            checks.not_checked(CheckName::NoTemp, draft, detail);
        } else {
            let rank = mana::rank_of(draft.as_os_str().as_bytes());
            let owner = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
            let advice = "If the job still runs, wait for it. If not, restart from an earlier checkpoint.";
            checks.fail(CheckName::NoTemp, draft, format!("The image{owner} never lost its .temp ending. {advice}"));
        }
    }
    if set.drafts.is_empty() && !set.images.is_empty() {
        checks.pass(CheckName::NoTemp, &set.folder, "No image is unfinished.");
    }
}
