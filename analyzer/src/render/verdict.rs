//! What `verify` found.

use std::collections::BTreeMap;

use crate::text;
use crate::verify::{Check, CheckName, CheckStatus, Verdict, VerifiedCheckpoint};
use crate::view::page::{Page, cell_if};

/// Checks of one kind and status past this many are only counted.
const SHOWN: usize = 5;

/// With `all`, every check is listed, passes too.
pub fn verdict(verdict: &Verdict, all: bool) -> String {
    let mut page = Page::default();
    let newest_sound = verdict.checkpoints.iter().position(|checkpoint| checkpoint.ok);
    for checks in verdict.checks.chunk_by(|a, b| a.checkpoint == b.checkpoint) {
        let checkpoint = &verdict.checkpoints[checks[0].checkpoint];
        page.heading(&headline(checkpoint));
        let is_chosen = Some(checks[0].checkpoint) == newest_sound;
        for (status, label, is_shown) in [
            (CheckStatus::Fail, "Failed", true),
            (CheckStatus::Pass, "Passed", all),
            (CheckStatus::NotChecked, "Not checked", all || is_chosen),
        ] {
            let checks = checks.iter().filter(|check| check.status == status && is_shown);
            list(&mut page, label, checks, &checkpoint.folder, if all { usize::MAX } else { SHOWN });
        }
        if is_chosen && !all {
            page.line(&format!("Passed: {}.", passes(checks)));
        }
    }
    match (&verdict.newest_sound, &verdict.command) {
        (Some(folder), Some(command)) => {
            let is_alone = verdict.checkpoints.len() == 1;
            page.heading(&if is_alone {
                "To restart:".into()
            } else {
                format!("The newest sound one is in {folder}. To restart:")
            });
            page.command(command);
        }
        _ => page.heading("No checkpoint here is sound."),
    }
    page.finish()
}

fn headline(checkpoint: &VerifiedCheckpoint) -> String {
    let facts = [
        checkpoint.generation.map(|generation| format!("generation {generation}")),
        Some(text::counted(checkpoint.images, "image")),
        (checkpoint.images > 0).then(|| text::bytes(checkpoint.stored_bytes)),
        checkpoint.written_at.map(|time| format!("written {}", text::wall_clock(time))),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    format!("{}: {} ({facts})", if checkpoint.ok { "Sound" } else { "Not sound" }, checkpoint.folder)
}

/// Checks that say the same are told once, with their files.
fn list<'a>(page: &mut Page, label: &str, checks: impl Iterator<Item = &'a Check>, folder: &str, room: usize) {
    let mut kinds: BTreeMap<CheckName, Vec<&Check>> = BTreeMap::new();
    checks.for_each(|check| kinds.entry(check.name).or_default().push(check));
    for checks in kinds.values() {
        let alike = |a: &&Check, b: &&Check| room != usize::MAX && a.detail == b.detail;
        let mut groups = checks.chunk_by(alike);
        for group in groups.by_ref().take(room) {
            let name = group[0].path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/'));
            if group[0].path == folder {
                page.line(&format!("{label}: {}", group[0].detail));
            } else {
                let more = cell_if(group.len() > 1, format!(" and {} more", group.len() - 1));
                page.line(&format!("{label}: {}{more}", name.unwrap_or(&group[0].path)));
                page.subline(&group[0].detail);
            }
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
        (CheckName::Trace, "the sizes in the trace".into()),
    ];
    kinds.into_iter().filter(|&(name, _)| count(name) > 0).map(|(_, words)| words).collect::<Vec<_>>().join(", ")
}
