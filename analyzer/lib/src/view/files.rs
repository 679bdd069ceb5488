//! The files: the user's data first, in groups, and the rest apart from it.

use super::page::{Cell, Page, cell_if};
use super::{Detail, Part, one_file, requests};
use crate::model::{FileClass, FileGroup, Outline, Report, Totals};
use crate::text;

/// Rows on the first screen: fewer when checkpoints share it.
const ROWS: usize = 12;
const ROWS_BESIDE_CHECKPOINTS: usize = 4;
/// Characters for a file's ranks, past which they are only counted.
const RANKS_WIDTH: usize = 12;
const HEADINGS: [&str; 10] =
    [">written", ">writes", ">read", ">reads", ">time", "pattern", ">bursts", "by", "node", "path"];

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    // A file that a filter asks for is never folded away.
    let is_asked_for = report.filters.iter().any(|filter| filter.starts_with("path "));
    let has_history = !report.checkpoints.is_empty() || !report.restarts.is_empty();
    let is_counted = |class: FileClass| class == FileClass::Data || !has_history || detail.files;
    let is_own = |file: &Outline| is_asked_for || !is_background(file) && is_counted(file.class);
    let groups = || report.files.groups().iter().filter(|group| is_counted(group.class));

    let own = groups().fold((0, 0), |sum, it| (sum.0 + it.totals.bytes_written, sum.1 + it.totals.bytes_read));
    let (written, read) = if is_asked_for { (report.totals.bytes_written, report.totals.bytes_read) } else { own };
    let scope = match has_history && !is_asked_for {
        true if detail.files => ", checkpoints included",
        true => ", besides checkpoints",
        false => "",
    };
    page.begin(Part::Files, &format!("Files: {} written and {} read{scope}", text::bytes(written), text::bytes(read)));
    let usual = if has_history && !detail.system { ROWS_BESIDE_CHECKPOINTS } else { ROWS };
    let room = if detail.files { usize::MAX } else { detail.rows.unwrap_or(usual) };
    let rows: Vec<_> = match detail.files || is_asked_for {
        true => report.files.matching(is_own).take(room).map(|file| (1, row(report, &FileGroup::of(&file)))).collect(),
        false => busiest(groups(), room).map(|group| (group.files, row(report, group))).collect(),
    };
    let listed: u64 = rows.iter().map(|&(files, _)| files).sum();
    page.named_table("files", &HEADINGS, rows.into_iter().map(|(_, row)| row));

    let is_apart = |file: &Outline| !is_asked_for && is_background(file);
    let apart = report.files.outlines().filter(is_apart).count() as u64;
    let shows_apart = detail.system || detail.rows.is_some();
    not_listed(
        page,
        (report.files.count() as u64).saturating_sub(listed + apart),
        if shows_apart { 0 } else { apart },
        detail,
    );
    if detail.files {
        report.files.matching(is_own).for_each(|file| one_file::describe(page, report, &file));
    }
    if shows_apart && apart > 0 {
        let moved = text::bytes(report.files.outlines().filter(is_apart).map(|file| file.bytes).sum());
        page.begin(
            Part::Aside,
            &format!("System files and names with no I/O: {}, which moved {moved}", text::count(apart)),
        );
        let room = detail.rows.unwrap_or(usize::MAX);
        if apart > room as u64 {
            let (listed, hint) = (text::count(room as u64), detail.hint("--system"));
            page.line(&format!("Only the {listed} that moved the most bytes are shown ({hint})."));
        }
        let shown = || report.files.matching(is_apart).take(room);
        page.named_table("system-files", &HEADINGS, shown().map(|file| row(report, &FileGroup::of(&file))));
        if detail.files {
            shown().for_each(|file| one_file::describe(page, report, &file));
        }
    }
    if detail.system && !report.pipes.is_empty() {
        page.begin(Part::Aside, "Pipes, which are in no total");
        let rows = report
            .pipes
            .iter()
            .map(|pipe| [&amounts(&pipe.totals)[..], &[pipe.host.as_str().into(), pipe.name.as_str().into()]].concat());
        page.table(&[">written", ">writes", ">read", ">reads", ">time", "node", "name"], rows);
    }
}

/// A group of a few files gives a row for each.
fn busiest<'a>(groups: impl Iterator<Item = &'a FileGroup>, room: usize) -> impl Iterator<Item = &'a FileGroup> {
    let unfolded = |group: &'a FileGroup| if group.few.is_empty() { std::slice::from_ref(group) } else { &group.few };
    let mut rows: Vec<_> = groups.filter(|group| !group.is_idle).flat_map(unfolded).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.totals.bytes_read + row.totals.bytes_written));
    rows.into_iter().take(room)
}

fn not_listed(page: &mut Page, others: u64, apart: u64, detail: &Detail) {
    let parts = [
        (others > 0).then(|| format!("{} ({})", text::counted(others, "other file"), detail.hint("--files"))),
        (apart > 0).then(|| format!("{} of the system's or with no I/O (--system)", text::count(apart))),
    ];
    if let Some(parts) = parts.into_iter().flatten().reduce(|first, second| format!("{first}, {second}")) {
        page.line(&format!("Not listed: {parts}."));
    }
}

fn is_background(file: &Outline) -> bool {
    file.system || !file.moves_data
}

pub(super) fn amounts(totals: &Totals) -> [Cell; 5] {
    [
        Cell::bytes(totals.bytes_written).only_if(totals.writes > 0),
        Cell::count(totals.writes).only_if(totals.writes > 0),
        Cell::bytes(totals.bytes_read).only_if(totals.reads > 0),
        Cell::count(totals.reads).only_if(totals.reads > 0),
        Cell::time(totals.read_s.zip(totals.write_s).map(|(reading, writing)| reading + writing)),
    ]
}

fn row(report: &Report, group: &FileGroup) -> Vec<Cell> {
    let remark = match group.files {
        1 => cell_if(group.deleted > 0, " (deleted)".into()),
        files => format!(" ({} files of {})", text::count(files), requests::span(group.shortest, group.longest)),
    };
    let ranks = Vec::from_iter(group.ranks.iter().copied());
    let rest = [
        group.pattern.map(|pattern| pattern.name().into()).unwrap_or_default(),
        Cell::count(group.bursts).only_if(group.files == 1),
        Cell::figure(ranks.len() as f64, |_| requests::ranks_in_words(&ranks, RANKS_WIDTH)).only_if(!ranks.is_empty()),
        Cell::figure(group.hosts.len() as f64, |_| match group.hosts.first() {
            Some(host) if group.hosts.len() == 1 => host.clone(),
            _ => text::counted(group.hosts.len() as u64, "node"),
        })
        .only_if(report.hosts.len() != 1),
        format!("{}{remark}", group.name).into(),
    ];
    amounts(&group.totals).into_iter().chain(rest).collect()
}
