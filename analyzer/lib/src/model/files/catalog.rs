//! Describes each file, over all processes.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::counters::{Counters, DataUse, MAX_SAMPLES, joined, merge_both, totals};
use super::groups::Grouping;
use super::inodes::{Inode, Inodes};
use crate::dmtcp;
use crate::lists::sorted;
use crate::model::job::{ImageOwners, Job, Member};
use crate::model::options::Options;
use crate::model::report::{
    Access, Burst, File, FileClass, FileList, FileSource, LayerFigures, Outline, Sample, Totals, UpperLayer,
    nanoseconds, seconds,
};
use crate::model::summary::{Both, READ, Span, Tally, Transfer, WRITE, class_of};
use crate::read::Time;

/// All that it takes to describe any file of a report.
struct Catalog {
    job: Arc<Job>,
    inodes: Arc<Inodes>,
    options: Options,
    owners: Arc<ImageOwners>,
    /// Of inodes.
    places: Vec<u32>,
    /// Each file's run of `places`, most bytes moved first.
    entries: Vec<(Range<u32>, Outline)>,
}

/// The files that pass the filters, and the sum of their POSIX requests.
pub fn list(job: &Arc<Job>, inodes: &Arc<Inodes>, owners: &Arc<ImageOwners>, options: &Options) -> (FileList, Totals) {
    let (places, runs) = inodes.entries();
    let mut catalog = Catalog {
        job: job.clone(),
        inodes: inodes.clone(),
        options: options.clone(),
        owners: owners.clone(),
        places,
        entries: Vec::new(),
    };
    let (mut all, mut timed, mut grouping) = (Both::<Tally>::default(), true, Grouping::default());
    for run in runs {
        let inodes = catalog.inodes_in(&run);
        let Some((counters, generations)) = catalog.is_asked_for(&inodes).then(|| catalog.add_up(&inodes)) else {
            continue;
        };
        if !counters.users.is_empty() {
            merge_both(&mut all, &counters.tallies);
            timed &= is_timed(job, &counters);
            let file = catalog.file(&inodes, counters, generations);
            grouping.add(&file);
            catalog.entries.push((run, file.outline()));
        }
    }
    catalog.entries.sort_unstable_by_key(|(run, outline)| (Reverse(outline.bytes), run.start));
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
        let (counters, generations) = self.add_up(&inodes);
        let mut file = self.file(&inodes, counters, generations);
        let rides = inodes.iter().flat_map(|inode| &inode.earlier).flat_map(|earlier| &earlier.rides);
        let (passing, is_partial) = self.inodes.moves.names(rides);
        file.renamed_from = sorted(file.renamed_from.into_iter().chain(passing));
        File { renamed_from_partial: is_partial, ..file }
    }
}

impl Catalog {
    fn inodes_in(&self, run: &Range<u32>) -> Vec<&Inode> {
        let places = &self.places[run.start as usize..run.end as usize];
        places.iter().map(|&place| &self.inodes.all[place as usize]).collect()
    }

    /// Whether the file ever had a name that passes the filters.
    fn is_asked_for(&self, inodes: &[&Inode]) -> bool {
        let keeps = |path: &str| self.options.keeps_path(path);
        let earlier = || inodes.iter().flat_map(|inode| &inode.earlier);
        keeps(&inodes[0].path)
            || earlier().flat_map(|earlier| &earlier.paths).any(|path| keeps(path))
            || earlier().flat_map(|earlier| &earlier.rides).any(|ride| self.inodes.moves.had_name(ride, keeps))
    }

    /// The uses of `inodes` that pass the filters, and how many of the inodes they wrote.
    fn add_up(&self, inodes: &[&Inode]) -> (Counters, u64) {
        let (mut counters, mut generations) = (Counters::default(), 0);
        let is_image = dmtcp::may_be_image(inodes[0].path.as_str());
        let owner = self.owners.rank_of(&inodes[0].path);
        for inode in inodes {
            let mut is_written = false;
            if let Some(merged) = &inode.merged {
                counters.merge(&merged.counters);
                (is_written, generations) = (merged.is_written, generations + merged.others_written);
            }
            for &(place, number) in &inode.uses {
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
                    data.patterns = Default::default();
                }
                is_written |= usage.writes();
                counters.add(&self.job, place as usize, file, &usage);
            }
            generations += u64::from(is_written);
        }
        (counters, generations)
    }

    /// All but the names that the file had in passing, which are dear to work out.
    fn file(&self, inodes: &[&Inode], mut counters: Counters, generations: u64) -> File {
        let (job, path) = (&*self.job, inodes[0].path.as_str());
        let (spans, samples) = (std::mem::take(&mut counters.spans), std::mem::take(&mut counters.samples));
        let (calls, tallies, timed) = (&counters.calls, &counters.tallies, is_timed(job, &counters));
        let movers = || users(job, &counters, |data| data.moves_data);
        let is_program = job.programs.contains(path);
        let class = class_of(path, counters.is_device, is_program, tallies[READ].bytes, tallies[WRITE].bytes);
        let is_named =
            matches!(class, FileClass::Data | FileClass::System) && self.options.checkpoint_files.matches(path);
        let class =
            if is_named && tallies.iter().any(|tally| tally.ops > 0) { FileClass::OwnCheckpoint } else { class };
        let hosts = sorted(users(job, &counters, |_| true).map(|member| member.host));
        let earlier_paths = inodes.iter().flat_map(|inode| &inode.earlier).flat_map(|earlier| &earlier.paths);
        let deletions =
            |inode: &&Inode| u64::from(inode.deleted) + inode.merged.as_ref().map_or(0, |merged| merged.others_deleted);
        let is_counted = users(job, &counters, |_| true).all(|member| member.own_io.is_some());
        let counted = |count| is_counted.then_some(count);
        let youngest = inodes.iter().filter(|inode| inode.is_real).map(|inode| inode.youngest()).max();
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
                users(job, &counters, |_| true).all(|member| member.identity.has_starts()),
                class,
            ),
            layers: UpperLayer::ALL.map(|layer| layer_figures(job, &counters, layer, timed)).into(),
            first_tick: counters.ticks.map(|(first, _)| first),
            last_tick: counters.ticks.map(|(_, last)| last),
            samples: if class == FileClass::System { Vec::new() } else { thinned(samples) },
        }
    }

    fn bursts(&self, mut spans: Vec<Span>, timed: bool, class: FileClass) -> Vec<Burst> {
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
fn image_parts(member: &Member, opened: Time, spans: &[Span]) -> Vec<Span> {
    let whole = joined(spans.iter().copied(), Time::MAX);
    let images = &member.dmtcp.images;
    let written = images.get(images.partition_point(|image| image.opened < opened));
    let part = |Transfer { tally, span, .. }: &Transfer| {
        span.map(|(start, end)| Span { start, end, ops: tally.ops, bytes: [0, tally.bytes] })
    };
    let parts: Vec<_> = written.into_iter().flat_map(|image| [&image.header, &image.memory]).filter_map(part).collect();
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
        posix: totals(counters.within.get(layer).unwrap_or(&Both::default()), timed),
    })
}
