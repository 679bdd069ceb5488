//! Describes each file and pipe, over all processes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::aside::DroppedAside;
use super::job::{Job, Member, seconds, sorted};
use super::lives::{Life, Lives};
use super::owners::ImageOwners;
use super::sum::{Did, MAX_SAMPLES, Sum, joined, merge_both};
use super::summary::{Both, LayerUse, READ, Span, Tally, Transfer, WRITE};
use super::{
    Access, Burst, File, FileClass, FileList, FileSource, Grouping, MpiIo, Options, Outline, Pipe, Sample, Stdio,
    Totals, gather, paths,
};
use crate::dmtcp;
use crate::read::Time;

/// All that it takes to describe any file of a report.
struct Catalog {
    job: Arc<Job>,
    lives: Arc<Lives>,
    options: Options,
    owners: ImageOwners,
    /// Of lives.
    places: Vec<u32>,
    /// Each file's run of `places`, most bytes moved first.
    entries: Vec<(Range<u32>, Outline)>,
}

/// The files that pass the filters, and the sum of their POSIX requests.
pub fn find(job: &Arc<Job>, lives: &Arc<Lives>, owners: &ImageOwners, options: &Options) -> (FileList, Totals) {
    let (places, runs) = lives.entries();
    let mut catalog = Catalog {
        job: job.clone(),
        lives: lives.clone(),
        options: options.clone(),
        owners: owners.clone(),
        places,
        entries: Vec::new(),
    };
    let (mut all, mut timed, mut grouping) = (Both::<Tally>::default(), true, Grouping::default());
    for run in runs {
        let lives = catalog.lives_in(&run);
        let Some((sum, generations)) = catalog.is_asked_for(&lives).then(|| catalog.add_up(&lives)) else { continue };
        if !sum.users.is_empty() {
            merge_both(&mut all, &sum.tallies);
            timed &= is_timed(job, &sum);
            let file = catalog.file(&lives, sum, generations);
            grouping.add(&file);
            catalog.entries.push((run, file.outline()));
        }
    }
    catalog.entries.sort_unstable_by_key(|(run, outline)| (Reverse(outline.bytes), run.start));
    (FileList::from_source(DroppedAside::new(catalog), grouping.finish()), totals(&all, timed))
}

pub fn pipes(job: &Job, options: &Options) -> Vec<Pipe> {
    let mut pipes: BTreeMap<(&str, &str), (Both<Tally>, bool)> = BTreeMap::new();
    for (_, member) in job.processes().filter(|(_, member)| options.keeps_rank(member.rank)) {
        for file in member.uses.iter().filter(|file| file.is_pipe) {
            let name = file.path.as_deref().filter(|name| options.keeps_path(name));
            if let Some((name, data)) = name.zip(file.usage.unpack().data) {
                let (tallies, timed) = pipes.entry((&member.identity.host, name)).or_insert((<_>::default(), true));
                merge_both(tallies, &data.tallies);
                *timed &= member.identity.has_durations();
            }
        }
    }
    let describe = |((host, name), (tallies, timed)): ((&str, &str), _)| Pipe {
        name: name.into(),
        host: host.into(),
        totals: totals(&tallies, timed),
    };
    pipes.into_iter().map(describe).collect()
}

impl FileSource for DroppedAside<Catalog> {
    fn count(&self) -> usize {
        self.entries.len()
    }

    fn outline(&self, place: usize) -> Outline {
        self.entries[place].1
    }

    fn describe(&self, place: usize) -> File {
        let lives = self.lives_in(&self.entries[place].0);
        let (sum, generations) = self.add_up(&lives);
        let mut file = self.file(&lives, sum, generations);
        let rides = lives.iter().flat_map(|life| &life.earlier).flat_map(|earlier| &earlier.rides);
        let (passing, is_partial) = self.lives.moves.names(rides);
        file.renamed_from = sorted(file.renamed_from.into_iter().chain(passing));
        File { renamed_from_partial: is_partial, ..file }
    }
}

impl Catalog {
    fn lives_in(&self, run: &Range<u32>) -> Vec<&Life> {
        let places = &self.places[run.start as usize..run.end as usize];
        places.iter().map(|&place| &self.lives.all[place as usize]).collect()
    }

    /// Whether the file ever had a name that passes the filters.
    fn is_asked_for(&self, lives: &[&Life]) -> bool {
        let keeps = |path: &str| self.options.keeps_path(path);
        let earlier = || lives.iter().flat_map(|life| &life.earlier);
        keeps(&lives[0].path)
            || earlier().flat_map(|earlier| &earlier.paths).any(|path| keeps(path))
            || earlier().flat_map(|earlier| &earlier.rides).any(|ride| self.lives.moves.had_name(ride, keeps))
    }

    /// The uses of `lives` that pass the filters, and how many of the lives they wrote.
    fn add_up(&self, lives: &[&Life]) -> (Sum, u64) {
        let (mut sum, mut generations) = (Sum::default(), 0);
        let is_image = dmtcp::may_be_image(lives[0].path.as_str());
        let owner = self.owners.rank_of(&lives[0].path);
        for life in lives {
            let mut is_written = false;
            if let Some(past) = &life.past {
                sum.merge(&past.sum);
                (is_written, generations) = (past.is_written, generations + past.others_written);
            }
            for &(place, number) in &life.uses {
                let member = &self.job.members[place as usize];
                let file = &member.uses[number as usize];
                let mut usage = file.usage.unpack();
                if !self.options.keeps_rank(owner.or(member.rank)) || !usage.is_notable() {
                    continue;
                }
                if let Some(data) = usage.data.as_mut().filter(|_| is_image) {
                    data.bursts = image_parts(member, file.since, &data.bursts);
                }
                // dmtcp_restart probes an image's format and starts over, and prints to the job's log.
                if let Some(data) = usage.data.as_mut().filter(|_| dmtcp::is_restart(&member.identity.program)) {
                    data.steps = Default::default();
                }
                is_written |= usage.writes();
                sum.add(&self.job, place as usize, file, &usage);
            }
            generations += u64::from(is_written);
        }
        (sum, generations)
    }

    /// All but the names that the file had in passing, which are dear to work out.
    fn file(&self, lives: &[&Life], mut sum: Sum, generations: u64) -> File {
        let (job, path) = (&*self.job, lives[0].path.as_str());
        let (spans, samples) = (std::mem::take(&mut sum.spans), std::mem::take(&mut sum.samples));
        let (calls, tallies, timed) = (&sum.calls, &sum.tallies, is_timed(job, &sum));
        let movers = || users(job, &sum, |did| did.move_data);
        let is_program = job.programs.contains(path);
        let class = paths::class(path, sum.is_device, is_program, tallies[READ].bytes, tallies[WRITE].bytes);
        let is_named =
            matches!(class, FileClass::Data | FileClass::System) && self.options.checkpoint_files.matches(path);
        let class =
            if is_named && tallies.iter().any(|tally| tally.ops > 0) { FileClass::OwnCheckpoint } else { class };
        let hosts = sorted(users(job, &sum, |_| true).map(|member| member.host));
        let earlier_paths = lives.iter().flat_map(|life| &life.earlier).flat_map(|earlier| &earlier.paths);
        let deletions =
            |life: &&Life| u64::from(life.deleted) + life.past.as_ref().map_or(0, |past| past.others_deleted);
        let is_counted = users(job, &sum, |_| true).all(|member| member.effort.is_some());
        let counted = |count| is_counted.then_some(count);
        let youngest = lives.iter().filter(|life| life.is_real).map(|life| life.youngest()).max();
        File {
            path: path.into(),
            class,
            system: class == FileClass::System,
            hosts: hosts.into_iter().map(|host| job.hosts[host].clone()).collect(),
            ranks: sorted(movers().filter_map(|member| self.owners.rank_of(path).or(member.rank))),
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
            read_maps: calls.read_maps,
            errors: calls.errors,
            metadata_s: timed.then(|| seconds(calls.other_busy)),
            extent: sum.extent,
            generations,
            renamed_from: sorted(earlier_paths).into_iter().map(|path| path.as_str().into()).collect(),
            renamed_from_partial: false,
            deletions: lives.iter().map(deletions).sum(),
            deleted: youngest.map_or(lives[0].deleted, |(_, deleted)| deleted),
            pattern: sum.pattern(),
            read_pattern: sum.patterns[READ].shares(),
            write_pattern: sum.patterns[WRITE].shares(),
            read_sizes: tallies[READ].sizes(),
            write_sizes: tallies[WRITE].sizes(),
            misaligned_reads: counted(sum.patterns[READ].misaligned),
            misaligned_writes: counted(sum.patterns[WRITE].misaligned),
            reread_bytes: counted(sum.repeated[READ]),
            rewritten_bytes: counted(sum.repeated[WRITE]),
            bursts: self.bursts(spans, users(job, &sum, |_| true).all(|member| member.identity.has_starts()), class),
            stdio: sum.stdio.as_deref().map(|layer| stdio(layer, timed)),
            mpi_io: sum.mpi_io.as_deref().map(|layer| mpi_io(job, &sum, layer, timed)),
            first_tick: sum.ticks.map(|(first, _)| first),
            last_tick: sum.ticks.map(|(_, last)| last),
            samples: if class == FileClass::System { Vec::new() } else { thinned(samples) },
        }
    }

    fn bursts(&self, mut spans: Vec<Span>, timed: bool, class: FileClass) -> Vec<Burst> {
        spans.sort_by_key(|span| span.start);
        let gap = if timed { gather::nanoseconds(self.options.gap_s) } else { Time::MAX };
        let bursts = if class == FileClass::Image { spans } else { joined(spans, gap) };
        let moment = |time: i64| timed.then(|| seconds(time.saturating_sub(self.job.origin)));
        let describe = |Span { start, end, ops, bytes: [bytes_read, bytes_written] }| {
            let bytes = bytes_read + bytes_written;
            Burst { ops, bytes, bytes_read, bytes_written, start_s: moment(start), end_s: moment(end) }
        };
        bursts.into_iter().map(describe).collect()
    }
}

fn users<'a>(job: &'a Job, sum: &'a Sum, is_meant: fn(&Did) -> bool) -> impl Iterator<Item = &'a Member> {
    sum.users.iter().filter(move |(_, did)| is_meant(did)).map(|&(place, _)| &job.members[place as usize])
}

fn is_timed(job: &Job, sum: &Sum) -> bool {
    users(job, sum, |_| true).all(|member| member.identity.has_durations())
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

fn thinned(mut samples: Vec<Sample>) -> Vec<Sample> {
    samples.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
    let step = samples.len().div_ceil(MAX_SAMPLES).max(1);
    samples.into_iter().step_by(step).collect()
}

fn stdio(LayerUse { tallies, calls, .. }: &LayerUse, timed: bool) -> Stdio {
    let (read_sizes, write_sizes) = (tallies[READ].sizes(), tallies[WRITE].sizes());
    Stdio { totals: totals(tallies, timed), flushes: calls.syncs, errors: calls.errors, read_sizes, write_sizes }
}

fn mpi_io(job: &Job, sum: &Sum, all: &LayerUse, timed: bool) -> MpiIo {
    MpiIo {
        totals: totals(&all.tallies, timed),
        ranks: sorted(users(job, sum, |did| did.move_data_by_mpi).filter_map(|member| member.rank)),
        collective_reads: all.collective[READ],
        collective_writes: all.collective[WRITE],
        nonblocking: all.nonblocking,
        opens: all.calls.opens,
        syncs: all.calls.syncs,
        errors: all.calls.errors,
        read_sizes: all.tallies[READ].sizes(),
        write_sizes: all.tallies[WRITE].sizes(),
        posix: totals(sum.under_mpi.as_deref().unwrap_or(&Both::default()), timed),
    }
}
