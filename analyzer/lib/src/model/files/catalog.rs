//! Describes each file, over all processes.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use ckptrace_shared::programs::ProgramKind;
use smallvec::SmallVec;

use super::counters::{Counters, DataUse, MAX_SAMPLES, joined, merge_both, totals};
use super::datasets;
use super::groups::Grouping;
use super::inodes::{Inode, Inodes, UseRef};
use crate::dmtcp;
use crate::lists::{few_sorted, sorted};
use crate::model::job::{ImageOwners, Job, Member};
use crate::model::options::Options;
use crate::model::report::{
    Access, Burst, File, FileClass, FileList, FileSource, LayerFigures, Outline, Sample, Totals, UpperLayer,
    nanoseconds, seconds,
};
use crate::model::summary::{Both, READ, Span, Spans, Tally, Transfer, WRITE, class_of};
use crate::read::{Time, parallel};

const FILES_IN_TASK: usize = 2048;
const FILES_IN_ROUND: usize = 16 * FILES_IN_TASK;

/// What the list needs to know of some of its files.
#[derive(Default)]
struct Surveyed {
    entries: Vec<(Range<u32>, Outline)>,
    grouping: Grouping,
    tallies: Both<Tally>,
    is_timed: bool,
}

/// All that it takes to describe any file of a report.
struct Catalog {
    job: Arc<Job>,
    inodes: Arc<Inodes>,
    options: Options,
    owners: Arc<ImageOwners>,
    /// The indices of all inodes, with those of one file side by side.
    places: Vec<u32>,
    /// Each file's run of `places`, most bytes moved first.
    entries: Vec<(Range<u32>, Outline)>,
}

/// The files that pass the filters, and the sum of their POSIX requests.
pub fn list(job: &Arc<Job>, inodes: &Arc<Inodes>, owners: &Arc<ImageOwners>, options: &Options) -> (FileList, Totals) {
    let (places, runs) = inodes.entries(&job.names);
    let mut catalog = Catalog {
        job: job.clone(),
        inodes: inodes.clone(),
        options: options.clone(),
        owners: owners.clone(),
        places,
        entries: Vec::new(),
    };
    let (mut all, mut timed, mut grouping) = (Both::<Tally>::default(), true, Grouping::default());
    let mut entries = Vec::with_capacity(runs.len());
    // Each file may be a group of its own, so the tasks of one round are merged before the next begins.
    for round in runs.chunks(FILES_IN_ROUND) {
        for part in parallel::map(round.chunks(FILES_IN_TASK).enumerate().collect(), |runs| catalog.survey(runs)) {
            merge_both(&mut all, &part.tallies);
            timed &= part.is_timed;
            grouping.merge(part.grouping);
            entries.extend(part.entries);
        }
    }
    drop(runs);
    entries.sort_unstable_by_key(|(run, outline)| (Reverse(outline.bytes), run.start));
    catalog.entries = entries;
    (FileList::new(catalog, grouping.finish()), totals(&all, timed))
}

impl FileSource for Catalog {
    fn count(&self) -> usize {
        self.entries.len()
    }

    fn outline(&self, place: usize) -> Outline {
        self.entries[place].1
    }

    fn describe(&self, place: usize) -> File {
        let inodes = self.inodes_in(&self.entries[place].0);
        let mut counters = Counters::default();
        let generations = self.add_up(&inodes, &mut counters);
        let mut file = self.file(&inodes, &mut counters, generations);
        let rides = inodes.iter().flat_map(|inode| inode.rides());
        let (passing, is_partial) = self.inodes.moves.names(rides);
        file.renamed_from = sorted(file.renamed_from.into_iter().chain(passing));
        File { renamed_from_partial: is_partial, ..file }
    }
}

impl Catalog {
    /// Describes the files of `runs` that pass the filters.
    fn survey(&self, runs: &[Range<u32>]) -> Surveyed {
        let mut surveyed = Surveyed { entries: Vec::with_capacity(runs.len()), is_timed: true, ..Surveyed::default() };
        for run in runs {
            let inodes = self.inodes_in(run);
            if !self.is_asked_for(&inodes) {
                continue;
            }
            let mut counters = Counters::default();
            let generations = self.add_up(&inodes, &mut counters);
            if !counters.users.is_empty() {
                merge_both(&mut surveyed.tallies, &counters.tallies);
                surveyed.is_timed &= is_timed(&self.job, &counters);
                let file = self.file(&inodes, &mut counters, generations);
                surveyed.entries.push((run.clone(), file.outline()));
                if !file.system {
                    surveyed.grouping.add(&file);
                }
            }
        }
        surveyed
    }

    fn inodes_in(&self, run: &Range<u32>) -> SmallVec<[&Inode; 2]> {
        let places = &self.places[run.start as usize..run.end as usize];
        places.iter().map(|&place| &self.inodes.all[place as usize]).collect()
    }

    fn path<'a>(&'a self, inodes: &[&'a Inode]) -> &'a str {
        inodes[0].path(&self.job.names)
    }

    /// Whether the file ever had a name that passes the filters.
    fn is_asked_for(&self, inodes: &[&Inode]) -> bool {
        let keeps = |path: &str| self.options.keeps_path(path);
        keeps(self.path(inodes))
            || inodes.iter().flat_map(|inode| inode.earlier_paths()).any(|path| keeps(path))
            || inodes.iter().flat_map(|inode| inode.rides()).any(|ride| self.inodes.moves.had_name(ride, keeps))
    }

    /// Adds the uses of `inodes` that pass the filters to `counters`. Returns how many of the inodes they wrote.
    fn add_up(&self, inodes: &[&Inode], counters: &mut Counters) -> u64 {
        let mut generations = 0;
        let is_image = dmtcp::may_be_image(self.path(inodes));
        let owner = if self.options.ranks.is_empty() { None } else { self.owners.rank_of(self.path(inodes)) };
        for inode in inodes {
            let mut is_written = false;
            if let Some(merged) = inode.merged() {
                counters.merge(&merged.counters);
                (is_written, generations) = (merged.is_written, generations + merged.others_written);
            }
            let look_up = |UseRef { member: place, offset }| {
                let member = &self.job.members[place as usize];
                Some((place, member, member.uses.view().at(offset, &self.job.names)?.file))
            };
            // The uses lie far apart in memory. A loop that only finds them lets the CPU wait for many at once.
            for (place, member, file) in SmallVec::<[_; 1]>::from_iter(inode.uses().filter_map(look_up)) {
                let mut usage = file.usage();
                if !self.options.keeps_rank(owner.or(member.rank)) || !usage.is_notable() {
                    continue;
                }
                if let Some(data) = usage.data.as_mut().filter(|_| is_image) {
                    data.bursts = image_parts(member, file.since, &data.bursts);
                }
                // dmtcp_restart probes an image's format and starts over, and prints to the job's log.
                if let Some(data) = usage
                    .data
                    .as_mut()
                    .filter(|_| member.kind == ProgramKind::Restarter && dmtcp::is_restart(&*member.identity.program))
                {
                    data.patterns = Default::default();
                }
                is_written |= usage.writes();
                counters.add(&self.job, place as usize, &file, &usage);
            }
            generations += u64::from(is_written);
        }
        generations
    }

    /// Describes the file, but for the names that it had only in passing, which are slow to work out.
    fn file(&self, inodes: &[&Inode], counters: &mut Counters, generations: u64) -> File {
        let (job, path) = (&*self.job, self.path(inodes));
        let (spans, samples) = (std::mem::take(&mut counters.spans), std::mem::take(&mut counters.samples));
        let counters = &*counters;
        let (calls, tallies, timed) = (&counters.calls, &counters.tallies, is_timed(job, counters));
        let movers = || users(job, counters, |data| data.moves_data);
        let is_program = job.programs.contains(path);
        let class = class_of(path, counters.is_device, is_program, tallies[READ].bytes, tallies[WRITE].bytes);
        let is_named =
            matches!(class, FileClass::Data | FileClass::System) && self.options.checkpoint_files.matches(path);
        let class =
            if is_named && tallies.iter().any(|tally| tally.ops > 0) { FileClass::OwnCheckpoint } else { class };
        let owner = self.owners.rank_of(path);
        let hosts = few_sorted(users(job, counters, |_| true).map(|member| member.host));
        let earlier_paths = inodes.iter().flat_map(|inode| inode.earlier_paths());
        let deletions =
            |inode: &&Inode| u64::from(inode.deleted) + inode.merged().map_or(0, |merged| merged.others_deleted);
        let is_counted = users(job, counters, |_| true).all(|member| member.own_io.is_some());
        let counted = |count| is_counted.then_some(count);
        let youngest = inodes.iter().filter(|inode| inode.is_real).map(|inode| inode.youngest()).max();
        File {
            path: path.into(),
            class,
            system: class == FileClass::System,
            hosts: hosts.into_iter().map(|host| job.hosts[host].clone()).collect(),
            ranks: sorted(movers().filter_map(|member| owner.or(member.rank))),
            processes: few_sorted(movers().map(|member| (member.host, member.identity.pid))).len() as u64,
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
            estimated_mapped_bytes: (calls.maps > 0 && calls.estimated_maps >= calls.maps)
                .then_some(calls.mapped_bytes),
            errors: calls.errors,
            metadata_s: timed.then(|| seconds(calls.other_busy)),
            extent: counters.extent,
            generations,
            renamed_from: sorted(earlier_paths).into_iter().map(|path| path.as_str().into()).collect(),
            renamed_from_partial: false,
            deletions: inodes.iter().map(deletions).sum(),
            deleted: youngest.map_or(inodes[0].deleted, |(_, deleted)| deleted),
            pattern: counters.pattern(),
            read_pattern: counters.patterns[READ].shares(),
            write_pattern: counters.patterns[WRITE].shares(),
            read_sizes: tallies[READ].sizes(),
            write_sizes: tallies[WRITE].sizes(),
            misaligned_reads: counted(counters.patterns[READ].misaligned),
            misaligned_writes: counted(counters.patterns[WRITE].misaligned),
            reread_bytes: counted(counters.repeated[READ]),
            rewritten_bytes: counted(counters.repeated[WRITE]),
            bursts: self.bursts(
                spans,
                users(job, counters, |_| true).all(|member| member.identity.has_starts()),
                class,
            ),
            layers: UpperLayer::ALL.map(|layer| layer_figures(job, counters, layer, timed)).into(),
            first_tick: counters.ticks.map(|(first, _)| first),
            last_tick: counters.ticks.map(|(_, last)| last),
            samples: if class == FileClass::System { Vec::new() } else { thinned(samples) },
        }
    }

    fn bursts(&self, mut spans: Spans, timed: bool, class: FileClass) -> Vec<Burst> {
        spans.sort_by_key(|span| span.start);
        let gap = if timed { nanoseconds(self.options.gap_s) } else { Time::MAX };
        let bursts = if class == FileClass::Image { spans } else { joined(spans, gap) };
        let moment = |time: i64| timed.then(|| seconds(time.saturating_sub(self.job.origin)));
        let describe = |Span { start, end, ops, bytes: [bytes_read, bytes_written] }| {
            let bytes = bytes_read + bytes_written;
            Burst { ops, bytes, bytes_read, bytes_written, start_s: moment(start), end_s: moment(end) }
        };
        bursts.into_iter().map(describe).collect()
    }
}

fn users<'a>(
    job: &'a Job,
    counters: &'a Counters,
    is_meant: impl Fn(&DataUse) -> bool,
) -> impl Iterator<Item = &'a Member> {
    counters.users.iter().filter(move |(_, data)| is_meant(data)).map(|&(place, _)| &job.members[place as usize])
}

fn is_timed(job: &Job, counters: &Counters) -> bool {
    users(job, counters, |_| true).all(|member| member.identity.has_durations())
}

/// The bursts of an image follow its structure, not idle time. A process that writes it without gzip makes a header
/// and a memory burst, and any other use is one burst. `opened` is when that use began.
fn image_parts(member: &Member, opened: Time, spans: &[Span]) -> Spans {
    let whole = joined(spans.iter().copied(), Time::MAX);
    let images = &member.dmtcp.images;
    let written = images.get(images.partition_point(|image| image.opened < opened));
    let part = |Transfer { tally, span, .. }: &Transfer| {
        span.map(|(start, end)| Span { start, end, ops: tally.ops, bytes: [0, tally.bytes] })
    };
    let parts: Spans = written.into_iter().flat_map(|image| [&image.header, &image.memory]).filter_map(part).collect();
    // A time filter can cut an image short.
    let sums = |spans: &[Span]| {
        joined(spans.iter().copied(), Time::MAX).first().map(|counters| (counters.start, counters.ops, counters.bytes))
    };
    if sums(&parts) == sums(&whole) { parts } else { whole }
}

fn thinned(mut samples: Vec<Sample>) -> Vec<Sample> {
    samples.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
    let step = samples.len().div_ceil(MAX_SAMPLES).max(1);
    samples.into_iter().step_by(step).collect()
}

fn layer_figures(job: &Job, counters: &Counters, layer: UpperLayer, timed: bool) -> Option<LayerFigures> {
    let all = counters.layers.get(layer)?;
    Some(LayerFigures {
        totals: totals(&all.tallies, timed),
        ranks: sorted(users(job, counters, |data| data.in_layers[layer as usize]).filter_map(|member| member.rank)),
        collective_reads: all.collective[READ],
        collective_writes: all.collective[WRITE],
        nonblocking: all.nonblocking,
        opens: all.calls.opens,
        syncs: all.calls.syncs,
        errors: all.calls.errors,
        read_sizes: all.tallies[READ].sizes(),
        write_sizes: all.tallies[WRITE].sizes(),
        posix: match layer {
            UpperLayer::Hdf5 => datasets::requests(&all.datasets),
            _ => totals(counters.within.get(layer).unwrap_or(&Both::default()), timed),
        },
        datasets: datasets::describe(&all.datasets),
    })
}
