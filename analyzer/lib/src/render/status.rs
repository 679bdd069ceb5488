//! A job's status on one screen.

use crate::model::status::{InProgress, LastCheckpoint, Status};
use crate::model::{Custody, OnDisk, Recognition};
use crate::view::checkpoints;
use crate::view::page::{Page, cell_if, time};
use crate::view::requests::owner;
use crate::{checkpoint_files, text};

pub fn status(status: &Status, max_age_s: Option<f64>) -> String {
    let (mut page, last_seen) = (Page::default(), text::known(status.last_seen_at, text::wall_clock));
    page.heading(&match status.running {
        Some(true) => "The job is running.".into(),
        Some(false) => match status.job.as_ref().map(|job| job.exit_status) {
            Some(Some(code)) => format!("The job has ended with status {code}. Its last event was at {last_seen}."),
            Some(None) => format!("The job has stopped before its end. Its last event was at {last_seen}."),
            None => format!("The job is not running. Its last event was at {last_seen}."),
        },
        None => format!("The job still runs on other nodes, or was killed there. Its last event was at {last_seen}."),
    });
    match &status.last_checkpoint {
        Some(last) => finished(&mut page, "Last complete checkpoint", last),
        None => page.line("Last complete checkpoint: none"),
    }
    let flawed = status.last_checkpoint.as_ref().filter(|last| last.on_disk != OnDisk::Whole);
    match (flawed, &status.whole_checkpoint) {
        (Some(_), Some(whole)) => finished(&mut page, "Newest whole checkpoint", whole),
        (Some(_), None) => page.line("Newest whole checkpoint: none that is known"),
        (None, _) => {}
    }
    let label = if status.running == Some(false) { "Work that no checkpoint holds" } else { "Work at risk" };
    let assumed = flawed.filter(|last| last.on_disk == OnDisk::Unknown && status.whole_checkpoint.is_none());
    let assumed = assumed.filter(|last| last.custody != Some(Custody::Pending));
    let assumed = assumed.map(|last| format!(", if checkpoint {} is whole", last.generation)).unwrap_or_default();
    let running = cell_if(status.running.is_none(), ", if it still runs".into());
    let work =
        if status.job.as_ref().is_some_and(|job| job.all_saved) { "none".into() } else { time(status.work_at_risk_s) };
    page.line(&format!("{label}: {work}{running}{assumed}"));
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
    match &status.recognition {
        Some(recognition) if recognition.is_taken() => checkpoints::recognised(&mut page, recognition),
        Some(Recognition { globs, .. }) if status.last_checkpoint.is_none() => {
            page.line(&format!(
                "Some files may be the program's own checkpoints. To count them, add{}",
                checkpoint_files::as_options(globs)
            ));
        }
        _ => {}
    }
    status.warnings.iter().for_each(|warning| page.line(&format!("Warning: {warning}")));
    if let Some(command) = status.job.as_ref().and_then(|job| job.resume_command.as_ref()) {
        page.heading("To go on:");
        page.command(command);
    }
    if let Some(limit) = max_age_s {
        let (why, limit) = (status.why_unprotected(limit), text::seconds(limit));
        page.heading(&match flawed {
            _ if why.is_none() => format!("OK: there is a whole checkpoint from the last {limit}."),
            Some(last) if last.on_disk == OnDisk::Unknown => {
                format!("FAILED: no checkpoint from the last {limit} is known to be whole.")
            }
            _ => format!("FAILED: there is no whole checkpoint from the last {limit}."),
        });
        why.iter().for_each(|why| page.line(why));
    }
    page.finish()
}

fn finished(page: &mut Page, label: &str, checkpoint: &LastCheckpoint) {
    let (finished, age) = (text::known(checkpoint.finished_at, text::wall_clock), time(checkpoint.age_s));
    page.line(&format!("{label}: {}, at {finished}, {age} ago", checkpoint.generation));
    let images = text::counted(checkpoint.images, checkpoint.source.traits().words.file);
    let folder = checkpoint.folder.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
    page.subline(&format!("{images}, {}{folder}", text::bytes(checkpoint.stored_bytes)));
    page.subline(&format!("It {}.", checkpoint.verdict()));
    let has_images = checkpoint.source.traits().has_images();
    if checkpoint.on_disk == OnDisk::Unknown && has_images && checkpoint.custody != Some(Custody::Pending) {
        page.subline("`ckptrace verify` reads the images, so it can tell. Run it where they are.");
    }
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
