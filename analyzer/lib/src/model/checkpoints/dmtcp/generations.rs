//! Finds which marks and images belong to one checkpoint, without trusting that the hosts' clocks agree.

use std::collections::BTreeMap;

use ckptrace_shared::metadata::Origin;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lists::pushed;
use crate::model::job::{Barrier, Job, Member, median_time};
use crate::model::report::Role;
use crate::model::summary::{Episode, ImageWrite, Label};
use crate::paths;
use crate::read::Time;

const SECOND: Time = 1_000_000_000;
/// On one host, a process that begins this long after the others have stopped writing is in another checkpoint.
const QUIET: Time = 60 * SECOND;
/// Without DMTCP's marks, checkpoints on two hosts are one only if the clocks put them this close.
const MAX_SKEW: Time = 900 * SECOND;
/// A forked checkpoint's writer is a grandchild.
const FORKS_TO_WRITER: usize = 2;

/// One process's part in one checkpoint. It has marks, an image, or both.
#[derive(Clone, Copy)]
pub struct Participant {
    /// The place of the checkpointed process among the members.
    pub owner: usize,
    episode: Option<usize>,
    /// The writer's place, and the image's among its images.
    image: Option<(usize, usize)>,
}

impl Participant {
    pub fn episode<'a>(&self, job: &'a Job) -> Option<&'a Episode> {
        Some(&job.members[self.owner].dmtcp.episodes[self.episode?])
    }

    pub fn image<'a>(&self, job: &'a Job) -> Option<(&'a Member, &'a ImageWrite)> {
        self.image.map(|(writer, image)| (&job.members[writer], &job.members[writer].dmtcp.images[image]))
    }

    pub fn is_forked(&self) -> bool {
        self.image.is_some_and(|(writer, _)| writer != self.owner)
    }

    /// When its part began, by its own host's clock.
    pub fn start(&self, job: &Job) -> Time {
        let opened = self.image(job).map(|(_, image)| image.opened);
        self.episode(job).map(|episode| episode.start).or(opened).expect("a participant has one or the other")
    }

    /// When it left the barrier that follows the writing.
    pub fn barrier(&self, job: &Job) -> Option<Time> {
        self.image(job).filter(|(writer, _)| !self.is_forked() && writer.identity.has_starts())?.1.renamed
    }

    fn end(&self, job: &Job) -> Time {
        let written = self.image(job).map(|(_, image)| image.end());
        let marked = self.episode(job).and_then(|episode| episode.resume.or(episode.precheckpoint));
        written.max(marked).unwrap_or_else(|| self.start(job))
    }

    /// A number that is the same whenever this process is checkpointed.
    fn process(&self, job: &Job) -> u64 {
        match self.image(job).filter(|_| self.episode.is_none()) {
            Some((_, image)) => xxhash_rust::xxh3::xxh3_64(paths::base(&image.path).as_bytes()),
            None => job.members[self.owner].lineage,
        }
    }
}

/// What the participants of one checkpoint have in common. Several checkpoints can have the same.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kinship {
    Marked {
        stamp: u64,
        generation: u64,
    },
    /// A log with no times: the process's first image, its second, and so on.
    Counted(u32),
    Timed,
}

#[derive(Default)]
struct Group {
    participants: Vec<Participant>,
    processes: FxHashSet<u64>,
    start: Time,
    end: Time,
    first_barrier: Option<Time>,
    has_launcher: bool,
}

/// The participants of each checkpoint, in no particular order.
pub fn find(job: &Job) -> Vec<Vec<Participant>> {
    let mut participants = participants(job);
    participants.sort_by_key(|participant| (participant.start(job), participant.owner));
    let mut images_so_far: FxHashMap<u64, u32> = FxHashMap::default();
    let mut on_hosts: BTreeMap<Kinship, BTreeMap<usize, Vec<Group>>> = BTreeMap::new();
    for participant in participants {
        let owner = &job.members[participant.owner];
        let kinship = match participant.episode(job).and_then(|episode| episode.label) {
            Some(Label { stamp, generation }) => Kinship::Marked { stamp, generation },
            None if owner.identity.has_starts() => Kinship::Timed,
            None => {
                Kinship::Counted(*images_so_far.entry(participant.process(job)).and_modify(|n| *n += 1).or_default())
            }
        };
        let groups = on_hosts.entry(kinship).or_default().entry(owner.host).or_default();
        match groups.last_mut().filter(|group| group.admits(job, participant, kinship)) {
            Some(group) => group.add(job, participant),
            None => pushed(groups, Group { start: participant.start(job), ..Group::default() }).add(job, participant),
        }
    }
    on_hosts
        .into_iter()
        .flat_map(|(kinship, hosts)| join_hosts(kinship, hosts))
        .map(|group| group.participants)
        .collect()
}

fn participants(job: &Job) -> Vec<Participant> {
    let mut marked: BTreeMap<(usize, usize), Option<(usize, usize)>> = BTreeMap::new();
    let mut participants = Vec::new();
    for (writer, member) in job.processes() {
        for (episode, _) in member.dmtcp.episodes.iter().enumerate().filter(|(_, episode)| episode.label.is_some()) {
            marked.entry((writer, episode)).or_default();
        }
        for (place, image) in member.dmtcp.images.iter().enumerate() {
            let (owner, episode) = owner_of(job, writer, image);
            match episode.map(|episode| marked.entry((owner, episode)).or_default()) {
                Some(slot @ None) => *slot = Some((writer, place)),
                _ => participants.push(Participant { owner, episode: None, image: Some((writer, place)) }),
            }
        }
    }
    participants.extend(marked.into_iter().map(|((owner, episode), image)| Participant {
        owner,
        episode: Some(episode),
        image,
    }));
    participants
}

/// The process that `image` is of, and the episode in which it was written.
fn owner_of(job: &Job, writer: usize, image: &ImageWrite) -> (usize, Option<usize>) {
    let parent = |&place: &usize| {
        let member = &job.members[place];
        member.predecessor.filter(|_| member.identity.origin == Origin::Fork)
    };
    let ancestors: Vec<_> = std::iter::successors(Some(writer), parent).take(FORKS_TO_WRITER + 1).collect();
    let marked = ancestors.iter().find_map(|&place| {
        // A child can be slow to open its image, but it was forked within the episode.
        let time = if place == writer { image.opened } else { job.members[writer].identity.start };
        let episodes = &job.members[place].dmtcp.episodes;
        let episode = episodes.partition_point(|episode| episode.start <= time).checked_sub(1)?;
        episodes[episode].label.map(|_| (place, Some(episode)))
    });
    marked
        .unwrap_or_else(|| (ancestors.get(FORKS_TO_WRITER).filter(|_| image.is_first_io).map_or(writer, |&p| p), None))
}

impl Group {
    /// Whether `participant`, which is of the same host and starts no earlier, is part of this checkpoint.
    fn admits(&self, job: &Job, participant: Participant, kinship: Kinship) -> bool {
        let start = participant.start(job);
        let is_over = match kinship {
            Kinship::Counted(_) => false,
            // Every process opens its image before any passes the barrier.
            _ => self.first_barrier.is_some_and(|barrier| start > barrier) || start - self.end > QUIET,
        };
        !is_over && !self.processes.contains(&participant.process(job))
    }

    fn add(&mut self, job: &Job, participant: Participant) {
        self.processes.insert(participant.process(job));
        self.end = self.end.max(participant.end(job));
        self.first_barrier = [self.first_barrier, participant.barrier(job)].into_iter().flatten().min();
        self.has_launcher |= job.members[participant.owner].role == Role::Launcher;
        self.participants.push(participant);
    }

    fn can_join(&self, other: &Self, kinship: Kinship) -> bool {
        let is_one_job = matches!(kinship, Kinship::Marked { .. }) || !(self.has_launcher && other.has_launcher);
        is_one_job && self.processes.is_disjoint(&other.processes)
    }
}

/// Joins each host's first checkpoint of a kinship to the others' first, its second to their second, and so on.
fn join_hosts(kinship: Kinship, hosts: BTreeMap<usize, Vec<Group>>) -> Vec<Group> {
    let mut groups: Vec<_> =
        hosts.into_iter().flat_map(|(host, groups)| groups.into_iter().map(move |group| (host, group))).collect();
    groups.sort_by_key(|(host, group)| (group.start, *host));
    let mut joined: Vec<Group> = Vec::new();
    let mut first_open: FxHashMap<usize, usize> = FxHashMap::default();
    for (host, group) in groups {
        let first = first_open.entry(host).or_default();
        if kinship == Kinship::Timed {
            *first = joined.partition_point(|earlier| group.start - earlier.start > MAX_SKEW).max(*first);
        }
        match (*first..joined.len()).find(|&place| joined[place].can_join(&group, kinship)) {
            Some(place) => {
                joined[place].participants.extend(group.participants);
                joined[place].processes.extend(group.processes);
                joined[place].has_launcher |= group.has_launcher;
                *first = place + 1;
            }
            None => {
                joined.push(group);
                *first = joined.len();
            }
        }
    }
    joined
}

/// When each host left the barrier that follows the writing, or else the one before it. `None` for a lone host.
pub fn barrier(job: &Job, participants: &[Participant]) -> Option<Barrier> {
    let on_each_host = |time: &dyn Fn(&Participant) -> Option<Time>| {
        let mut times: BTreeMap<usize, Vec<Time>> = BTreeMap::new();
        for participant in participants {
            times.entry(job.members[participant.owner].host).or_default().extend(time(participant));
        }
        times.into_iter().map(|(host, times)| Some((host, median_time(times)?))).collect::<Option<BTreeMap<_, _>>>()
    };
    let times = on_each_host(&|participant| participant.barrier(job));
    times
        .or_else(|| on_each_host(&|participant| participant.episode(job)?.precheckpoint))
        .filter(|times| times.len() > 1)
}
