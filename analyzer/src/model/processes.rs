//! Describes the processes, hosts and runs of a job.

use ckptrace_shared::metadata::{Origin, Source};

use super::job::{Job, Member, seconds, sorted};
use super::owners::ImageOwners;
use super::summary::{READ, WRITE};
use super::{Busy, Host, Options, Process, Run, State, clocks};
use crate::read::Time;

pub fn describe(job: &Job, member: &Member) -> Process {
    let (identity, fate) = (&member.identity, &member.fate);
    let (exit_status, signal) = member.status();
    let (mut bytes, mut moved) = (member.past.bytes, Vec::from_iter(member.past.moved.iter().map(Some)));
    for file in member.uses.iter().filter(|file| !file.is_pipe) {
        let gist = file.usage.gist();
        bytes = [READ, WRITE].map(|way| bytes[way] + gist.bytes[way]);
        // A name is forgotten only once the past has its path.
        moved.extend(
            Some(file.path.as_ref()).filter(|path| gist.moves_data && (path.is_some() || !member.past.has_uses)),
        );
    }
    Process {
        stream: format!("{:016x}", identity.stream),
        host: identity.host.clone(),
        pid: identity.pid,
        parent: identity.parent,
        program: identity.program.clone(),
        command: identity.command.clone(),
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
        files: sorted(moved).len() as u64,
        bytes_read: bytes[READ],
        bytes_written: bytes[WRITE],
        own_bytes: member.effort.map(|effort| effort.bytes),
        own_data_s: member.effort.and_then(|effort| member.busy(effort.data_busy)),
        own_metadata_s: member.effort.and_then(|effort| member.busy(effort.metadata_busy)),
    }
}

pub fn runs(job: &Job) -> Vec<Run> {
    let describe = |member: &Member| {
        let (exit_status, signal) = member.status();
        Run {
            command: member.identity.command.clone(),
            host: member.identity.host.clone(),
            start_s: job.moment(member, member.identity.start),
            end_s: member.fate.ending.and_then(|_| job.moment(member, member.fate.end)),
            exit_status,
            signal,
        }
    };
    job.runners().map(describe).collect()
}

pub fn hosts(job: &Job, offsets: &[Option<Time>]) -> Vec<Host> {
    let mut members = vec![Vec::new(); job.hosts.len()];
    job.processes().for_each(|(_, member)| members[member.host].push(member));
    let describe = |((name, members), &offset): ((&String, Vec<&Member>), &Option<Time>)| Host {
        name: name.clone(),
        processes: sorted(members.iter().map(|member| member.identity.pid)).len() as u64,
        ranks: sorted(members.iter().filter_map(|member| member.rank)),
        clock_offset_s: offset.map(seconds),
        clock_corrected: clocks::shift(offset) != 0,
    };
    job.hosts.iter().zip(members).zip(offsets).map(describe).collect()
}

pub fn activity(job: &Job, owners: &ImageOwners, options: &Options) -> Vec<Busy> {
    let members = job.processes().map(|(_, member)| (member, owners.rank_served_by(member)));
    let of_members =
        members.filter(|&(_, rank)| options.keeps_rank(rank) && options.paths.is_empty()).flat_map(|(member, rank)| {
            let spans = member.activity.spans.iter();
            spans.filter_map(move |&(start, end, bytes)| {
                Some(Busy { rank, start_s: job.moment(member, start)?, end_s: job.moment(member, end)?, bytes })
            })
        });
    of_members.collect()
}
