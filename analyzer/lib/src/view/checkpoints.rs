//! The checkpoints: a row for each, and one of them in full.

use super::page::{Cell, Page, Subject, cell_if, few, last, time};
use super::requests::{self, owner_of as owner, role_name};
use super::{Bar, Block, Detail, Part};
use crate::advice::Costs;
use crate::model::{Checkpoint, Custody, Image, Node, OnDisk, Recognition, Report, RoleFiles};
use crate::{paths, text};

const ROWS: usize = 6;
/// With more nodes than this, their table waits for `--nodes`.
const NODES_SHOWN: usize = 4;

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    let all = &report.checkpoints;
    let Some(latest) = all.last() else { return };
    page.begin(Part::Checkpoints, "Checkpoints");
    let (shown, hidden) = last(all, if detail.history { usize::MAX } else { detail.rows.unwrap_or(ROWS) });
    let has_both = all.iter().any(|checkpoint| checkpoint.source != latest.source);
    let headings = [
        ">#",
        "by",
        ">at",
        ">pause",
        ">in calls",
        ">duration",
        ">stored",
        ">ratio",
        ">bandwidth",
        "slowest",
        "on disk",
        "",
    ];
    page.named_table("checkpoints", &headings, shown.iter().map(|checkpoint| row(checkpoint, has_both)));
    if hidden > 0 {
        let incomplete = all[..hidden as usize].iter().filter(|checkpoint| !checkpoint.complete).count();
        let incomplete = cell_if(incomplete > 0, format!(", {incomplete} of them incomplete"));
        page.line(&format!("and {} before these{incomplete} ({})", text::count(hidden), detail.hint("--all")));
    }
    if let Some(recognition) = report.recognition.as_ref().filter(|it| it.is_taken()) {
        recognised(page, recognition);
    }
    if has_both {
        both_kinds(page, report);
    }
    let last_complete = all.iter().rfind(|checkpoint| checkpoint.complete).unwrap_or(latest);
    // The one with which a job stopped has no pause to show.
    let with_pause = all.iter().rfind(|it| it.complete && it.pause_s.is_some()).filter(|_| last_complete.is_of_stop());
    let chosen = detail.checkpoint.or((!detail.history).then_some(with_pause.unwrap_or(last_complete).generation));
    for (place, checkpoint) in (0..).zip(all) {
        let is_usual = chosen.is_none_or(|chosen| chosen == checkpoint.generation);
        // On a page, the reader can choose any that has a row.
        if is_usual || detail.rows.is_some() && place >= hidden {
            describe(page, checkpoint, Subject { noun: "checkpoint", number: checkpoint.generation, is_usual }, detail);
        }
    }
}

/// Says why files that the user did not name are counted, and how to choose otherwise.
pub fn recognised(page: &mut Page, recognition: &Recognition) {
    page.line(&format!("Recognised: {}, as they are {}.", text::shell_line(&recognition.globs), recognition.reasons()));
    page.subline("To name other files, give --checkpoint-files GLOB. To count none, give --checkpoint-files none.");
}

fn both_kinds(page: &mut Page, report: &Report) {
    let row = |part: &Report| {
        let (last, costs) = (part.last_complete()?, Costs::of(part));
        let figure = |of: fn(&Costs) -> Option<f64>| Cell::time(costs.as_ref().and_then(of));
        Some(vec![
            last.source.traits().words.source.into(),
            Cell::count(part.checkpoints.len() as u64),
            Cell::bytes(last.stored_bytes),
            figure(|costs| Some(costs.checkpoint.mean_s)),
            figure(|costs| Some(costs.interval?.median_s)),
            figure(|costs| Some(costs.restart?.mean_s)),
        ])
    };
    page.heading("Both kinds");
    let headings = ["by", ">checkpoints", ">last stored", ">mean pause", ">interval", ">restart"];
    page.table(&headings, report.by_source().iter().filter_map(|part| row(part)));
}

fn row(checkpoint: &Checkpoint, has_both: bool) -> Vec<Cell> {
    let slowest = checkpoint.slowest.as_ref().filter(|_| !checkpoint.mapped).map(|slowest| {
        let owner = owner(&checkpoint.images[slowest.image]);
        Cell::figure(slowest.duration_s, |duration| format!("{owner}, {}", text::seconds(duration)))
    });
    vec![
        Cell::number(checkpoint.generation),
        Cell::from(checkpoint.source.traits().words.source).only_if(has_both),
        Cell::moment(checkpoint.pause_start_s.or(checkpoint.start_s)),
        Cell::time(checkpoint.pause_s),
        Cell::time(checkpoint.in_calls_s).only_if(!checkpoint.source.traits().has_images()),
        Cell::time(checkpoint.duration_s.filter(|_| !checkpoint.mapped)),
        Cell::bytes(checkpoint.stored_bytes),
        Cell::figure(checkpoint.compression_ratio, |ratio| format!("{ratio:.2}x")).only_if(checkpoint.compressed),
        Cell::figure(checkpoint.bandwidth, text::rate),
        slowest.unwrap_or_default(),
        checkpoint.on_disk.name().into(),
        remarks(checkpoint).into(),
    ]
}

/// What sets `checkpoint` apart from a plain, complete one; empty if nothing does.
pub fn remarks(checkpoint: &Checkpoint) -> String {
    let remarks = [
        (checkpoint.in_progress, "in progress"),
        (!checkpoint.complete && !checkpoint.in_progress, "incomplete"),
        (checkpoint.forked, "forked"),
        (checkpoint.background && !checkpoint.forked, "background"),
        (checkpoint.mapped, "mapped"),
        (checkpoint.is_of_stop(), "then stopped"),
        (checkpoint.complete && checkpoint.custody == Some(Custody::Dropped), "dropped"),
        (checkpoint.images.iter().any(|image| !image.stored_measured), "stored size not measured"),
    ];
    remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect::<Vec<_>>().join(", ")
}

fn describe(page: &mut Page, checkpoint: &Checkpoint, subject: Subject, detail: &Detail) {
    let files = text::counted(checkpoint.roles.iter().map(|role| role.files).sum(), "file");
    let peak = format!("; {} at the peak, with the old images", text::bytes(checkpoint.peak_bytes));
    let (total, peak) =
        (text::bytes(checkpoint.total_bytes), cell_if(checkpoint.peak_bytes > checkpoint.total_bytes, peak));
    let heading = format!("Checkpoint {}: {total} in {files}{peak}", checkpoint.generation);
    page.begin_about(Part::OneCheckpoint, Some(subject), &heading);
    if !checkpoint.complete {
        let state = if checkpoint.in_progress { "In progress" } else { "Incomplete" };
        page.line(&format!("{state}: {}.", checkpoint.problems.join("; ")));
    }
    if !detail.is_brief() {
        faults(page, checkpoint);
    }
    let headings = ["role", ">files", ">each", ">stored", ">before gzip", ""];
    let roles = checkpoint.roles.iter().map(|role| role_row(checkpoint, role));
    page.named_table(&format!("roles-{}", checkpoint.generation), &headings, roles);
    Bar::of_checkpoint(checkpoint).into_iter().for_each(|bar| page.push(Block::Bar(bar)));
    if let Some(slowest) = checkpoint.slowest.as_ref().filter(|_| !checkpoint.mapped) {
        let image = &checkpoint.images[slowest.image];
        let (duration, median) = (text::seconds(slowest.duration_s), text::seconds(slowest.median_s));
        let (place, median) = (
            cell_if(checkpoint.nodes.len() > 1, format!(" on {}", image.host)),
            cell_if(duration != median, format!(" (median {median})")),
        );
        page.line(&format!(
            "Slowest {}: {}{place}, {duration}{median}",
            checkpoint.source.traits().words.file,
            owner(image)
        ));
        if checkpoint.phases.is_empty() || checkpoint.forked {
            where_time_went(page, image);
        }
        requests::burst_lines(page, &image.bursts, "write");
    }
    caveats(page, checkpoint, detail);
    if detail.nodes || (2..=NODES_SHOWN).contains(&checkpoint.nodes.len()) {
        page.heading(&format!("Checkpoint {} by node", checkpoint.generation));
        page.table(&["node", "images", ">stored", ">free memory", "fits"], checkpoint.nodes.iter().map(node_row));
    }
    if detail.nodes {
        page.heading(&format!("Checkpoint {} by node and role", checkpoint.generation));
        page.table(&["node", "role", ">files", ">each", ">stored"], checkpoint.nodes.iter().flat_map(node_role_rows));
    }
    if detail.images && !checkpoint.images.is_empty() {
        images(page, checkpoint);
    }
}

/// A checkpoint that later ones replaced needs no list of its files.
fn faults(page: &mut Page, checkpoint: &Checkpoint) {
    if checkpoint.faults.len() < 2 || checkpoint.on_disk == OnDisk::Replaced {
        return page.line(&format!("It {}.", checkpoint.verdict()));
    }
    page.line(&format!("It {}:", checkpoint.on_disk.verdict(&[], 0)));
    checkpoint.faults.iter().for_each(|fault| page.subline(&format!("{} {}", fault.path, fault.detail)));
    if let Some(more @ 1..) = checkpoint.faulty_files.checked_sub(checkpoint.faults.len() as u64) {
        page.subline(&format!("and {} more", text::count(more)));
    }
}

fn role_row(checkpoint: &Checkpoint, role: &RoleFiles) -> Vec<Cell> {
    let is_from_disk = checkpoint.restart_script.as_ref().is_some_and(|script| script.from_disk);
    let of_role = checkpoint.images.iter().filter(|image| image.role.name() == role.role);
    let mut programs: Vec<_> = of_role.map(|image| paths::base(&image.program).to_owned()).collect();
    programs.sort();
    programs.dedup();
    vec![
        role_name(role.role).into(),
        Cell::count(role.files),
        Cell::figure(role.largest as f64, |_| requests::span(role.smallest, role.largest)),
        Cell::bytes(role.stored_bytes),
        Cell::bytes(role.logical_bytes).only_if(checkpoint.compressed && !programs.is_empty()),
        if role.role == "restart_script" && is_from_disk {
            "its size on disk now".into()
        } else {
            few(&programs).into()
        },
    ]
}

/// gzip writes while the process waits for it, so those two times are not added.
fn where_time_went(page: &mut Page, image: &Image) {
    let part = |seconds: Option<f64>, place: &str| Some(format!("{} {place}", text::seconds(seconds?)));
    let writing = match image.compressed {
        true => part(image.gzip_wait_s, "waiting for gzip").map(|wait| {
            wait + &part(image.gzip_write_s, "in gzip's writes")
                .map(|it| format!(" (overlapping {it})"))
                .unwrap_or_default()
        }),
        false => part(image.write_s, "in writes"),
    };
    let parts: Vec<_> = writing.into_iter().chain(part(image.fsync_s.filter(|&time| time > 0.0), "in fsync")).collect();
    if !parts.is_empty() {
        page.subline(&parts.join(", "));
    }
}

fn caveats(page: &mut Page, checkpoint: &Checkpoint, detail: &Detail) {
    let unmeasured = checkpoint.images.iter().filter(|image| !image.stored_measured).count() as u64;
    if !checkpoint.synced && checkpoint.complete {
        let sync = if checkpoint.synced_by_job { "Synced after the pause" } else { "Not synced" };
        page.line(&format!("{sync}: these times may be the page cache's, and the storage itself slower."));
    }
    if checkpoint.background && checkpoint.pause_s.is_none() {
        page.line("The job went on while it was written. How long it stood still to hand the data over is not seen.");
    }
    if checkpoint.mapped {
        page.line("It was written through a mapping: the size is that of the mapping, and its time is not seen.");
    }
    if unmeasured > 0 {
        let unmeasured = text::counted(unmeasured, "image");
        page.line(&format!("The gzip of {unmeasured} was not traced: stored is the size on disk now, or 0."));
    }
    let judged: Vec<_> = checkpoint.nodes.iter().filter(|node| node.fits_in_memory.is_some()).collect();
    let too_small: Vec<_> = judged.iter().filter(|node| node.fits_in_memory == Some(false)).collect();
    let least = judged.iter().filter_map(|node| node.memory_available).min().map(text::bytes);
    match least {
        Some(_) if !too_small.is_empty() => {
            let hosts: Vec<_> = too_small.iter().map(|node| node.host.clone()).collect();
            page.line(&format!("The images would not fit in the memory that was free on {}.", few(&hosts)));
        }
        _ if detail.is_brief() => {}
        Some(free) if checkpoint.nodes.len() == 1 => {
            page.line(&format!("The images would fit in the {free} of memory that was free."));
        }
        Some(free) if judged.len() == checkpoint.nodes.len() => {
            page.line(&format!("Each node's images would fit in its free memory, which was at least {free}."));
        }
        _ => {}
    }
}

fn node_row(node: &Node) -> Vec<Cell> {
    let roles: Vec<_> = node.roles.iter().map(|role| format!("{} {}", role.files, role_name(role.role))).collect();
    vec![
        node.host.as_str().into(),
        Cell::figure(node.roles.iter().map(|role| role.files as f64).sum::<f64>(), |_| roles.join(", ")),
        Cell::bytes(node.stored_bytes),
        Cell::bytes(node.memory_available),
        text::known(node.fits_in_memory, |fits| if fits { "yes" } else { "no" }.into()).into(),
    ]
}

fn node_role_rows(node: &Node) -> impl Iterator<Item = Vec<String>> {
    node.roles.iter().enumerate().map(|(place, role)| {
        let (each, stored) = (requests::span(role.smallest, role.largest), text::bytes(role.stored_bytes));
        vec![cell_if(place == 0, node.host.clone()), role_name(role.role), text::count(role.files), each, stored]
    })
}

fn images(page: &mut Page, checkpoint: &Checkpoint) {
    let row = |image: &Image| {
        vec![
            owner(image),
            image.pid.to_string(),
            cell_if(checkpoint.nodes.len() > 1, image.host.clone()),
            text::bytes(image.stored_bytes),
            cell_if(image.compressed, text::bytes(image.logical_bytes)),
            time(image.duration_s),
            time(if image.compressed { image.gzip_write_s } else { image.write_s }),
            cell_if(image.compressed, time(image.gzip_wait_s)),
            cell_if(image.fsync_s != Some(0.0), time(image.fsync_s)),
            cell_if(!image.complete, "incomplete".into()),
            paths::base(&image.path).into(),
        ]
    };
    let files = checkpoint.source.traits().words.files_heading;
    page.heading(&format!("{files} of checkpoint {}", checkpoint.generation));
    let headings = [
        "image",
        ">pid",
        "node",
        ">stored",
        ">before gzip",
        ">duration",
        ">in writes",
        ">gzip wait",
        ">fsync",
        "",
        "name",
    ];
    page.table(&headings, checkpoint.images.iter().map(row));
    if checkpoint.compressed {
        page.line("The writes are gzip's, and overlap the wait for it.");
    }
    page.heading(&format!("Bursts written in checkpoint {}", checkpoint.generation));
    requests::burst_table(page, "write", checkpoint.images.iter().map(|image| (owner(image), &image.bursts[..])));
    if !checkpoint.saved_files.is_empty() {
        page.heading(&format!("Open files saved in checkpoint {}", checkpoint.generation));
        let rows = checkpoint.saved_files.iter().map(|file| vec![text::bytes(file.bytes), file.path.clone()]);
        page.table(&[">size", "path"], rows);
    }
}
