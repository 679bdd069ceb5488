//! The HDF5 dataset whose layout makes the library move far more than the program asks for.

use crate::advice::{Finding, FindingKind};
use crate::checkpoint_files::literal;
use crate::model::{Dataset, DatasetGroup, Report};
use crate::text;

const MIB: u64 = 1 << 20;
const MANY_BYTES: u64 = 4 * MIB;
/// Smaller chunks make the index slow, and larger ones take too much memory.
const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 2 << 10..=256 * MIB;
const LARGEST_CACHE: u64 = 2048 * MIB;

pub fn excess_io(report: &Report) -> Option<Finding> {
    let faulty = DatasetGroup::all(&report.files).into_iter().filter(|group| needless_share(group).is_some());
    let faulty: Vec<_> = faulty.collect();
    let group = faulty.iter().max_by_key(|group| group.sum.posix_bytes())?;
    let Dataset { name, totals, posix, .. } = &group.sum;
    let amounts = |written: u64, read: u64| {
        let parts = [(written, "wrote"), (read, "read")].into_iter().filter(|part| part.0 > 0);
        parts.map(|(bytes, verb)| format!("{verb} {}", text::bytes(bytes))).collect::<Vec<_>>().join(" and ")
    };
    let place = if group.files == 1 { group.example.clone() } else { text::counted(group.files, "file") };
    let (passed, moved) =
        (amounts(totals.bytes_written, totals.bytes_read), amounts(posix.bytes_written, posix.bytes_read));
    let layout = group
        .sum
        .chunks
        .as_deref()
        .map_or("it has no chunks".into(), |it| format!("its chunks are {}", text::shape(it)));
    let call = usual_selection(&group.sum).map(|it| format!("A call takes {}, and ", text::shape(it)));
    let others = (faulty.len() > 1)
        .then(|| format!(" The same goes for {}.", text::counted(faulty.len() as u64 - 1, "other dataset")));
    Some(Finding {
        kind: FindingKind::DatasetChunks,
        title: format!("The layout of the dataset {name} causes needless I/O"),
        evidence: format!(
            "The program {passed} of it in {place}, and for that HDF5 {moved}. {}{layout}.{}",
            call.as_deref().unwrap_or("As it is stored, "),
            others.unwrap_or_default()
        ),
        advice: advice(&group.sum),
        command: format!(
            "ckptrace report {} --files --path {}",
            report.trace_words(),
            text::shell_word(&literal(&group.example))
        ),
        seconds_at_stake: group
            .sum
            .seconds
            .zip(needless_share(group))
            .map(|(time, share)| time * share / group.processes.max(1) as f64),
    })
}

/// The share of its requests' bytes that a better layout would save, if that is worth a finding.
///
/// Only needless reads are a sign: HDF5 also writes more than it is given when it fills a new dataset.
fn needless_share(DatasetGroup { sum: dataset, files, .. }: &DatasetGroup) -> Option<f64> {
    let (passed, posix, moved) = (dataset.bytes(), &dataset.posix, dataset.posix_bytes() as f64);
    let of_excess = (posix.bytes_read >= dataset.totals.bytes_read + MANY_BYTES).then(|| 1.0 - passed as f64 / moved);
    // What compresses well moves few bytes, however often its chunks are unpacked.
    let of_read_back = (dataset.read_back_bytes >= MANY_BYTES).then(|| 2.0 * dataset.read_back_bytes as f64 / moved);
    let of_rereads = || {
        let (chunks, shape) =
            (dataset.chunks.as_deref().filter(|_| !dataset.filters.is_empty())?, dataset.shape.as_deref()?);
        let count: f64 =
            shape.iter().zip(chunks).map(|(length, &chunk)| length.div_ceil(chunk.max(1)) as f64).product();
        let due = count * (passed as f64 / dataset.bytes_in(shape)?.max(1) as f64).max(*files as f64);
        (posix.bytes_read >= MANY_BYTES).then(|| 1.0 - 2.0 * due / posix.reads as f64)
    };
    [of_excess, of_read_back, of_rereads()]
        .into_iter()
        .flatten()
        .map(|share| share.min(1.0))
        .filter(|&share| share >= 0.5)
        .reduce(f64::max)
}

/// The box of the call that the tracer looked at, if that is about the size of the others.
fn usual_selection(dataset: &Dataset) -> Option<&[u64]> {
    let selection = dataset.selection.as_deref()?;
    let (bytes, mean) =
        (dataset.bytes_in(selection)?, dataset.bytes() / (dataset.totals.reads + dataset.totals.writes).max(1));
    (bytes / 4 <= mean && mean / 4 <= bytes).then_some(selection)
}

fn advice(dataset: &Dataset) -> String {
    let fits = |selection: &&[u64]| dataset.bytes_in(selection).is_some_and(|bytes| CHUNK_BYTES.contains(&bytes));
    let chunks =
        usual_selection(dataset).filter(fits).filter(|&selection| Some(selection) != dataset.chunks.as_deref());
    let chunks = chunks.map(|lengths| {
        let tuple = lengths.iter().map(u64::to_string).collect::<Vec<_>>().join(", ")
            + if lengths.len() == 1 { "," } else { "" };
        format!("create it with chunks of that shape: chunks=({tuple}) in h5py, H5Pset_chunk, or nc_def_var_chunking")
    });
    let cache = needed_cache(dataset).map(|(bytes, count)| match dataset.chunk_cache_bytes {
        Some(cache) if cache >= bytes && count < 64 => {
            "keep it open between calls, since a close empties its cache".into()
        }
        _ => format!(
            "keep it open with a chunk cache of {}: rdcc_nbytes={bytes}, rdcc_nslots={} in h5py, \
             H5Pset_chunk_cache, or nc_set_var_chunk_cache",
            text::bytes(bytes),
            100 * count.clamp(10, 1 << 20) + 1
        ),
    });
    match Vec::from_iter(chunks.into_iter().chain(cache)).join(". Or ") {
        cures if cures.is_empty() => "Move larger parts with each call, and give it chunks of their shape.".into(),
        cures => format!("{}{}.", cures[..1].to_uppercase(), &cures[1..]),
    }
}

/// The bytes and the number of the chunks that are in use at once, if calls go through the dataset in its own order.
fn needed_cache(dataset: &Dataset) -> Option<(u64, u64)> {
    let (shape, chunks) = (dataset.shape.as_deref()?, dataset.chunks.as_deref()?);
    // A cache helps only where a chunk is used again, and collective calls pass it by.
    let is_used_again = dataset.read_back_bytes > 0 || dataset.bytes().saturating_mul(4) >= dataset.bytes_in(shape)?;
    if !is_used_again || dataset.collective_reads + dataset.collective_writes > 0 {
        return None;
    }
    let (mut count, mut is_swept) = (1u64, false);
    for ((&length, &chunk), &taken) in shape.iter().zip(chunks).zip(usual_selection(dataset).unwrap_or(shape)) {
        let (all, chunk) = (length.div_ceil(chunk.max(1)), chunk.max(1));
        count = count.saturating_mul(if is_swept { all } else { all.min(taken.saturating_sub(1).div_ceil(chunk) + 1) });
        is_swept |= taken % chunk != 0 && taken < length;
    }
    let bytes = dataset.bytes_in(chunks)?.saturating_mul(count);
    (bytes <= LARGEST_CACHE).then(|| (bytes.next_multiple_of(MIB), count))
}
