//! Describes each restart, over all its hosts.

mod attempts;
mod given;
mod outcome;
mod timeline;

use std::cell::LazyCell;

use ckptrace_shared::metadata::{Ending, Source};
use ckptrace_shared::programs::ProgramKind;
use rustc_hash::{FxHashMap, FxHashSet};

use self::attempts::{Attempt, Reading};
use super::commands;
use super::describe::Checkpoints;
use crate::lists::{pushed, sorted};
use crate::model::checkpoints::disk;
use crate::model::checkpoints::totals::add_up_restart;
use crate::model::job::{Job, Member, ranks};
use crate::model::report::{
    Part, Restart, RestartImage, RestartStatus, Role, Sample, State, earliest, elapsed, latest, seconds, total,
};
use crate::model::summary::{Channel, Transfer};
use crate::read::Time;
use crate::{dmtcp, mana, text};

/// Runs of `dmtcp_restart` whose checkpoint is not in the trace are one restart only if they start this close.
const TOGETHER: Time = 300_000_000_000;

/// `trace` is the directory to name in commands.
pub fn find(job: &Job, known: &Checkpoints, trace: &str) -> Vec<Restart> {
    let mut groups: Vec<(Vec<Attempt>, FxHashSet<&str>)> = Vec::new();
    for attempt in attempts::find(job, known) {
        let joins = |(group, images): &&mut (Vec<Attempt>, FxHashSet<&str>)| {
            continues(known, group, &attempt) && attempt.image_names().all(|name| !images.contains(name))
        };
        let (group, images) = match groups.last_mut().filter(joins) {
            Some(last) => last,
            None => pushed(&mut groups, Default::default()),
        };
        images.extend(attempt.image_names());
        group.push(attempt);
    }
    let last_writers = if groups.is_empty() { FxHashMap::default() } else { last_writers(known) };
    let interval_s = LazyCell::new(|| commands::latest_interval(job));
    let describe = |((group, _), number): (&(Vec<Attempt>, _), u32)| {
        let mut restart = describe(job, known, group, number);
        if !restart.measured && restart.status != RestartStatus::Failed && job.supervision.is_none() {
            restart.command = Some(measuring_command(group, restart.hosts.len(), trace, *interval_s));
        }
        let restored = group.iter().find_map(|attempt| attempt.checkpoint);
        let start_s = restart.start_s;
        // What lies at such a path now is not what was read.
        let is_replaced = |path: &str| {
            last_writers.get(path).is_some_and(|&place| match (known.checkpoints[place].start_s, start_s) {
                (Some(written_s), Some(start_s)) => written_s > start_s,
                _ => Some(place) > restored,
            })
        };
        restart.images.iter_mut().filter(|image| is_replaced(&image.path)).for_each(|it| it.bytes_on_disk = None);
        if restart.went_wrong() && !restart.images.iter().any(|image| is_replaced(&image.path)) {
            restart.given = given::images(group);
        }
        add_up_restart(&mut restart);
        restart
    };
    groups.iter().zip(1..).map(describe).collect()
}

/// The place of the last checkpoint that put a finished image at each path.
fn last_writers(known: &Checkpoints) -> FxHashMap<&str, usize> {
    let written = known.checkpoints.iter().enumerate().flat_map(|(place, checkpoint)| {
        let paths = checkpoint.images.iter().map(|image| image.path.as_str());
        paths.filter(move |path| known.image_in(path, place).is_some()).map(move |path| (path, place))
    });
    written.collect()
}

/// Whether `attempt` can be more of the restart that `group` began.
fn continues(known: &Checkpoints, group: &[Attempt], attempt: &Attempt) -> bool {
    let (first, last) = (&group[0], &group[group.len() - 1]);
    let is_new_try = |earlier: &Attempt| earlier.first.host == attempt.first.host && !attempt.is_manas();
    let failed_before = |earlier: &Attempt| {
        earlier.failure().is_some_and(|member| is_new_try(earlier) || member.fate.end < attempt.start())
    };
    let is_near = attempt.start().saturating_sub(last.start()) < TOGETHER;
    let is_same_checkpoint = match (first.checkpoint, attempt.checkpoint) {
        (Some(place), Some(next)) if place != next => outcome::shares_barrier(known, first, attempt),
        (Some(_), Some(_)) => true,
        // A second run on one host that opens no image is a new try, and so is any run after one that was restored.
        _ => is_near && (!is_new_try(first) || attempt.failure().is_none()),
    };
    is_same_checkpoint && !failed_before(first) && !failed_before(last)
}

fn describe(job: &Job, known: &Checkpoints, group: &[Attempt], number: u32) -> Restart {
    let checkpoint = group.iter().find_map(|attempt| attempt.checkpoint);
    let readings =
        || group.iter().flat_map(|attempt| attempt.readings.values().map(move |reading| (attempt, &**reading)));
    let role_by_name = ranks::role_by_name(readings().map(|(_, reading)| dmtcp::program_of_image(reading.path)));
    let image = |(attempt, reading): (&Attempt, &Reading)| {
        let mut image = describe_image(job, attempt, reading);
        let origin = reading.origin.or(checkpoint.map(|place| (place, reading.path)));
        if let Some((place, written)) = origin.and_then(|(place, path)| Some((place, known.image_in(path, place)?))) {
            (image.generation, image.written_as) =
                (Some(known.checkpoints[place].generation), Some(written.path.clone()));
            (image.role, image.rank, image.program) = (written.role, written.rank, written.program.clone());
            image.bytes_written = Some(written.stored_bytes).filter(|&bytes| bytes > 0);
            image.compressed |= written.compressed && !image.measured;
        } else if let Some(process) = reading.restored.filter(|process| process.identity.source == Source::Preload) {
            (image.role, image.rank) = (process.role, process.rank.filter(|_| process.role == Role::Rank));
            image.program = process.identity.program.to_string();
        } else {
            image.role = role_by_name(&image.program);
        }
        if let Some(rank) = mana::rank_of(reading.path) {
            (image.role, image.rank) = (Role::Rank, Some(rank));
        }
        image
    };
    let mut images: Vec<_> = readings().map(image).collect();
    images.sort_by(|a, b| (a.role, a.rank, &a.path).cmp(&(b.role, b.rank, &b.path)));

    let failures = group.iter().flat_map(|attempt| attempt.failure().into_iter().chain(attempt.casualties()));
    let failure = failures.min_by_key(|member| member.aligned(member.fate.end));
    let (exit_status, signal) = failure.map_or((None, None), |member| member.status());
    let restored = || group.iter().flat_map(|attempt| &attempt.restored);
    let is_restored = |attempt: &Attempt| {
        attempt.restored.len() >= attempt.readings.len()
            || attempt.readings.values().all(|reading| status(reading) == RestartStatus::Restored)
    };
    let is_observed = |attempt: &&Attempt| attempt.readings.values().any(|reading| is_measured(reading));
    let host = |attempt: &Attempt| attempt.first.identity.host.to_string();
    let unobserved = || group.iter().filter(|attempt| !is_observed(attempt) && attempt.failure().is_none());
    let measured = !images.is_empty() && images.iter().all(|image| image.measured) && unobserved().next().is_none();
    let start_s = earliest(group.iter().map(|attempt| job.moment(attempt.first, attempt.first.identity.start)));
    let running = restored().map(|member| job.moment(member, member.dmtcp.running?));
    let has_start = group.iter().any(|attempt| !attempt.restarters.is_empty());
    let (mixed, is_loaded) = (outcome::is_mixed(group), failure.is_none() && group.iter().all(is_restored));
    let doubt = outcome::doubt(known, group).filter(|_| is_loaded);
    if doubt.is_some() {
        images.iter_mut().for_each(|image| image.status = RestartStatus::Unknown);
    }
    let mut restart = Restart {
        number,
        generation: checkpoint.filter(|_| !mixed).map(|place| known.checkpoints[place].generation),
        mixed,
        status: match failure {
            Some(_) => RestartStatus::Failed,
            None if is_loaded && doubt.is_none() => RestartStatus::Restored,
            None => RestartStatus::Unknown,
        },
        early_exit: outcome::early_exit(job, group).filter(|_| is_loaded),
        doubt,
        phases: timeline::phases(group).filter(|_| has_start).unwrap_or_default(),
        exit_status,
        signal,
        measured,
        start_s,
        until_running_s: elapsed(start_s, latest(running)).filter(|_| has_start),
        hosts: sorted(group.iter().map(host)),
        unobserved_hosts: sorted(unobserved().map(host)),
        images,
        ..Restart::default()
    };
    if !measured {
        let of_image = restart.images.iter().find_map(|image| image.reason.clone());
        restart.reason = of_image.or_else(|| Some(reason(job, unobserved().next().unwrap_or(&group[0]), None)));
    }
    restart
}

/// Has the next restart measured. A new coordinator has no interval, and only the restart script would give it one.
fn measuring_command(group: &[Attempt], hosts: usize, trace: &str, interval_s: Option<u32>) -> String {
    let interval = interval_s.map_or(String::new(), |seconds| format!(" -i {seconds}"));
    let run = format!("ckptrace run -o {} --", text::shell_word(trace));
    match hosts {
        _ if group[0].is_manas() => format!("{run} mpirun -n {} {}{interval}", group.len(), mana::RESTART),
        2.. => dmtcp::with_coordinator(&format!("{run} ./{}", dmtcp::RESTART_SCRIPT)),
        _ => format!("{run} {}{interval} {}", dmtcp::RESTART, dmtcp::IMAGE_PATTERN),
    }
}

fn is_measured(reading: &Reading) -> bool {
    let saw_the_end = |loader| attempts::has_failed(loader) || loader.dmtcp.restored.is_some();
    reading.loader.is_some_and(saw_the_end) && (reading.pipe.is_empty() || has_traced_gzip(reading))
}

fn has_traced_gzip(reading: &Reading) -> bool {
    reading.file.iter().any(|(member, _)| member.kind == ProgramKind::Compressor)
}

fn status(reading: &Reading) -> RestartStatus {
    match reading.loader {
        _ if reading.restored.is_some_and(attempts::never_ran) => RestartStatus::Failed,
        Some(loader) if attempts::has_failed(loader) => RestartStatus::Failed,
        Some(loader) if loader.dmtcp.restored.is_some() => RestartStatus::Restored,
        _ if reading.restored.is_some() => RestartStatus::Restored,
        _ => RestartStatus::Unknown,
    }
}

fn reason(job: &Job, attempt: &Attempt, reading: Option<&Reading>) -> String {
    let host = &attempt.first.identity.host;
    let loader = reading.and_then(|reading| reading.loader);
    let of_runner = || {
        let runner = job.runners().rfind(|runner| {
            runner.host == attempt.first.host && runner.identity.start <= attempt.first.identity.start
        })?;
        let covers = runner.fate.ending.is_none() || runner.fate.end >= attempt.first.identity.start;
        attempts::excuse(runner).filter(|_| covers)
    };
    match loader {
        Some(loader) if loader.dmtcp.restored.is_some() => "the gzip that read the image was not traced".into(),
        Some(loader) if loader.state == State::Running => "the restart is still under way".into(),
        Some(loader) if attempts::excuse(loader).is_none() => "the trace ends before the image was read".into(),
        _ if attempt.restarters.is_empty() && attempt.is_manas() => {
            format!("{} did not run under `ckptrace run` on {host}", mana::RESTART)
        }
        _ if attempt.restarters.is_empty() => format!("{} did not run under ckptrace on {host}", dmtcp::RESTART),
        _ => match attempt.excuse().or_else(of_runner) {
            Some(excuse) => excuse.into(),
            None if attempt.failure().is_some() => "the restart failed before the image's memory was read".into(),
            None if attempt.first.identity.source == Source::Strace => {
                format!("the log does not follow {}", dmtcp::LOADER)
            }
            None => format!("{} is static, so only the observer of `ckptrace run` sees its reads", dmtcp::LOADER),
        },
    }
}

/// The observer's own estimate, and the time that it took to load, which it cannot see.
fn observer_s(job: &Job, loader: &Member) -> Option<f64> {
    let (_, nanoseconds) = loader.dmtcp.observer?;
    let before = loader.predecessor.map(|place| &job.members[place].fate);
    let exec = before.filter(|fate| fate.ending == Some(Ending::Exec)).map(|fate| fate.end);
    Some(seconds(nanoseconds) + exec.map_or(0.0, |exec| seconds(loader.identity.start.saturating_sub(exec).max(0))))
}

fn describe_image(job: &Job, attempt: &Attempt, reading: &Reading) -> RestartImage {
    let (first, measured) = (attempt.first, is_measured(reading));
    let logical = if reading.pipe.is_empty() { &reading.file } else { &reading.pipe };
    let (mut header, mut memory, mut samples) = (Transfer::default(), Transfer::default(), Vec::new());
    for (member, channel) in logical {
        let before = header.tally.bytes + memory.tally.bytes;
        let placed = |sample: Sample| Sample { offset: sample.offset.map(|offset| before + offset), ..sample };
        samples.extend(job.samples(member, &channel.samples.kept).map(placed));
        if attempts::is_loader(member) && !channel.is_header { &mut memory } else { &mut header }
            .append(&channel.transfer);
    }
    let bursts = [(Part::Header, &header, 0), (Part::Memory, &memory, header.tally.bytes)].into_iter();
    let bursts: Vec<_> = bursts.filter(|(_, transfer, _)| transfer.tally.ops > 0).collect();
    let all = || reading.file.iter().chain(&reading.pipe);
    let start_s = earliest(all().map(|(member, channel)| job.moment(member, channel.since)));
    let end_s = latest(all().map(|(member, channel)| job.moment(member, channel.transfer.end()?))).filter(|_| measured);
    let busy = |channels: &[(&Member, &Channel)]| {
        total(channels.iter().map(|(member, channel)| member.busy(channel.transfer.tally.busy))).filter(|_| measured)
    };
    RestartImage {
        path: reading.path.into(),
        host: first.identity.host.to_string(),
        pid: reading.loader.or(reading.restored).map(|member| member.identity.pid),
        program: dmtcp::program_of_image(reading.path).into(),
        status: status(reading),
        measured,
        reason: (!measured).then(|| reason(job, attempt, Some(reading))),
        compressed: !reading.pipe.is_empty(),
        reads: reading.file.iter().map(|(_, channel)| channel.transfer.tally.ops).sum(),
        bytes_read: reading.file.iter().map(|(_, channel)| channel.transfer.tally.bytes).sum(),
        logical_bytes: header.tally.bytes + memory.tally.bytes,
        bytes_on_disk: disk::size(reading.path),
        start_s,
        end_s,
        duration_s: elapsed(start_s, end_s),
        read_s: busy(&reading.file),
        gzip_wait_s: busy(&reading.pipe),
        observer_s: reading.loader.and_then(|loader| observer_s(job, loader)),
        observer_stops: reading.loader.and_then(|loader| loader.dmtcp.observer).map(|(stops, _)| stops),
        bursts: bursts.iter().map(|&(part, transfer, before)| job.burst(first, part, transfer, before)).collect(),
        samples,
        ..RestartImage::default()
    }
}
