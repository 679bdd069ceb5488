//! Checks the restart script, and chooses the command that restarts from a set.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::check::{Check, CheckName, CheckStatus, Checks, Effect};
use super::restart::Restart;
use super::script_file::Script;
use super::sets::{Image, Set};
use crate::dmtcp;
use crate::image::image_words;
use crate::model::Supervision;
use crate::text::{self, shell_path as word};
use crate::undo::Journals;

/// The script of `set` lies with the images, above the folder that `unique-ckpt` made, or where the coordinator ran.
pub fn find(set: &Set) -> Option<Script> {
    if let Some(path) = &set.script {
        return Script::read(path);
    }
    let (computation, generation) = set.label()?;
    let here = std::env::current_dir().ok();
    let folders = set.folder.ancestors().take(2).chain(here.as_deref());
    let paths = folders.flat_map(|folder| dmtcp::restart_scripts(computation, generation).map(|it| folder.join(it)));
    let mut scripts: Vec<_> = paths.filter_map(|path| Script::read(&path)).collect();
    let processes = set.processes();
    let is_ours =
        |image: &PathBuf| dmtcp::process_of_image(&text::from_path(image)).is_some_and(|it| processes.contains(it));
    scripts.retain(|script| {
        script.images.as_ref().map_or(script.path.starts_with(&set.folder), |it| it.iter().any(is_ours))
    });
    let best = scripts.iter().position(|script| fault(script, set).is_none()).unwrap_or(0);
    scripts.into_iter().nth(best)
}

/// Why `script` would not restart from `set`.
fn fault(script: &Script, set: &Set) -> Option<String> {
    let Some(named) = &script.images else { return Some("is cut short".into()) };
    let ours: BTreeSet<_> = set.images.iter().map(|image| &image.path).collect();
    match named.iter().find(|image| !ours.contains(image)) {
        Some(other) => Some(format!("names other files, such as {}", text::from_path(other))),
        None if named.len() < set.processes().len() => Some("names only some of these images".into()),
        None => access(&script.path, AccessFlags::X_OK).err().map(|_| "is not executable".into()),
    }
}

/// The images restart without their script, so a fault of the script fails nothing. Returns the command to use.
pub fn check(restart: &Restart, script: Option<&Script>, here: &Path, checks: &mut Checks) -> String {
    let set = restart.set;
    let job = job_of(set);
    if let Some(job) = &job {
        match job_line(job, set) {
            Ok(line) => return line,
            Err(why) => {
                let detail = format!("{why}. DMTCP's own restart does not bring the job's files back to it.");
                checks.not_checked(CheckName::RestartScript, &set.folder, detail);
            }
        }
    }
    if set.tool().wraps_each_rank {
        // mana_restart looks into the subfolders of --restartdir as if they lay in its working directory.
        return format!("cd {} && mpirun -n {} {}", word(&set.folder), set.processes().len(), set.tool().restart);
    }
    let go_there = if restart.folder == here { String::new() } else { format!("cd {} && ", word(&restart.folder)) };
    let (path, fault) = match script.map(|script| (script.path.clone(), fault(script, set))) {
        Some((path, Some(fault))) => (path, fault),
        None => (set.folder.join(dmtcp::RESTART_SCRIPT), "is missing".into()),
        Some((path, None)) => {
            checks.pass(CheckName::RestartScript, &path, "It names these images.");
            return match script.is_some_and(|script| script.spans_nodes) {
                false => go_there + &word(&path),
                true if go_there.is_empty() => dmtcp::with_coordinator(&word(&path)),
                true => format!("{go_there}{{ {}; }}", dmtcp::with_coordinator(&word(&path))),
            };
        }
    };
    // No image tells a new coordinator the interval, and without one the job would never checkpoint again.
    let launched_with = || set.images.iter().find_map(|image| image.needs()?.interval);
    let interval = script.and_then(|script| script.interval).or_else(launched_with).filter(|&seconds| seconds > 0);
    let interval = interval.map_or(String::new(), |seconds| format!("-i {seconds} "));
    let mut seen = BTreeSet::new();
    let one_of_each = set.images.iter().filter(|image| seen.insert(image.process())).map(|image| image.path.clone());
    let images = image_words(Some(&set.folder), &one_of_each.collect());
    let command = format!("{go_there}{} {interval}{images}", dmtcp::RESTART);
    let hosts: BTreeSet<_> = set.images.iter().filter_map(Image::host).collect();
    let place = if hosts.len() > 1 {
        format!(" It puts the processes of {} nodes on one.", hosts.len())
    } else {
        String::new()
    };
    let detail = format!("The restart script {fault}. The images restart without it: `{command}`.{place}");
    if job.is_none() {
        checks.not_checked(CheckName::RestartScript, &path, detail);
    }
    command
}

/// If `ckptrace job` would go on from `set`, it first brings back the files that the job has changed since.
pub fn allow_for_undo(set: &Set, checks: &mut Checks) {
    let Some(job) = job_of(set).filter(|job| job_line(job, set).is_ok()) else { return };
    let restored = Journals::of(Path::new(&job.start().folder)).restorable().unwrap_or_default();
    let is_against = |check: &&mut Check| check.status == CheckStatus::Fail || check.doubt || check.effect.is_some();
    for check in checks.list.iter_mut().filter(is_against).filter(|check| check.is_mended_by(&restored)) {
        (check.status, check.doubt, check.effect) = (CheckStatus::Pass, false, Some(Effect::Replace));
        check.detail =
            "`ckptrace job` first brings it back to its state at the checkpoint, and keeps what is there now.".into();
    }
}

/// The `ckptrace job` in whose folder `set` lies.
fn job_of(set: &Set) -> Option<Supervision> {
    let home = set.folder.parent()?;
    Supervision::read(&[home.join("trace")]).filter(|job| Path::new(&job.start().folder) == home)
}

/// The line with which `job` goes on from `set`, or why it would not. It runs no script.
fn job_line(job: &Supervision, set: &Set) -> Result<String, &'static str> {
    if job.exit_status() == Some(0) {
        return Err("The job has ended, so `ckptrace job` does not go on from this checkpoint");
    }
    // A job that runs may be about to take it up.
    if !job.is_running() && !job.keeps(&text::from_path(&set.folder)) {
        return Err("`ckptrace job` has not kept this checkpoint, and does not go on from it");
    }
    job.line("", &job.options_to_go_on()).ok_or("The job's command is not UTF-8; run its own line again to go on")
}
