//! What `verify` found.

use std::collections::BTreeMap;

use crate::text;
use crate::verify::{Check, CheckName, CheckStatus, Effect, Verdict, VerifiedCheckpoint};
use crate::view::page::{Page, cell_if};

/// Checks of one kind and status past this many are only counted.
const SHOWN: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Failure,
    Doubt,
    /// A pass, but the restart changes the file.
    Effect,
    Pass,
    Caveat,
}

impl Part {
    fn of(check: &Check) -> Self {
        match check.status {
            CheckStatus::Fail => Self::Failure,
            CheckStatus::NotChecked if check.doubt => Self::Doubt,
            CheckStatus::NotChecked => Self::Caveat,
            CheckStatus::Pass if check.effect.is_some() => Self::Effect,
            CheckStatus::Pass => Self::Pass,
        }
    }
}

fn label(check: &Check) -> &'static str {
    match (check.status, check.effect) {
        (CheckStatus::Fail, _) => "Failed",
        (CheckStatus::NotChecked, _) => "Not checked",
        (CheckStatus::Pass, None) => "Passed",
        (CheckStatus::Pass, Some(Effect::Cut)) => "Will be cut",
        (CheckStatus::Pass, Some(Effect::Replace)) => "Will be replaced",
        (CheckStatus::Pass, Some(Effect::Delete)) => "Will be deleted",
        (CheckStatus::Pass, Some(Effect::Create)) => "Will be made",
    }
}

/// With `all`, every check is listed, passes too.
pub fn verdict(verdict: &Verdict, all: bool) -> String {
    let mut page = Page::default();
    let newest_sound = verdict.checkpoints.iter().position(|checkpoint| checkpoint.ok);
    for checks in verdict.checks.chunk_by(|a, b| a.checkpoint == b.checkpoint) {
        let checkpoint = &verdict.checkpoints[checks[0].checkpoint];
        page.heading(&headline(checkpoint, checks));
        let is_chosen = Some(checks[0].checkpoint) == newest_sound;
        for (part, is_shown) in [
            (Part::Failure, true),
            (Part::Doubt, all || !has_failure(checks)),
            (Part::Effect, all || is_chosen),
            (Part::Pass, all),
            (Part::Caveat, all || is_chosen),
        ] {
            let checks = checks.iter().filter(|check| Part::of(check) == part && is_shown);
            list(&mut page, checks, &checkpoint.folder, if all { usize::MAX } else { SHOWN });
        }
        if is_chosen && !all {
            page.line(&format!("Passed: {}.", passes(checks)));
        }
    }
    match (&verdict.newest_sound, &verdict.command) {
        (Some(folder), Some(command)) => {
            let is_in_doubt = newest_sound.is_some_and(|place| verdict.checkpoints[place].doubts > 0);
            let then = if is_in_doubt { "Once you have settled what is in doubt, restart:" } else { "To restart:" };
            page.heading(&match verdict.checkpoints.len() {
                1 => then.into(),
                _ if is_in_doubt => format!("The newest one that did not fail is in {folder}. {then}"),
                _ => format!("The newest sound one is in {folder}. {then}"),
            });
            page.command(command);
        }
        (Some(_), None) => {
            let name = newest_sound.map(|place| own_name(&verdict.checkpoints[place]));
            page.heading(&format!("The newest sound one is {}.", name.unwrap_or_default()));
        }
        _ if verdict.checks.chunk_by(|a, b| a.checkpoint == b.checkpoint).any(|checks| !has_failure(checks)) => {
            page.heading("No checkpoint here is known to be sound.");
        }
        _ => page.heading("No checkpoint here is sound."),
    }
    page.finish()
}

/// Of a program's own checkpoint.
fn own_name(checkpoint: &VerifiedCheckpoint) -> String {
    match checkpoint.generation {
        Some(number) => format!("checkpoint {number}, in {}", place_of(checkpoint)),
        None => place_of(checkpoint),
    }
}

fn place_of(VerifiedCheckpoint { path, folder, images, .. }: &VerifiedCheckpoint) -> String {
    match images {
        2.. if path != folder => format!("{path} and {}", text::counted(images - 1, "more file")),
        _ => path.clone(),
    }
}

fn has_failure(checks: &[Check]) -> bool {
    checks.iter().any(|check| check.status == CheckStatus::Fail)
}

fn headline(checkpoint: &VerifiedCheckpoint, checks: &[Check]) -> String {
    let facts = [
        checkpoint.generation.map(|generation| format!("{} {generation}", checkpoint.source.traits().words.number)),
        Some(text::counted(checkpoint.images, checkpoint.source.traits().words.file)),
        (checkpoint.images > 0).then(|| text::bytes(checkpoint.stored_bytes)),
        checkpoint.written_at.map(|time| format!("written {}", text::wall_clock(time))),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let verdict = match checkpoint {
        _ if has_failure(checks) => "Not sound",
        VerifiedCheckpoint { doubts: 0, .. } => "Sound",
        _ => "In doubt",
    };
    format!("{verdict}: {} ({facts})", place_of(checkpoint))
}

/// Checks that say the same are told once, with their files.
fn list<'a>(page: &mut Page, checks: impl Iterator<Item = &'a Check>, folder: &str, room: usize) {
    let mut kinds: BTreeMap<CheckName, Vec<&Check>> = BTreeMap::new();
    checks.for_each(|check| kinds.entry(check.name).or_default().push(check));
    for checks in kinds.values() {
        let alike = |a: &&Check, b: &&Check| room != usize::MAX && a.detail == b.detail;
        let mut groups = checks.chunk_by(alike);
        for group in groups.by_ref().take(room) {
            let label = label(group[0]);
            if group[0].path == folder {
                page.line(&format!("{label}: {}", group[0].detail));
                continue;
            }
            // What holds for every image needs no list of them.
            let named = &group[..group.len().min(if Part::of(group[0]) == Part::Caveat { 1 } else { SHOWN })];
            for (place, check) in named.iter().enumerate() {
                let name = check.path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/'));
                let unnamed = group.len() - named.len();
                let more = cell_if(unnamed > 0 && place + 1 == named.len(), format!(" and {unnamed} more"));
                page.line(&format!("{label}: {}{more}", name.unwrap_or(&check.path)));
            }
            page.subline(&group[0].detail);
        }
        let hidden = groups.map(<[_]>::len).sum::<usize>();
        if hidden > 0 {
            page.line(&format!("and {} more like these (--all)", text::count(hidden as u64)));
        }
    }
}

fn passes(checks: &[Check]) -> String {
    let count = |name| checks.iter().filter(|check| check.name == name && check.status == CheckStatus::Pass).count();
    let counted = |name, noun| (name, text::counted(count(name) as u64, noun));
    let kinds = [
        counted(CheckName::Image, "whole image"),
        (CheckName::Complete, "a complete set of one generation".into()),
        (CheckName::RestartScript, "the restart script".into()),
        counted(CheckName::OpenFile, "open file"),
        counted(CheckName::SavedFile, "saved file"),
        (CheckName::MappedFile, "the mapped files".into()),
        (CheckName::Descriptor, "the other descriptors".into()),
        (CheckName::ClosedFile, "the closed files".into()),
        counted(CheckName::OnDisk, "whole file"),
        (CheckName::Structure, format!("the structure of {}", counted(CheckName::Structure, "file").1)),
        (CheckName::Trace, "the sizes in the trace".into()),
    ];
    kinds.into_iter().filter(|&(name, _)| count(name) > 0).map(|(_, words)| words).collect::<Vec<_>>().join(", ")
}
