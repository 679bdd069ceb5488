//! What a run's trace could not count, and which metrics may be too low for it.

use clap::ValueEnum;
use rustc_hash::FxHashSet;

use super::Metric::{self, *};
use crate::checkpoint_files::CheckpointFiles;
use crate::model::{BlindSpot, BlindSpotKind as Kind, Coverage, Report};
use crate::text;

const READING: &[Metric] = &[Reads, BytesRead, Files, IoTime];
const WRITING: &[Metric] = &[Writes, BytesWritten, Files, IoTime];
const DATA: &[Metric] = &[Reads, BytesRead, Writes, BytesWritten, Files, IoTime];
const CALLS: &[Metric] = &[Reads, BytesRead, Writes, BytesWritten, Files, IoTime, Opens, MetadataCalls, MetadataTime];

/// A smaller share of the bytes that the kernel counted does not keep a run from passing.
const LEAST_UNEXPLAINED: f64 = 0.01;

#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    /// A sentence without its full stop.
    pub description: String,
    pub hides: Vec<Metric>,
}

/// The gaps of `run`. A filter is none if the `first` run had it too, since the user then chose what to compare.
pub fn find(run: &Report, first: &Report) -> Vec<Gap> {
    let losses = [
        (run.lost_events, "the tracer dropped", "event", ""),
        (run.incomplete_processes, "the trace of", "process", " stops early"),
        (run.running_processes, "the job is not over, with", "process", " running"),
    ];
    let losses = losses.into_iter().filter(|loss| loss.0 > 0).map(|(count, before, noun, after)| Gap {
        description: format!("{before} {}{after}", text::counted(count, noun)),
        hides: Metric::value_variants().into(),
    });

    let mapped = run.files.matching(|file| file.is_mapped);
    let writable: FxHashSet<_> = mapped.filter(|it| it.maps > it.read_maps).map(|it| it.path.clone()).collect();
    // DMTCP writes its images with calls that are always seen.
    let saves_itself = run.checkpoint_sources().iter().any(|source| !source.traits().has_images());
    let saves = CheckpointFiles::new(run.checkpoint_files.iter().cloned()).unwrap_or_default();
    let of_spot = |spot: &BlindSpot| {
        let is_shared = || first.blind_spots.iter().any(|its| (its.kind, &its.subject) == (spot.kind, &spot.subject));
        let calls = match spot.kind {
            // The requests under the missing layer are counted.
            Kind::LateHooks => return None,
            Kind::Filtered if is_shared() => return None,
            Kind::MappedFile if !writable.contains(&spot.subject) => READING,
            Kind::MappedFile | Kind::KernelAio | Kind::ClonedFile => DATA,
            Kind::UntracedProgram
            | Kind::IoUring
            | Kind::Stdio
            | Kind::Deepbind
            | Kind::Namespace
            | Kind::RestoredMpiIo
            | Kind::Filtered
            | Kind::SizeLimit => CALLS,
        };
        let hides_saves = match spot.kind {
            Kind::Filtered => true,
            Kind::MappedFile => calls == DATA && saves_itself && saves.matches(&spot.subject),
            _ => saves_itself,
        };
        let of_saves: &[_] = if hides_saves { &[Pause, StoredBytes] } else { &[] };
        Some(Gap { description: spot.description.clone(), hides: [calls, of_saves].concat() })
    };
    losses.chain(run.blind_spots.iter().filter_map(of_spot)).chain(unexplained(run, saves_itself)).collect()
}

/// What the kernel counted and the trace does not explain, in each direction.
fn unexplained(run: &Report, saves_itself: bool) -> impl Iterator<Item = Gap> {
    let of_coverage = move |coverage: &Coverage| {
        let [of_reads, of_writes] = coverage.unexplained_shares();
        let saves: &[_] = if saves_itself { &[Pause, StoredBytes] } else { &[] };
        let reading = (of_reads, coverage.unexplained_bytes_read, "read", READING.to_vec());
        let writing = (of_writes, coverage.unexplained_bytes_written, "written", [WRITING, saves].concat());
        [reading, writing].into_iter().filter(|way| way.0 >= LEAST_UNEXPLAINED).map(|(_, bytes, verb, hides)| Gap {
            description: format!("the kernel counted {} {verb} that the trace does not explain", text::bytes(bytes)),
            hides,
        })
    };
    run.coverage.iter().flat_map(of_coverage)
}
