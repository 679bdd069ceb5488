//! Adds up the uses of each file and pipe over all processes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::job::{Job, Member, seconds, sorted};
use super::names::{self, Life};
use super::summary::{Both, Calls, FileUse, LayerUse, READ, Span, Steps, Tally, Transfer, WRITE};
use super::{
    Access, Burst, File, FileClass, MpiIo, Options, Pattern, PatternShares, Pipe, Stdio, Totals, gather, paths,
};
use crate::dmtcp;
use crate::read::Time;

/// The most samples that one file keeps, of all its processes together.
const MAX_SAMPLES: usize = 4096;

type Uses<'a> = [(&'a Member, &'a FileUse)];

/// The files that pass the filters, and the sum of their POSIX requests.
pub fn find(job: &Job, lives: &[Life], options: &Options) -> (Vec<File>, Totals) {
    let mut files = Vec::new();
    let (mut all, mut timed) = (Both::<Tally>::default(), true);
    for lives in names::entries(lives) {
        let mut names = lives.iter().flat_map(|life| life.earlier_paths.iter().chain([&life.path]));
        let uses: Vec<_> = lives.iter().flat_map(|life| uses_of(job, life, options)).collect();
        if !uses.is_empty() && names.any(|name| options.keeps_path(name)) {
            let tallies = sum(uses.iter().filter_map(|(_, file)| Some(&file.data.as_ref()?.tallies)));
            files.push(describe(job, &lives, &uses, &tallies, options));
            all = sum([&all, &tallies].into_iter());
            timed &= is_timed(&uses);
        }
    }
    files.sort_by_key(|file| Reverse(file.totals.bytes_read + file.totals.bytes_written));
    (files, totals(&all, timed))
}

fn uses_of<'a>(job: &'a Job, life: &Life, options: &Options) -> impl Iterator<Item = (&'a Member, &'a FileUse)> {
    let uses = life.uses.iter().map(|&(member, file)| (&job.members[member], &job.members[member].uses[file]));
    uses.filter(|(member, file)| options.keeps_rank(member.rank) && file.is_notable())
}

pub fn pipes(job: &Job, options: &Options) -> Vec<Pipe> {
    let mut pipes: BTreeMap<(&str, &str), Vec<_>> = BTreeMap::new();
    for (_, member) in job.processes().filter(|(_, member)| options.keeps_rank(member.rank)) {
        for file in member.uses.iter().filter(|file| file.is_pipe && file.data.is_some()) {
            if let Some(name) = file.path.as_deref().filter(|name| options.keeps_path(name)) {
                pipes.entry((&member.identity.host, name)).or_default().push((member, file));
            }
        }
    }
    let describe = |((host, name), uses): ((&str, &str), Vec<(&Member, &FileUse)>)| {
        let tallies = sum(uses.iter().filter_map(|(_, file)| Some(&file.data.as_ref()?.tallies)));
        Pipe { name: name.into(), host: host.into(), totals: totals(&tallies, is_timed(&uses)) }
    };
    pipes.into_iter().map(describe).collect()
}

fn describe(job: &Job, lives: &[&Life], uses: &Uses, tallies: &Both<Tally>, options: &Options) -> File {
    let (path, timed) = (&lives[0].path, is_timed(uses));
    let data = || uses.iter().filter_map(|(_, file)| file.data.as_deref());
    let movers = || uses.iter().filter(|(_, file)| file.moves_data()).map(|(member, _)| member);
    let mut calls = Calls::default();
    uses.iter().for_each(|(_, file)| calls.merge(&file.calls));
    let is_device = uses.iter().any(|(_, file)| file.is_device);
    let class = paths::class(path, is_device, job.programs.contains(path), tallies[READ].bytes, tallies[WRITE].bytes);
    // dmtcp_restart probes an image's format and starts over, which says nothing of how the image is read.
    let is_probe = |member: &Member| class == FileClass::Image && dmtcp::is_restart(&member.identity.program);
    let judged = || uses.iter().filter(|(member, _)| !is_probe(member)).filter_map(|(_, file)| file.data.as_deref());
    let steps = |way: usize| judged().map(move |data| &data.steps[way]);
    let ticks = || data().map(|data| data.ticks).filter(|&(_, last)| last > 0);
    let was_written = |life: &&&Life| uses_of(job, life, options).any(|(_, file)| file.writes());
    File {
        path: path.clone(),
        class,
        system: class == FileClass::System,
        hosts: sorted(uses.iter().map(|(member, _)| member.host)).into_iter().map(|h| job.hosts[h].clone()).collect(),
        ranks: sorted(movers().filter_map(|member| member.rank)),
        processes: sorted(movers().map(|member| (member.host, member.identity.pid))).len() as u64,
        access: match (tallies[READ].ops, tallies[WRITE].ops) {
            (0, 0) => None,
            (_, 0) => Some(Access::Read),
            (0, _) => Some(Access::Write),
            _ => Some(Access::ReadWrite),
        },
        totals: totals(tallies, timed),
        opens: calls.opens,
        seeks: calls.seeks,
        stats: calls.stats,
        syncs: calls.syncs,
        sync_s: timed.then(|| seconds(calls.sync_busy)),
        resizes: calls.resizes,
        maps: calls.maps,
        errors: calls.errors,
        metadata_s: timed.then(|| seconds(calls.other_busy)),
        extent: data().filter_map(|data| data.extent).max(),
        generations: lives.iter().filter(was_written).count() as u64,
        renamed_from: sorted(lives.iter().flat_map(|life| &life.earlier_paths)).into_iter().cloned().collect(),
        deletions: lives.iter().filter(|life| life.deleted).count() as u64,
        deleted: lives.iter().rfind(|life| life.is_real).unwrap_or(&lives[0]).deleted,
        pattern: pattern(steps(READ).chain(steps(WRITE))),
        read_pattern: shares(&steps(READ).collect::<Vec<_>>()),
        write_pattern: shares(&steps(WRITE).collect::<Vec<_>>()),
        read_sizes: tallies[READ].sizes(),
        write_sizes: tallies[WRITE].sizes(),
        bursts: bursts(job, uses, class, options),
        stdio: stdio(uses),
        mpi_io: mpi_io(uses),
        first_tick: ticks().map(|(first, _)| first).min(),
        last_tick: ticks().map(|(_, last)| last).max(),
        samples: if class == FileClass::System { Vec::new() } else { samples(job, uses) },
    }
}

fn is_timed(uses: &Uses) -> bool {
    uses.iter().all(|(member, _)| member.identity.has_durations())
}

fn sum<'a>(all: impl Iterator<Item = &'a Both<Tally>>) -> Both<Tally> {
    let mut sum = Both::<Tally>::default();
    for tallies in all {
        sum.iter_mut().zip(tallies).for_each(|(sum, tally)| sum.merge(tally));
    }
    sum
}

fn totals([read, write]: &Both<Tally>, timed: bool) -> Totals {
    Totals {
        reads: read.ops,
        writes: write.ops,
        bytes_read: read.bytes,
        bytes_written: write.bytes,
        read_s: timed.then(|| seconds(read.busy)),
        write_s: timed.then(|| seconds(write.busy)),
    }
}

fn pattern<'a>(all: impl Iterator<Item = &'a Steps> + Clone) -> Option<Pattern> {
    let agreed = all.clone().filter_map(Steps::pattern).reduce(|a, b| if a == b { a } else { Pattern::Mixed });
    // A lone request is out of order with nothing.
    agreed.or_else(|| all.clone().any(Steps::has_offsets).then_some(Pattern::Sequential))
}

fn shares(all: &[&Steps]) -> Option<PatternShares> {
    let pattern = pattern(all.iter().copied())?;
    let mut strides: BTreeMap<i64, u64> = BTreeMap::new();
    for (stride, jumps) in all.iter().filter_map(|steps| steps.stride()) {
        *strides.entry(stride).or_default() += jumps;
    }
    let judged: u64 = all.iter().map(|steps| steps.judged).sum();
    let (sequential, strided) = (all.iter().map(|steps| steps.sequential).sum::<u64>(), strides.values().sum::<u64>());
    let share = |requests: u64| requests as f64 / judged.max(1) as f64;
    Some(PatternShares {
        pattern,
        sequential: if judged == 0 { 1.0 } else { share(sequential) },
        strided: share(strided),
        random: share(judged.saturating_sub(sequential + strided)),
        stride: strides.into_iter().max_by_key(|&(_, jumps)| jumps).map(|(stride, _)| stride),
    })
}

fn bursts(job: &Job, uses: &Uses, class: FileClass, options: &Options) -> Vec<Burst> {
    let timed = uses.iter().all(|(member, _)| member.identity.has_starts());
    let mut spans = Vec::new();
    for (member, file) in uses {
        let Some(data) = &file.data else { continue };
        let aligned = |span: &Span| Span { start: member.aligned(span.start), end: member.aligned(span.end), ..*span };
        match class {
            FileClass::Image => spans.extend(image_parts(member, file.since, &data.bursts).iter().map(aligned)),
            _ => spans.extend(data.bursts.iter().map(aligned)),
        }
    }
    spans.sort_by_key(|span| span.start);
    let gap = if timed { gather::nanoseconds(options.gap_s) } else { Time::MAX };
    let bursts = if class == FileClass::Image { spans } else { joined(spans, gap) };
    let moment = |time: i64| timed.then(|| seconds(time.saturating_sub(job.origin)));
    let describe = |Span { start, end, ops, bytes: [bytes_read, bytes_written] }| {
        let bytes = bytes_read + bytes_written;
        Burst { ops, bytes, bytes_read, bytes_written, start_s: moment(start), end_s: moment(end) }
    };
    bursts.into_iter().map(describe).collect()
}

fn joined(spans: impl IntoIterator<Item = Span>, gap: Time) -> Vec<Span> {
    let mut bursts = Vec::new();
    spans.into_iter().for_each(|span| span.join(&mut bursts, gap));
    bursts
}

/// The bursts of an image follow its structure, not idle time. A process that writes it without gzip makes a header
/// and a memory burst, and any other use is one burst. `opened` is when that use began.
fn image_parts(member: &Member, opened: Time, spans: &[Span]) -> Vec<Span> {
    let whole = joined(spans.iter().copied(), Time::MAX);
    let images = &member.dmtcp.images;
    let written = images.get(images.partition_point(|image| image.opened < opened));
    let part = |Transfer { tally, span, .. }: &Transfer| {
        span.map(|(start, end)| Span { start, end, ops: tally.ops, bytes: [0, tally.bytes] })
    };
    let parts: Vec<_> = written.into_iter().flat_map(|image| [&image.header, &image.memory]).filter_map(part).collect();
    // A time filter can cut an image short.
    let sums =
        |spans: &[Span]| joined(spans.iter().copied(), Time::MAX).first().map(|sum| (sum.start, sum.ops, sum.bytes));
    if sums(&parts) == sums(&whole) { parts } else { whole }
}

fn samples(job: &Job, uses: &Uses) -> Vec<super::Sample> {
    let kept = uses.iter().filter_map(|(member, file)| Some((member, &file.data.as_ref()?.samples.kept)));
    let mut samples: Vec<_> = kept.flat_map(|(member, kept)| job.samples(member, kept)).collect();
    samples.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
    let step = samples.len().div_ceil(MAX_SAMPLES).max(1);
    samples.into_iter().step_by(step).collect()
}

fn layer<'a>(all: impl Iterator<Item = &'a LayerUse>) -> Option<LayerUse> {
    all.fold(None, |sum, layer| {
        let mut sum: LayerUse = sum.unwrap_or_default();
        sum.merge(layer);
        Some(sum)
    })
}

fn stdio(uses: &Uses) -> Option<Stdio> {
    let LayerUse { tallies, calls, .. } = layer(uses.iter().filter_map(|(_, file)| file.stdio.as_deref()))?;
    let (read_sizes, write_sizes) = (tallies[READ].sizes(), tallies[WRITE].sizes());
    let totals = totals(&tallies, is_timed(uses));
    Some(Stdio { totals, flushes: calls.syncs, errors: calls.errors, read_sizes, write_sizes })
}

fn mpi_io(uses: &Uses) -> Option<MpiIo> {
    let all = layer(uses.iter().filter_map(|(_, file)| file.mpi_io.as_deref()))?;
    let movers = uses.iter().filter(|(_, file)| file.mpi_io.as_ref().is_some_and(|layer| layer.moves_data()));
    let under = sum(uses.iter().filter_map(|(_, file)| file.data.as_ref()?.under_mpi.as_deref()));
    Some(MpiIo {
        totals: totals(&all.tallies, is_timed(uses)),
        ranks: sorted(movers.filter_map(|(member, _)| member.rank)),
        collective_reads: all.collective[READ],
        collective_writes: all.collective[WRITE],
        nonblocking: all.nonblocking,
        opens: all.calls.opens,
        syncs: all.calls.syncs,
        errors: all.calls.errors,
        read_sizes: all.tallies[READ].sizes(),
        write_sizes: all.tallies[WRITE].sizes(),
        posix: totals(&under, is_timed(uses)),
    })
}
