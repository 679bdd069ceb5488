//! Finds the runs that began by reading checkpoint files.

use std::collections::BTreeMap;

use ckptrace_shared::metadata::Ending;
use rustc_hash::{FxHashMap, FxHashSet};

use super::joining::Together;
use super::renames::Renames;
use crate::lists::sorted;
use crate::model::checkpoints::disk;
use crate::model::checkpoints::totals::add_up_restart;
use crate::model::job::{Job, Member};
use crate::model::options::Options;
use crate::model::report::{
    Checkpoint, CheckpointSource, Part, Restart, RestartImage, RestartStatus, Role, earliest, elapsed, latest,
};
use crate::model::summary::Pass;
use crate::paths;
use crate::read::Time;

/// What reads a checkpoint without going on from it, where the trace does not show who writes them.
const COPIERS: [&str; 12] =
    ["cat", "cmp", "cp", "dd", "gzip", "head", "md5sum", "mv", "rsync", "scp", "sha256sum", "tar"];

type Reader<'a> = (&'a Member, Vec<&'a Pass>);

pub fn find(
    job: &Job,
    checkpoints: &[Together],
    described: &[Checkpoint],
    renames: &Renames,
    options: &Options,
) -> Vec<Restart> {
    let shares = || checkpoints.iter().flat_map(|together| &together.shares);
    let programs: FxHashSet<_> = shares().map(|share| &share.member.identity.program).collect();
    let mut runs: Vec<(Time, Vec<Reader>)> = Vec::new();
    let mut written: Written = FxHashMap::default();
    for (together, generation) in checkpoints.iter().zip(1..) {
        for share in &together.shares {
            let lives_until = share.member.aligned(share.member.fate.end);
            for piece in share.pieces.iter().filter(|piece| !piece.is_stranded) {
                written.entry(&piece.path).or_default().push(Version {
                    start: together.start(),
                    generation,
                    lives_until,
                });
            }
        }
    }
    let reads = |member| (member, first_reads(member, checkpoints, &written));
    let mut readers: Vec<_> = job.processes().map(|(_, member)| reads(member)).collect();
    readers.retain(|(member, reads)| {
        let is_copier = COPIERS.contains(&paths::base(&member.identity.program));
        !reads.is_empty()
            && (programs.contains(&member.identity.program)
                || !is_copier && (programs.is_empty() || member.rank.is_some()))
    });
    readers.sort_by_key(|(member, _)| member.aligned(member.identity.start));
    for (member, reads) in readers {
        let end = member.aligned(member.fate.end);
        match runs.last_mut().filter(|(run_end, _)| member.aligned(member.identity.start) <= *run_end) {
            Some((run_end, run)) => {
                *run_end = end.max(*run_end);
                run.push((member, reads));
            }
            None => runs.push((end, vec![(member, reads)])),
        }
    }
    let images = described.iter().flat_map(|it| it.images.iter().map(move |image| (it.generation, image)));
    let sizes: FxHashMap<_, _> = images.map(|(generation, it)| ((generation, &*it.path), it.stored_bytes)).collect();
    let describe = |(end, run): &(Time, Vec<Reader>)| {
        let start = run[0].0.aligned(run[0].0.identity.start);
        let next = checkpoints.get(checkpoints.partition_point(|together| together.start() < start));
        let has_checkpointed = next.is_some_and(|next| next.start() < *end);
        let mut restart = describe(job, run, has_checkpointed, &|path| origin(&written, renames, path, start), options);
        for image in &mut restart.images {
            image.bytes_written =
                image.generation.zip(image.written_as.as_deref()).and_then(|key| sizes.get(&key).copied());
            let is_replaced = written.get(&*image.path).and_then(|list| list.last()).is_some_and(|it| it.start > start);
            image.bytes_on_disk = if is_replaced { None } else { disk::size(&image.path) };
        }
        add_up_restart(&mut restart);
        restart
    };
    runs.iter().map(describe).collect()
}

/// One writing of a path. Times are on the aligned clock.
#[derive(Clone, Copy)]
struct Version {
    start: Time,
    generation: u32,
    /// The end of its writer.
    lives_until: Time,
}

/// In the order of time.
type Written<'a> = FxHashMap<&'a str, Vec<Version>>;

fn version_at(written: &Written, path: &str, time: Time) -> Option<Version> {
    let list = written.get(path)?;
    list[..list.partition_point(|it| it.start < time)].last().copied()
}

/// Those before the first checkpoint of its life. Later ones check or copy what the run wrote itself, and so does a read of
/// a file whose writer still lives.
fn first_reads<'a>(member: &'a Member, checkpoints: &[Together], written: &Written) -> Vec<&'a Pass> {
    let start = member.aligned(member.identity.start);
    let next = checkpoints.get(checkpoints.partition_point(|together| together.start() < start));
    let is_early = |pass: &&Pass| next.is_none_or(|next| member.aligned(pass.span.0) < next.start());
    let is_of_ended_run = |pass: &&Pass| {
        let time = member.aligned(pass.span.0);
        version_at(written, &pass.path, time).is_none_or(|version| version.lives_until <= time)
    };
    member.passes().reads.iter().filter(is_early).filter(is_of_ended_run).collect()
}

/// The checkpoint of the file that had `path` at `time`, and the name that it was written under.
fn origin(written: &Written, renames: &Renames, path: &str, time: Time) -> Option<(u32, String)> {
    let last = |path: &str, time| version_at(written, path, time).map(|it| (it.start, it.generation, path.to_owned()));
    let direct = last(path, time);
    let arrival = renames.arrival(path, time).filter(|arrival| direct.as_ref().is_none_or(|it| it.0 < arrival.time));
    let moved = arrival.and_then(|arrival| last(&arrival.rename.from, arrival.time));
    moved.or(direct).map(|(_, generation, path)| (generation, path))
}

fn describe(
    job: &Job,
    run: &[Reader],
    has_checkpointed: bool,
    origin: &dyn Fn(&str) -> Option<(u32, String)>,
    options: &Options,
) -> Restart {
    let mut files: BTreeMap<&str, Vec<(&Member, &Pass)>> = BTreeMap::new();
    for (member, reads) in run.iter().filter(|(member, _)| options.keeps_rank(member.rank)) {
        for pass in reads.iter().filter(|pass| options.keeps_path(&pass.path)) {
            files.entry(&pass.path).or_default().push((member, pass));
        }
    }
    let has_failed = |member: &&Member| match member.fate.ending {
        Some(Ending::Signal(signal)) => {
            [libc::SIGSEGV, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE].contains(&signal.into())
        }
        ending => matches!(ending, Some(Ending::Exit(1..))),
    };
    let failure = run.iter().map(|(member, _)| *member).find(has_failed).filter(|_| !has_checkpointed);
    let status = if failure.is_some() { RestartStatus::Unknown } else { RestartStatus::Restored };
    let image = |(path, reads): (&&str, &Vec<_>)| {
        let (generation, written_as) = origin(path).unzip();
        RestartImage { generation, written_as, status, ..image(job, path, reads) }
    };
    let mut images: Vec<_> = files.iter().map(image).collect();
    images.sort_by(|a, b| (a.role, a.rank, &a.path).cmp(&(b.role, b.rank, &b.path)));
    // A program may look into several checkpoints before it takes one.
    let generation =
        images.iter().max_by_key(|image| image.bytes_read.max(image.mapped_bytes)).and_then(|image| image.generation);
    let (exit_status, signal) = failure.map_or((None, None), Member::status);
    Restart {
        source: CheckpointSource::Application,
        generation,
        status,
        doubt: failure.map(|_| "the program failed before its next checkpoint".into()),
        exit_status,
        signal,
        measured: true,
        start_s: earliest(images.iter().map(|image| image.start_s)),
        hosts: sorted(run.iter().map(|(member, _)| member.identity.host.to_string())),
        images,
        ..Restart::default()
    }
}

fn image(job: &Job, path: &str, reads: &[(&Member, &Pass)]) -> RestartImage {
    let (first, mut whole) = (reads[0].0, reads[0].1.clone());
    reads[1..].iter().for_each(|(_, pass)| whole.append(pass));
    let of_each: Vec<_> = reads.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).collect();
    let busy = |own: &&[(&Member, &Pass)]| {
        own[0].0.busy(own.iter().fold(0, |sum, it| it.1.transfer.tally.busy.saturating_add(sum)))
    };
    let start_s = earliest(reads.iter().map(|(member, pass)| job.moment(member, pass.opened.unwrap_or(pass.span.0))));
    let end_s = latest(reads.iter().map(|(member, pass)| job.moment(member, pass.span.1)));
    RestartImage {
        path: path.into(),
        role: first.role,
        rank: first.rank.filter(|_| of_each.len() == 1 && first.role == Role::Rank),
        host: first.identity.host.to_string(),
        pid: (of_each.len() == 1).then_some(first.identity.pid),
        program: first.identity.program.to_string(),
        measured: true,
        reads: whole.transfer.tally.ops,
        bytes_read: whole.transfer.tally.bytes,
        logical_bytes: whole.transfer.tally.bytes,
        mapped_bytes: whole.mapped,
        // Processes that map one file use the same pages, and its length counts once.
        estimated_mapped_bytes: whole.touched.map(|bytes| bytes.min(whole.mapped)),
        start_s,
        end_s,
        duration_s: elapsed(start_s, end_s),
        read_s: latest(of_each.iter().map(busy)),
        gzip_wait_s: first.busy(0),
        bursts: vec![job.burst(first, Part::Data, &whole.transfer, 0)],
        samples: reads.iter().flat_map(|(member, pass)| job.samples(member, &pass.samples.kept)).collect(),
        ..RestartImage::default()
    }
}
