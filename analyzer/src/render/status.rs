//! A job's status on one screen.

use crate::model::status::{InProgress, Status};
use crate::text;
use crate::view::page::{Page, cell_if, time};
use crate::view::requests::owner;

pub fn status(status: &Status, max_age_s: Option<f64>) -> String {
    let (mut page, last_seen) = (Page::default(), text::known(status.last_seen_at, text::wall_clock));
    page.heading(&match status.running {
        Some(true) => "The job is running.".into(),
        Some(false) => format!("The job is not running. Its last event was at {last_seen}."),
        None => format!("The job still runs on other nodes, or was killed there. Its last event was at {last_seen}."),
    });
    match &status.last_checkpoint {
        Some(last) => {
            let (finished, age) = (text::known(last.finished_at, text::wall_clock), time(last.age_s));
            let (images, bytes) = (text::counted(last.images, last.source.noun()), text::bytes(last.stored_bytes));
            page.line(&format!("Last complete checkpoint: {}, at {finished}, {age} ago", last.generation));
            let folder = last.folder.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
            page.subline(&format!("{images}, {bytes}{folder}"));
            if last.images_gone > 0 {
                page.subline(&format!("Missing: {} of them, gone as this machine sees it.", last.images_gone));
            }
        }
        None => page.line("Last complete checkpoint: none"),
    }
    let (label, condition) = match status.running {
        Some(false) => ("Work that no checkpoint holds", ""),
        running => ("Work at risk", if running.is_none() { ", if it still runs" } else { "" }),
    };
    page.line(&format!("{label}: {}{condition}", time(status.work_at_risk_s)));
    status.in_progress.iter().for_each(|checkpoint| in_progress(&mut page, checkpoint));
    if let Some(failed) = &status.failed_checkpoint {
        page.line(&format!("Checkpoint {} is incomplete: {}.", failed.generation, failed.problems.join("; ")));
    }
    for room in &status.room {
        let (needed, free) = (text::bytes(room.needed_bytes), text::bytes(room.available_bytes));
        let (answer, quota) =
            (if room.fits { "yes" } else { "NO" }, cell_if(room.fits, ", unless a quota is lower".into()));
        let which = if status.in_progress.is_some() { "the rest of it" } else { "the next" };
        page.line(&format!("Room for {which}: {answer}{quota}"));
        page.subline(&format!("It needs an estimated {needed}, and {} has {free} free.", room.folder));
    }
    status.warnings.iter().for_each(|warning| page.line(&format!("Warning: {warning}")));
    if let Some(limit) = max_age_s {
        let verdict = if status.is_protected(limit) { "OK: there is a" } else { "FAILED: there is no" };
        page.heading(&format!("{verdict} checkpoint from the last {}.", text::seconds(limit)));
    }
    page.finish()
}

fn in_progress(page: &mut Page, checkpoint: &InProgress) {
    page.line(&format!("In progress: checkpoint {}, for {}", checkpoint.generation, time(checkpoint.elapsed_s)));
    let Some(slowest) = &checkpoint.slowest else { return page.subline("No image is being written.") };
    let (begun, stored) = (text::counted(checkpoint.images_begun, "image"), text::bytes(checkpoint.stored_bytes));
    page.subline(&format!("{} of {begun} written, {stored} so far", checkpoint.images_written));
    let (who, bytes) = (owner(slowest.role, slowest.rank, Some(slowest.pid)), text::bytes(slowest.logical_bytes));
    let last = slowest.last_logical_bytes.map(|bytes| format!("; its last image had {}", text::bytes(bytes)));
    page.subline(&format!("Slowest: {who} on {}, past {bytes}{}", slowest.host, last.unwrap_or_default()));
}
