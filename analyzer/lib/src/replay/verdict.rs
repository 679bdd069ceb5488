//! Sets a replay's times beside the trace's, and says what they mean for the job.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Serialize;

use super::perform::{Timing, Timings};
use super::plan::{Plan, PlannedFile};
use crate::advice::{Change, Line};
use crate::model::{CheckpointSource, Image, Phase, PhaseName, time_in};
use crate::{paths, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Replay {
    pub target: String,
    pub generation: u32,
    pub source: CheckpointSource,
    pub images: u64,
    pub compressed: bool,
    /// The writes kept the pace at which gzip made them.
    pub paced: bool,
    pub write: Side,
    /// A second pass over plain images.
    pub write_again: Option<Side>,
    pub open_close: Overhead,
    /// Over the earlier images, if there were any and the target has room for them too.
    pub rename: Option<Overhead>,
    /// From the first open until every image was on the storage.
    pub synced_s: f64,
    pub read: Side,
    /// The reads are those of a measured restart; if not, they are estimated from the writes.
    pub reads_measured: bool,
    /// What stayed in the page cache for the reads.
    pub cached_bytes: Option<u64>,
    pub traced_pause_s: Option<f64>,
    /// The traced times, with the target's storage time in place of the traced one. The middle of the range, if any.
    pub estimated_pause_s: Option<f64>,
    /// What the faster and the slower of two passes give.
    pub estimated_pause_range_s: Option<[f64; 2]>,
    pub estimated_restart_s: Option<f64>,
    pub notes: Vec<String>,
    /// Launches a job that stores its checkpoints there. Empty where that is not advised.
    pub command: String,
    /// Restarts the traced job, and has it do so.
    pub resume_command: Option<String>,
    /// Those commands, to show.
    #[serde(skip)]
    pub lines: Vec<Line>,
}

/// The writes, or the reads.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Side {
    pub ops: u64,
    pub bytes: u64,
    /// From the first open to the last request.
    pub duration_s: f64,
    /// The slowest image's time in its requests, and in an fsync where DMTCP made one.
    pub storage_s: f64,
    pub traced_storage_s: Option<f64>,
}

/// The slowest image's time in calls that move no data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Overhead {
    pub storage_s: f64,
    pub traced_storage_s: Option<f64>,
}

fn slowest(passes: &[Timing], seconds: fn(&Timing) -> f64) -> f64 {
    passes.iter().map(seconds).fold(0.0, f64::max)
}

/// The most over the planned images, if it is known of each.
fn longest(plan: &Plan, seconds: impl Fn(&PlannedFile) -> Option<f64>) -> Option<f64> {
    plan.files.iter().try_fold(0.0, |most, file| Some(seconds(file)?.max(most)))
}

/// The storage's part of a process's pause, up to the barrier that the renames follow.
fn before_barrier_s(image: &Image) -> f64 {
    time_in(&image.phases, |name| name.is_storage() && name != PhaseName::Rename)
}

impl Side {
    fn of(passes: &[Timing], plan: &Plan, traced: impl Fn(&PlannedFile) -> Option<f64>) -> Self {
        Self {
            ops: passes.iter().map(|pass| pass.ops).sum(),
            bytes: passes.iter().map(|pass| pass.bytes).sum(),
            duration_s: slowest(passes, |pass| pass.end_s),
            storage_s: slowest(passes, |pass| pass.in_calls_s + pass.sync_s),
            traced_storage_s: longest(plan, traced),
        }
    }

    fn of_writes(passes: &[Timing], plan: &Plan) -> Self {
        Self::of(passes, plan, |PlannedFile { image, .. }| image.stored_measured.then_some(image.writes_and_sync_s()?))
    }

    /// What something that took `traced_s` would take on the target.
    fn moved(&self, traced_s: Option<f64>) -> Option<f64> {
        Some((traced_s? - self.traced_storage_s?).max(0.0) + self.storage_s)
    }
}

impl Replay {
    pub(super) fn of(plan: &Plan, timings: &Timings, target: &Path, in_memory: bool) -> Self {
        let read = Side::of(&timings.reads, plan, |file| file.restored?.read_s);
        let checkpoint = plan.checkpoint;
        let open_close = Overhead {
            storage_s: slowest(&timings.writes, |pass| pass.open_close_s),
            traced_storage_s: longest(plan, |PlannedFile { image, .. }| {
                let is_in_pause = !image.phases.is_empty() && !checkpoint.background;
                is_in_pause.then_some((before_barrier_s(image) - image.writes_and_sync_s()?).max(0.0))
            }),
        };
        let traced_storage_s = longest(plan, |file| file.image.rename_s);
        let rename = timings.renaming_s.map(|storage_s| Overhead { storage_s, traced_storage_s });
        let rename_change_s = rename.and_then(|it| Some(it.storage_s - it.traced_storage_s?)).unwrap_or(0.0);
        let pause_by = |passes: &[Timing]| {
            let pause_s =
                pause_by_phases(plan, passes).or_else(|| Side::of_writes(passes, plan).moved(checkpoint.pause_s));
            Some((pause_s? + rename_change_s).max(0.0))
        };
        let first_s = if checkpoint.background { checkpoint.pause_s } else { pause_by(&timings.writes) };
        let second_s = timings.writes_again.as_deref().and_then(pause_by);
        let range_s = first_s.zip(second_s).map(|(first, second)| [first.min(second), first.max(second)]);
        let restart_s = plan.restart.and_then(|restart| restart.until_running_s.or(restart.duration_s));
        let folder = std::path::absolute(target).unwrap_or(target.into());
        let target = text::from_path(&folder);
        let real = text::from_path(&folder.canonicalize().unwrap_or(folder));
        let is_unsafe = is_less_safe(checkpoint.home(), &real, in_memory);
        let is_beside_job = checkpoint
            .custody
            .and(checkpoint.home())
            .is_some_and(|home| Path::new(home).parent() == Some(Path::new(&real)));
        let is_advised = !is_unsafe && checkpoint.home() != Some(&real) && !is_beside_job;
        let gzip = Some(checkpoint.compressed).filter(|_| !plan.lines.knows_launch());
        let change = Change { gzip, folder: Some(&target), ..Change::default() };
        let [resume, launch] =
            [plan.lines.resume(change), plan.lines.launch(change)].map(|it| it.filter(|_| is_advised));
        let mut notes = notes(plan, timings, in_memory);
        if is_unsafe && !in_memory {
            notes.push(
                "The target is a node's own disk, and a restart on another node would not find images there.".into(),
            );
        }
        Self {
            generation: checkpoint.generation,
            source: checkpoint.source,
            images: plan.files.len() as u64,
            compressed: checkpoint.compressed,
            paced: plan.is_paced(),
            synced_s: timings.synced_s,
            reads_measured: plan.files.iter().all(|file| file.restored.is_some()),
            cached_bytes: timings.cached_bytes,
            traced_pause_s: checkpoint.pause_s,
            estimated_pause_s: range_s.map(|[least, most]| least.midpoint(most)).or(first_s),
            estimated_pause_range_s: range_s,
            estimated_restart_s: read.moved(restart_s),
            notes,
            command: launch.as_ref().map(|line| line.command.clone()).unwrap_or_default(),
            resume_command: resume.as_ref().map(|line| line.command.clone()),
            lines: [resume, launch].into_iter().flatten().collect(),
            target,
            write: Side::of_writes(&timings.writes, plan),
            write_again: timings.writes_again.as_deref().map(|passes| Side::of_writes(passes, plan)),
            open_close,
            rename,
            read,
        }
    }
}

/// Checkpoints are for when a node fails or the job ends, and a node's own storage outlasts neither. Folders such as
/// `/tmp` are also wiped where they share a disk with lasting ones.
fn is_less_safe(present: Option<&str>, target: &str, in_memory: bool) -> bool {
    let device = |folder: &str| Some(Path::new(folder).metadata().ok()?.dev());
    let is_same_storage = present.and_then(device) == device(target);
    match paths::is_node_local(target) {
        true => !(is_same_storage && present.is_some_and(paths::is_node_local)),
        false => in_memory && !is_same_storage,
    }
}

/// All wait for the process that finishes last. One that waited in the trace can be that much slower at no cost.
fn pause_by_phases(plan: &Plan, writes: &[Timing]) -> Option<f64> {
    let (checkpoint, least_wait_s) = (plan.checkpoint, plan.checkpoint.last_to_finish()?.wait_s());
    let replayed: BTreeMap<_, _> = plan.files.iter().map(|file| &file.image.path).zip(writes).collect();
    let lateness = checkpoint.images.iter().filter(|image| !image.phases.is_empty()).map(|image| {
        let change = |pass: &&Timing| pass.in_calls_s + pass.sync_s + pass.open_close_s - before_barrier_s(image);
        replayed.get(&image.path).map_or(0.0, change) - (image.wait_s() - least_wait_s)
    });
    let is_measured = plan.files.iter().all(|file| file.image.stored_measured);
    is_measured.then_some((checkpoint.pause_s? + lateness.reduce(f64::max)?).max(0.0))
}

/// Says how little there is to gain, where storage is under half of `phases`.
fn beyond_storage(what: &str, phases: &[Phase]) -> Option<String> {
    let (storage_s, rest_s) = (time_in(phases, PhaseName::is_storage), time_in(phases, |name| !name.is_storage()));
    let longest = phases.iter().filter(|it| !it.name.is_storage()).max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    (storage_s < rest_s && longest.name != PhaseName::Other).then(|| {
        let cause = if longest.name == PhaseName::Resume { "DMTCP's messages (resume)" } else { longest.name.name() };
        let (share, rest) = (text::percent(storage_s / (storage_s + rest_s)), text::seconds(rest_s));
        format!("Storage took {share} of the traced {what}. No storage shortens the other {rest}, led by {cause}.")
    })
}

fn notes(plan: &Plan, timings: &Timings, in_memory: bool) -> Vec<String> {
    let (checkpoint, mut notes) = (plan.checkpoint, Vec::new());
    notes
        .extend(beyond_storage("pause", checkpoint.last_to_finish().map_or(&checkpoint.phases, |image| &image.phases)));
    if plan.files.iter().any(|file| file.image.writers > 1) {
        notes.push(
            "One thread stands in for all the writers of a shared file, so their locks and overlap are not replayed."
                .into(),
        );
    }
    notes.extend(plan.restart.and_then(|restart| beyond_storage("restart", &restart.phases)));
    match timings.cached_bytes {
        _ if in_memory => notes.push(
            "The target is memory: these are its speeds. It dies with its node, so keep no checkpoint there.".into(),
        ),
        Some(cached) if cached <= plan.write_bytes() / 100 => {}
        Some(cached) => {
            notes.push(format!("{} stayed in the page cache, so reads look too fast.", text::bytes(cached)))
        }
        None => notes.push("This storage does not tell whether the reads came from the page cache.".into()),
    }
    let is_unsynced = !in_memory && !plan.files.iter().all(PlannedFile::syncs_at_once);
    if is_unsynced && checkpoint.synced_by_job {
        notes.push("`ckptrace job` syncs these images after the pause, so that may be the page cache's speed.".into());
    } else if is_unsynced {
        let who = checkpoint.source.traits().words.writer;
        notes.push(format!(
            "{who} does not sync these {}s, so the pause may be the page cache's speed.",
            checkpoint.source.traits().words.file
        ));
    }
    if plan.replaced_bytes() > 0 && timings.renaming_s.is_none() {
        notes.push(format!(
            "There is no room for the earlier {} too, which the job keeps until the new images are whole. The time to \
             replace them is the trace's.",
            text::bytes(plan.replaced_bytes())
        ));
    }
    if plan.is_paced() {
        notes.push("--full-speed leaves out gzip's pace, and shows how fast the storage can write.".into());
    } else if checkpoint.compressed {
        notes.push("gzip spreads its writes over time, so the real pause is likely to be shorter.".into());
    }
    if plan.restart.is_none() {
        notes.push("No restart of this checkpoint was measured, so the reads are estimated from the writes.".into());
    }
    let hosts = plan.files.iter().map(|file| &file.image.host).collect::<BTreeSet<_>>().len();
    if hosts > 1 {
        notes.push(format!("This one machine did the work of {hosts} nodes. --host replays the share of one."));
    } else if plan.files.len() < checkpoint.images.len() {
        notes.push("This is one node's share. In the job, the other nodes load the storage too.".into());
    }
    let saved: u64 = checkpoint.saved_files.iter().map(|file| file.bytes).sum();
    if saved > checkpoint.stored_bytes / 100 {
        notes.push(format!("The {} of saved open files were not replayed.", text::bytes(saved)));
    }
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_checkpoint_is_moved_to_a_folder_that_is_wiped() {
        for target in ["/tmp", "/var/tmp", "/dev/shm"] {
            assert!(is_less_safe(Some("/"), target, false) && is_less_safe(None, target, false), "{target}");
        }
        assert!(!is_less_safe(Some("/tmp/."), "/tmp", false) && !is_less_safe(Some("/tmp"), "/", false));
    }
}
