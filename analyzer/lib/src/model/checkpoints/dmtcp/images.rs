//! Describes one written image, from its writer and from the gzip behind it.

use ckptrace_shared::metadata::Ending;
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::FxHashMap;

use super::generations::Participant;
use super::pause::{self, Writer};
use crate::model::checkpoints::disk;
use crate::model::checkpoints::folders::folder_of;
use crate::model::job::{Job, Member};
use crate::model::report::{Custody, Image, Part, Role, State, elapsed, seconds};
use crate::model::summary::{Channel, ImageWrite, Transfer};
use crate::read::Time;
use crate::{dmtcp, mana, paths};

/// Why a process's part in a checkpoint is not finished.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    NoImage,
    Failed { errno: u64 },
    NotRenamed,
    GzipUnfinished,
}

pub struct Outcome {
    pub image: Option<Image>,
    pub problem: Option<Problem>,
    /// The process that has yet to finish it still runs.
    pub is_under_way: bool,
}

/// Everything that was written under one image name on one host, in the order of time.
#[derive(Default)]
struct Writes<'a> {
    opens: Vec<Time>,
    feeds: Vec<(&'a Member, &'a Channel)>,
}

/// What stored an image that went through a pipe. A script by that name may have several processes write.
struct Gzip<'a> {
    /// The first of its processes that did not finish, or else the last.
    member: &'a Member,
    writes: Transfer,
}

impl Gzip<'_> {
    fn has_finished(&self) -> bool {
        self.member.fate.ending == Some(Ending::Exit(0))
    }
}

pub struct Images<'a> {
    job: &'a Job,
    by_name: FxHashMap<(usize, &'a str), Writes<'a>>,
}

impl<'a> Images<'a> {
    pub fn new(job: &'a Job) -> Self {
        let mut by_name: FxHashMap<_, Writes> = FxHashMap::default();
        for (_, member) in job.processes() {
            for image in &member.dmtcp.images {
                by_name.entry((member.host, paths::base(&image.path))).or_default().opens.push(image.opened);
            }
            for feed in &member.dmtcp.feeds {
                by_name.entry((member.host, dmtcp::image_name(&feed.name))).or_default().feeds.push((member, feed));
            }
        }
        by_name.values_mut().for_each(|writes| writes.opens.sort_unstable());
        Self { job, by_name }
    }

    /// The gzip that was started between this open of the image and the next, and whether there is no next.
    fn gzip_of(&self, writer: &Member, image: &ImageWrite) -> (Option<Gzip<'a>>, bool) {
        let writes = self.by_name.get(&(writer.host, paths::base(&image.path))).expect("every image has one");
        let next_open = writes.opens.get(writes.opens.partition_point(|&open| open <= image.opened));
        let first = writes.feeds.partition_point(|(gzip, _)| gzip.identity.start < image.opened);
        let is_before_next = |(gzip, _): &&(&Member, _)| next_open.is_none_or(|&next| gzip.identity.start < next);
        let mut whole: Option<Gzip> = None;
        for &(member, feed) in writes.feeds[first..].iter().take_while(is_before_next) {
            let gzip = whole.get_or_insert_with(|| Gzip { member, writes: Transfer::default() });
            gzip.writes.append(&feed.transfer);
            if gzip.has_finished() {
                gzip.member = member;
            }
        }
        (whole, next_open.is_none())
    }

    pub fn outcome(&self, participant: &Participant) -> Outcome {
        let (job, owner) = (self.job, &self.job.members[participant.owner]);
        let Some((writer, written)) = participant.image(job) else {
            return Outcome {
                image: None,
                problem: Some(Problem::NoImage),
                is_under_way: owner.state == State::Running,
            };
        };
        let (gzip, is_latest) = self.gzip_of(writer, written);
        let gzip = gzip.as_ref().filter(|_| written.through_pipe);
        // A launcher may kill a rank between its last image and the rename. `ckptrace job` then does that for it.
        let custody = custody(job, &written.path, job.moment(writer, written.opened));
        let is_named = written.renamed.is_some() || custody.is_some_and(|(_, has_passed)| has_passed);
        let (problem, culprit) = match (written.error, gzip) {
            (Some(errno), _) => (Some(Problem::Failed { errno }), None),
            _ if !is_named => (Some(Problem::NotRenamed), Some(writer).filter(|_| is_latest)),
            (_, Some(gzip)) if !gzip.has_finished() => (Some(Problem::GzipUnfinished), Some(gzip.member)),
            _ => (None, None),
        };

        let (header, memory) = (&written.header, &written.memory);
        let end = gzip.and_then(|gzip| gzip.writes.end()).map_or(written.end(), |end| end.max(written.end()));
        let (start_s, end_s) = (job.moment(writer, written.opened), job.moment(writer, end));
        let in_writes = writer.busy(header.tally.busy.saturating_add(memory.tally.busy));
        let none = writer.busy(0);
        let program = match owner.kind {
            ProgramKind::Restarter => dmtcp::program_of_image(&written.path),
            _ => &owner.identity.program,
        };
        // MANA has asked MPI itself, so this holds under any launcher.
        let by_folder = mana::rank_of(&written.path);
        let written_by = match participant.is_forked() {
            true => Writer::Child(writer.identity.start),
            false => Writer::Itself(written, gzip.map_or(0, |gzip| gzip.writes.tally.busy)),
        };
        let parts = [(Part::Header, header, 0), (Part::Memory, memory, header.tally.bytes)];
        let parts = &parts[..1 + usize::from(memory.tally.bytes > 0)];
        let bursts = parts.iter().map(|&(part, transfer, before)| job.burst(writer, part, transfer, before));
        let mut image = Image {
            path: written.path.clone(),
            moved_to: None,
            role: by_folder.map_or(owner.role, |_| Role::Rank),
            rank: by_folder.or(owner.rank.filter(|_| owner.role == Role::Rank)),
            host: owner.identity.host.to_string(),
            pid: owner.identity.pid,
            program: program.into(),
            writers: 1,
            complete: problem.is_none(),
            compressed: written.through_pipe,
            synced: written.synced.is_some_and(|synced| synced >= end) && problem.is_none(),
            logical_bytes: written.logical_bytes(),
            stored_bytes: written.logical_bytes(),
            stored_measured: true,
            stored_writes: header.tally.ops + memory.tally.ops,
            start_s,
            end_s,
            duration_s: elapsed(start_s, end_s),
            pause_s: participant.episode(job).and_then(|episode| Some(seconds(episode.resume? - episode.presuspend?))),
            write_s: in_writes,
            gzip_wait_s: none,
            gzip_write_s: none,
            fsync_s: writer.busy(written.sync_busy),
            rename_s: written.renamed.and(writer.busy(written.rename_busy)),
            replaced_bytes: 0,
            bursts: bursts.collect(),
            samples: job.samples(writer, &written.samples.kept).collect(),
            phases: participant.episode(job).map(|episode| pause::of_pause(episode, &written_by)).unwrap_or_default(),
            is_named,
            is_closed: written.closed.is_some() || is_named,
        };
        if written.through_pipe {
            let stored = gzip.map(|gzip| &gzip.writes.tally);
            let on_disk = || disk::size(&written.path).filter(|_| is_latest && written.renamed.is_some());
            image.stored_bytes = stored.map(|tally| tally.bytes).or_else(on_disk).unwrap_or(0);
            image.stored_writes = stored.map_or(0, |tally| tally.ops);
            image.stored_measured = stored.is_some();
            image.synced &= stored.is_some();
            (image.write_s, image.gzip_wait_s) = (none, in_writes);
            image.gzip_write_s = gzip.and_then(|gzip| gzip.member.busy(gzip.writes.tally.busy));
        }
        let is_under_way = culprit.is_some_and(|member| member.state == State::Running);
        Outcome { image: Some(image), problem, is_under_way }
    }
}

/// What `ckptrace job` did with the checkpoint of the image at `path`, and whether that passed its check.
pub fn custody(job: &Job, path: &str, start_s: Option<f64>) -> Option<(Custody, bool)> {
    job.supervision.as_ref()?.fate(folder_of(path), seconds(job.origin) + start_s?)
}
