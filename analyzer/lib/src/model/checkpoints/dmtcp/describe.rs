//! Describes each checkpoint: its images, its other files, and its cost.

use std::collections::BTreeMap;

use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::generations::Participant;
use super::images::{Images, Problem, custody};
use super::scripts::Scripts;
use crate::lists::sorted;
use crate::model::checkpoints::totals::add_up_checkpoint;
use crate::model::job::{Job, ranks};
use crate::model::report::{
    Checkpoint, Checkpointer, Image, LocalFile, Node, RestartScript, SavedFile, earliest, elapsed,
};
use crate::model::summary::Label;
use crate::read::Time;
use crate::{dmtcp, mana, paths, text};

/// The checkpoints in order, and the way from a restart back to them.
#[derive(Default)]
pub struct Checkpoints {
    pub checkpoints: Vec<Checkpoint>,
    /// The finished images of each name, oldest first: when each was begun, its checkpoint's place, and its own.
    by_name: FxHashMap<String, Vec<(Time, usize, usize)>>,
    /// The place of the checkpoint and the name of the image that each stream wrote under each label.
    by_label: FxHashMap<(u64, Label), (usize, String)>,
}

impl Checkpoints {
    pub fn of(job: &Job, mut generations: Vec<Vec<Participant>>) -> Self {
        let start = |participants: &[Participant]| {
            let starts =
                participants.iter().map(|participant| job.members[participant.owner].aligned(participant.start(job)));
            starts.min().expect("a checkpoint has a participant")
        };
        generations.sort_by_cached_key(|participants| start(participants));
        let starts: Vec<_> = generations.iter().map(|participants| start(participants)).collect();
        let (images, mut scripts) = (Images::new(job), Scripts::default());
        let mut known = Self { checkpoints: side_files(job, &generations, &starts), ..Self::default() };
        let mut last_of_owner = FxHashMap::default();
        for (place, participants) in generations.iter().enumerate() {
            let mut checkpoint = std::mem::take(&mut known.checkpoints[place]);
            checkpoint.generation = place as u32 + 1;
            describe(job, &images, participants, &mut checkpoint);
            if checkpoint.complete && checkpoint.restart_script.is_none() {
                checkpoint.restart_script = checkpoint.images.first().and_then(|image| scripts.of_image(&image.path));
            }
            let previous =
                participants.iter().filter_map(|participant| last_of_owner.insert(participant.owner, place)).max();
            checkpoint.since_previous_s = previous.and_then(|at| time_between(&known.checkpoints[at], &checkpoint));
            known.add_up(&mut checkpoint);
            known.checkpoints[place] = checkpoint;
            known.index(job, place, participants, starts[place]);
        }
        known
    }

    fn index(&mut self, job: &Job, place: usize, participants: &[Participant], start: Time) {
        for (number, image) in self.checkpoints[place].images.iter().enumerate().filter(|(_, image)| image.complete) {
            self.by_name.entry(paths::base(&image.path).into()).or_default().push((start, place, number));
        }
        for participant in participants {
            if let Some((label, (_, image))) =
                participant.episode(job).and_then(|episode| episode.label).zip(participant.image(job))
            {
                self.by_label
                    .insert((job.members[participant.owner].identity.stream, label), (place, image.path.clone()));
            }
        }
    }

    /// The checkpoint's place and the image's path, for what `stream` wrote under `label`.
    pub fn labelled(&self, stream: u64, label: Label) -> Option<(usize, &str)> {
        self.by_label.get(&(stream, label)).map(|(place, path)| (*place, path.as_str()))
    }

    /// The last finished image with the name of `path` that was begun before `time`, and its checkpoint's place.
    pub fn last_before(&self, path: &str, time: Time) -> Option<(usize, &Image)> {
        self.last_where(path, |&(start, ..)| start <= time)
    }

    /// The finished image with the name of `path` in the checkpoint at `place`.
    pub fn image_in(&self, path: &str, place: usize) -> Option<&Image> {
        self.last_where(path, |&(_, at, _)| at <= place).filter(|&(at, _)| at == place).map(|(_, image)| image)
    }

    fn last_where(&self, path: &str, holds: impl Fn(&(Time, usize, usize)) -> bool) -> Option<(usize, &Image)> {
        let versions = self.by_name.get(paths::base(path))?;
        let (_, place, image) = versions[versions.partition_point(holds).checked_sub(1)?];
        Some((place, &self.checkpoints[place].images[image]))
    }

    /// The checkpoints, each with only those of its images that are `wanted`.
    pub fn with_images(mut self, wanted: impl Fn(&Image) -> bool) -> Vec<Checkpoint> {
        // The newest first, since a checkpoint's figures depend on all the images of the earlier ones.
        for place in (0..self.checkpoints.len()).rev() {
            let mut checkpoint = std::mem::take(&mut self.checkpoints[place]);
            if checkpoint.images.extract_if(.., |image| !wanted(image)).count() > 0 {
                (checkpoint.saved_files, checkpoint.restart_script) = (Vec::new(), None);
                self.add_up(&mut checkpoint);
            }
            self.checkpoints[place] = checkpoint;
        }
        self.checkpoints
    }

    /// Fills in every figure of `checkpoint` that follows from its files.
    fn add_up(&self, checkpoint: &mut Checkpoint) {
        add_up_checkpoint(checkpoint);
        let earlier = |&(_, place, _): &(Time, usize, usize)| place + 1 < checkpoint.generation as usize;
        for image in &mut checkpoint.images {
            let Some((_, old)) = self.last_where(&image.path, earlier) else { continue };
            image.replaced_bytes = if old.path == image.path { old.stored_bytes } else { 0 };
            // `ckptrace job` keeps the old image in another folder, until the new one has passed.
            checkpoint.peak_bytes += if checkpoint.custody.is_some() { old.stored_bytes } else { image.replaced_bytes };
        }
    }
}

fn describe(job: &Job, images: &Images, participants: &[Participant], checkpoint: &mut Checkpoint) {
    let mut problems: BTreeMap<Problem, u64> = BTreeMap::new();
    let mut nodes: BTreeMap<usize, Node> = BTreeMap::new();
    let written = || participants.iter().filter_map(|participant| participant.image(job));
    let role_by_name = ranks::role_by_name(written().map(|(_, image)| dmtcp::program_of_image(&image.path)));
    let mut all_under_way = true;
    checkpoint.images.reserve_exact(participants.len());
    for participant in participants {
        let (owner, outcome) = (&job.members[participant.owner], images.outcome(participant));
        if let Some(problem) = outcome.problem {
            *problems.entry(problem).or_default() += 1;
            all_under_way &= outcome.is_under_way;
        }
        checkpoint.images.extend(outcome.image.map(|image| match owner.kind {
            // In a log of a restart, every restored process still goes by the name of mtcp_restart.
            ProgramKind::Restarter => Image { role: role_by_name(&image.program), ..image },
            _ => image,
        }));
        let node =
            nodes.entry(owner.host).or_insert_with(|| Node { host: owner.identity.host.to_string(), ..<_>::default() });
        let memory = participant.episode(job).and_then(|episode| episode.memory);
        // The most that any process saw: later ones see what the first images have taken.
        node.memory_available = node.memory_available.max(memory.map(|(available, _)| available));
        node.memory_total = node.memory_total.max(memory.map(|(_, total)| total));
    }
    checkpoint.images.sort_by(|a, b| (a.role, a.rank, &a.path, &a.host).cmp(&(b.role, b.rank, &b.path, &b.host)));
    if checkpoint.images.iter().any(|image| mana::is_image(&image.path)) {
        checkpoint.checkpointer = Checkpointer::Mana;
    }
    checkpoint.nodes = nodes.into_values().collect();
    checkpoint.complete = problems.is_empty();
    checkpoint.in_progress = !checkpoint.complete && all_under_way;
    checkpoint.problems = problems.into_iter().map(|(problem, count)| in_words(problem, count)).collect();
    checkpoint.forked = participants.iter().any(Participant::is_forked);
    checkpoint.background = checkpoint.forked;
    checkpoint.dmtcp_generation =
        participants.iter().find_map(|participant| Some(participant.episode(job)?.label?.generation));
    let stopped =
        |participant: &Participant| job.moment(&job.members[participant.owner], participant.episode(job)?.presuspend?);
    checkpoint.pause_start_s = earliest(participants.iter().map(stopped));
    // A trace that a lost node has cut short lacks the resumption too, but it has no exit.
    checkpoint.is_final =
        participants.iter().all(|participant| participant.episode(job).is_some_and(|it| it.resume.is_none()))
            && participants.iter().any(|participant| job.members[participant.owner].has_ended_well());
    let custody = checkpoint.images.first().and_then(|image| custody(job, &image.path, image.start_s));
    checkpoint.custody = custody.map(|(custody, _)| custody);
    checkpoint.synced_by_job = custody.is_some_and(|(_, has_passed)| has_passed);
    checkpoint.local_files = local_files(job, participants, checkpoint);
}

/// Files beside the images are left out, since they share their fate.
fn local_files(job: &Job, participants: &[Participant], checkpoint: &Checkpoint) -> Vec<LocalFile> {
    // DMTCP names a copy after its file and a number.
    let copies = checkpoint.saved_files.iter().filter_map(|copy| paths::base(&copy.path).rsplit_once('_'));
    let saved: FxHashSet<_> = copies.map(|(name, _)| name).collect();
    let folders = sorted(checkpoint.images.iter().map(Image::folder).filter(|folder| paths::is_node_local(folder)));
    let is_at_risk = |path: &&String| {
        !saved.contains(paths::base(path)) && !folders.iter().any(|folder| paths::is_under(path, folder))
    };
    sorted(participants.iter().flat_map(|participant| {
        let open = participant.episode(job).into_iter().flat_map(|episode| &episode.local_files).filter(is_at_risk);
        open.map(|path| LocalFile {
            path: path.clone(),
            host: job.members[participant.owner].identity.host.to_string(),
        })
    }))
}

fn in_words(problem: Problem, count: u64) -> String {
    let images = text::counted(count, "image");
    match problem {
        Problem::NoImage => format!("{} began no image", text::counted(count, "process")),
        Problem::Failed { errno } => {
            format!("writing {images} failed: {}", nix::errno::Errno::from_raw(errno as i32).desc())
        }
        Problem::NotRenamed => format!("{images} did not get the final name"),
        Problem::GzipUnfinished => format!("gzip did not finish {images}"),
    }
}

/// A checkpoint for each of `generations`, with only its saved open files and its traced restart script.
fn side_files(job: &Job, generations: &[Vec<Participant>], starts: &[Time]) -> Vec<Checkpoint> {
    let mut of_owners: FxHashMap<usize, Vec<(&Participant, usize)>> = FxHashMap::default();
    for (place, participants) in generations.iter().enumerate() {
        participants
            .iter()
            .for_each(|participant| of_owners.entry(participant.owner).or_default().push((participant, place)));
    }
    let mut checkpoints = vec![Checkpoint::default(); generations.len()];
    for (owner, member) in job.processes() {
        for file in &member.dmtcp.side_files {
            let (path, bytes) = (file.name.clone(), file.transfer.tally.bytes);
            if member.kind == ProgramKind::Coordinator {
                if let Some(place) = starts.partition_point(|&start| start <= member.aligned(file.since)).checked_sub(1)
                {
                    checkpoints[place].restart_script = Some(RestartScript { path, bytes, from_disk: false });
                }
            } else if let Some(participants) = of_owners.get(&owner) {
                // Open files are saved after the marks begin, and before the image is opened.
                let next = participants.partition_point(|(participant, _)| participant.start(job) <= file.since);
                let is_marked = participants[0].0.episode(job).is_some();
                if let Some(&(_, place)) = participants.get(if is_marked { next.wrapping_sub(1) } else { next }) {
                    checkpoints[place].saved_files.push(SavedFile {
                        path,
                        host: member.identity.host.to_string(),
                        bytes,
                    });
                }
            }
        }
    }
    checkpoints
}

/// How long the application ran from the end of `earlier` to the start of `later`.
fn time_between(earlier: &Checkpoint, later: &Checkpoint) -> Option<f64> {
    let (start, length) = earlier.pause_start_s.zip(earlier.pause_s).or(earlier.start_s.zip(earlier.duration_s))?;
    let opened = earliest(later.images.iter().map(|image| image.start_s));
    elapsed(Some(start + length), later.pause_start_s.or(opened))
}
