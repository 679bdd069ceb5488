//! Asks `verify` why a restart failed, for `run` and `report`.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::model::{Report, Restart, RestartStatus};
use crate::{text, verify};

/// Fills in the causes of the restarts that went wrong since the last that worked. The disk says nothing of earlier
/// ones, nor of one whose images have been written anew.
pub fn add_to(report: &mut Report) {
    let mut known: HashMap<Vec<String>, Vec<String>> = HashMap::new();
    let latest_first = report.restarts.iter_mut().rev().filter(|restart| restart.source.traits().has_images());
    let has_worked = |restart: &Restart| restart.status == RestartStatus::Restored && !restart.went_wrong();
    for restart in latest_first.take_while(|restart| !has_worked(restart)).filter(|restart| restart.went_wrong()) {
        restart.causes.clone_from(known.entry(restart.given.clone()).or_insert_with_key(|images| of(images)));
    }
}

fn of(images: &[String]) -> Vec<String> {
    let (present, missing): (Vec<_>, Vec<_>) = images.iter().map(PathBuf::from).partition(|image| image.exists());
    // Without even the folder, this may just be a trace from another machine.
    let missing = missing.iter().filter(|image| image.parent().is_some_and(|folder| folder.is_dir()));
    let causes: Vec<_> = missing.map(|image| format!("{}: it does not exist", text::from_path(image))).collect();
    if causes.is_empty() && present.len() == images.len() && !present.is_empty() {
        return verify::why_restart_failed(&present);
    }
    causes
}
