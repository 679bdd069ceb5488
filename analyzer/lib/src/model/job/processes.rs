//! Describes the processes, hosts and runs of a job.

use std::sync::Arc;

use ckptrace_shared::metadata::{Origin, Source};
use ckptrace_shared::programs::ProgramKind;
use xxhash_rust::xxh3::xxh3_64;

use super::member::Member;
use super::owners::ImageOwners;
use super::streams::{Job, clock_shift};
use crate::lists::sorted;
use crate::model::options::Options;
use crate::model::report::{Busy, Host, LazyList, Process, Run, State, seconds};
use crate::model::summary::{Both, READ, WRITE};
use crate::read::Time;

/// The processes that pass the filter of ranks.
pub fn list(job: &Arc<Job>, options: &Options) -> LazyList<Process> {
    let shown = job.processes().filter(|(_, member)| options.keeps_rank(member.rank));
    let (shown, job): (Vec<_>, _) =
        (shown.map(|(place, member)| (place, Moved::of(job, member))).collect(), job.clone());
    LazyList::new(shown.len(), move |index| with_moved(&job, &job.members[shown[index].0], shown[index].1))
}

pub fn describe(job: &Job, member: &Member) -> Process {
    with_moved(job, member, Moved::of(job, member))
}

/// How many files a process read or wrote, and their bytes.
#[derive(Clone, Copy)]
struct Moved {
    files: u64,
    bytes: Both<u64>,
}

impl Moved {
    fn of(job: &Job, member: &Member) -> Self {
        // Sorting a million paths would take longer than the rest of the report.
        let hash = |path: Option<&str>| path.map_or(0, |path| xxh3_64(path.as_bytes()));
        let (mut bytes, mut moved) =
            (member.spilled().bytes, Vec::from_iter(member.spilled().moved.iter().map(|path| hash(Some(path)))));
        for file in job.uses(member).filter(|file| !file.is_pipe) {
            let gist = file.gist();
            bytes = [READ, WRITE].map(|way| bytes[way] + gist.bytes[way]);
            // A name is forgotten only once a spilled use has its path.
            moved.extend(
                (gist.moves_data && (file.path.is_some() || !member.spilled().has_uses)).then(|| hash(file.path)),
            );
        }
        Self { files: sorted(moved).len() as u64, bytes }
    }
}

fn with_moved(job: &Job, member: &Member, Moved { files, bytes }: Moved) -> Process {
    let (identity, fate) = (&member.identity, &member.fate);
    let (exit_status, signal) = member.status();
    Process {
        stream: format!("{:016x}", identity.stream),
        host: identity.host.to_string(),
        pid: identity.pid,
        parent: identity.parent,
        program: identity.program.to_string(),
        command: identity.command.to_vec(),
        source: match identity.source {
            Source::Preload | Source::Runner => "preload",
            Source::Observer => "observer",
            Source::Strace => "strace",
        },
        origin: match identity.origin {
            Origin::Start => "start",
            Origin::Fork => "fork",
            Origin::Exec => "exec",
            Origin::Restart => "restart",
        },
        role: member.role,
        rank: member.rank,
        start_s: job.moment(member, identity.start),
        end_s: job.moment(member, fate.end),
        state: member.state,
        exit_status,
        signal,
        whole_until_s: job.moment(member, fate.whole_until).filter(|_| member.state == State::Incomplete),
        events: fate.events,
        lost_events: fate.lost,
        mpi_calls: member.last_tick,
        files,
        bytes_read: bytes[READ],
        bytes_written: bytes[WRITE],
        own_bytes: member.own_io.map(|own_io| own_io.bytes),
        own_data_s: member.own_io.and_then(|own_io| member.busy(own_io.data_busy)),
        own_metadata_s: member.own_io.and_then(|own_io| member.busy(own_io.metadata_busy)),
    }
}

pub fn runs(job: &Job) -> Vec<Run> {
    let describe = |member: &Member| {
        let (exit_status, signal) = member.status();
        Run {
            command: member.identity.command.to_vec(),
            host: member.identity.host.to_string(),
            start_s: job.moment(member, member.identity.start),
            end_s: member.fate.ending.and_then(|_| job.moment(member, member.fate.end)),
            exit_status,
            signal,
        }
    };
    job.runners().map(describe).collect()
}

pub fn hosts(job: &Job) -> Vec<Host> {
    let mut members = vec![Vec::new(); job.hosts.len()];
    job.processes().for_each(|(_, member)| members[member.host].push(member));
    let describe = |((name, members), &offset): ((&String, Vec<&Member>), &Option<Time>)| Host {
        name: name.clone(),
        processes: sorted(members.iter().map(|member| member.identity.pid)).len() as u64,
        ranks: sorted(members.iter().filter_map(|member| member.rank)),
        clock_offset_s: offset.map(seconds),
        clock_corrected: clock_shift(offset) != 0,
    };
    job.hosts.iter().zip(members).zip(&job.offsets).map(describe).collect()
}

pub fn activity(job: &Job, owners: &ImageOwners, options: &Options) -> Vec<Busy> {
    let members = job.processes().map(|(_, member)| (member, owners.rank_served_by(member)));
    let of_members =
        members.filter(|&(_, rank)| options.keeps_rank(rank) && options.paths.is_empty()).flat_map(|(member, rank)| {
            let spans = member.extras().activity.spans.iter();
            spans.filter_map(move |&(start, end, bytes)| {
                Some(Busy { rank, start_s: job.moment(member, start)?, end_s: job.moment(member, end)?, bytes })
            })
        });
    of_members.collect()
}

/// All processes but the coordinator, which may outlive many runs.
fn workers(job: &Job) -> impl Iterator<Item = &Member> {
    job.processes().map(|(_, member)| member).filter(|member| member.kind != ProgramKind::Coordinator)
}

/// What the user started.
pub fn command(job: &Job) -> Vec<String> {
    let of_job = job.supervision.as_ref().map(|supervision| supervision.job_words());
    let of_first = workers(job).next().map(|first| match &first.identity.command[..] {
        // `ckptrace demo` is not traced itself, and starts its ranks under a name that nobody can type.
        [name, ..] if name == "ckptrace-demo" => vec!["ckptrace".into(), "demo".into()],
        command => command.to_vec(),
    });
    of_job.or(of_first).unwrap_or_default()
}

/// The time in which some process lived, which leaves out the waits between runs.
pub fn running_s(job: &Job) -> Option<f64> {
    let spans = workers(job).filter_map(|it| job.moment(it, it.identity.start).zip(job.moment(it, it.fate.end)));
    let mut spans: Vec<_> = spans.collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut reached = spans.first()?.0;
    let new_part = |(start, end): (f64, f64)| {
        let from = reached.max(start);
        reached = from.max(end);
        reached - from
    };
    Some(spans.into_iter().map(new_part).sum())
}
