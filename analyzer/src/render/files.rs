//! The files: a row for each of the busiest, or a paragraph for every one.

use std::collections::BTreeMap;

use super::page::{Page, cell_if, few, moment, time};
use super::{Detail, requests};
use crate::model::{Access, File, FileClass, Outline, PatternShares, Report, Sizes, Totals};
use crate::text;

/// Rows on the first screen: fewer when checkpoints share it.
const ROWS: usize = 12;
const ROWS_BESIDE_CHECKPOINTS: usize = 4;
const BURSTS_SHOWN: usize = 10;
/// Characters for a file's ranks, past which they are only counted.
const RANKS_WIDTH: usize = 12;

pub fn section(page: &mut Page, report: &Report, detail: &Detail) {
    // A file that a filter asks for is never folded away.
    let is_asked_for = report.filters.iter().any(|filter| filter.starts_with("path "));
    let has_images = !report.checkpoints.is_empty() || !report.restarts.is_empty();
    let is_unfolded = |file: &Outline| match file.class {
        _ if is_asked_for => true,
        _ if is_background(file) => detail.system,
        FileClass::Image | FileClass::Checkpoint | FileClass::OwnCheckpoint => detail.files || !has_images,
        FileClass::Data | FileClass::System => detail.files || file.moves_data,
    };
    let room = match has_images {
        _ if detail.files || detail.system => usize::MAX,
        true => ROWS_BESIDE_CHECKPOINTS,
        false => ROWS,
    };
    let shown = || report.files.matching(is_unfolded).take(room);
    let (read, written) = (text::bytes(report.totals.bytes_read), text::bytes(report.totals.bytes_written));
    let images = cell_if(has_images && !is_asked_for, ", images included".into());
    page.heading(&format!("Files: {written} written and {read} read in all{images}"));
    let headings = [">written", ">writes", ">read", ">reads", ">time", "pattern", ">bursts", "ranks", "node", "path"];
    page.table(&headings, shown().map(|file| row(report, &file)));

    let is_folded_system = |file: &Outline| !is_unfolded(file) && is_background(file);
    let system = || report.files.outlines().filter(is_folded_system);
    let listed = report.files.outlines().filter(is_unfolded).take(room).count();
    let (system, moved) = (system().count(), system().map(|file| file.bytes).sum());
    not_listed(page, report.files.len() - listed - system, system, moved);
    if detail.files {
        shown().for_each(|file| describe(page, report, &file));
    }
    if detail.system && !report.pipes.is_empty() {
        page.heading("Pipes, which are in no total");
        let rows = report
            .pipes
            .iter()
            .map(|pipe| [&amounts(&pipe.totals)[..], &[pipe.host.clone(), pipe.name.clone()]].concat());
        page.table(&[">written", ">writes", ">read", ">reads", ">time", "node", "name"], rows);
    }
}

/// The `system` files have `moved` so many bytes.
fn not_listed(page: &mut Page, others: usize, system: usize, moved: u64) {
    let moved = text::bytes(moved);
    let parts = [
        (others > 0).then(|| format!("{} (--files)", text::counted(others as u64, "other file"))),
        (system > 0)
            .then(|| format!("{} with {moved} of those bytes (--system)", text::counted(system as u64, "system file"))),
    ];
    if let Some(parts) = parts.into_iter().flatten().reduce(|first, second| format!("{first}, {second}")) {
        page.line(&format!("Not listed: {parts}."));
    }
}

fn is_background(file: &Outline) -> bool {
    file.system || file.is_only_sought
}

fn amounts(totals: &Totals) -> [String; 5] {
    [
        cell_if(totals.writes > 0, text::bytes(totals.bytes_written)),
        cell_if(totals.writes > 0, text::count(totals.writes)),
        cell_if(totals.reads > 0, text::bytes(totals.bytes_read)),
        cell_if(totals.reads > 0, text::count(totals.reads)),
        time(totals.read_s.zip(totals.write_s).map(|(reading, writing)| reading + writing)),
    ]
}

fn row(report: &Report, file: &File) -> Vec<String> {
    let ranks = Some(text::ranges(&file.ranks)).filter(|ranks| ranks.len() <= RANKS_WIDTH);
    let rest = [
        file.pattern.map(|pattern| pattern.name().into()).unwrap_or_default(),
        text::count(file.bursts.len() as u64),
        ranks.unwrap_or_else(|| text::counted(file.ranks.len() as u64, "rank")),
        match &file.hosts[..] {
            _ if report.hosts.len() == 1 => String::new(),
            [host] => host.clone(),
            hosts => text::counted(hosts.len() as u64, "node"),
        },
        name(file),
    ];
    amounts(&file.totals).into_iter().chain(rest).collect()
}

fn name(file: &File) -> String {
    format!("{}{}", file.path, cell_if(file.deleted, " (deleted)".into()))
}

fn describe(page: &mut Page, report: &Report, file: &File) {
    page.heading(&name(file));
    if let Some(access) = file.access {
        let access = match access {
            Access::Read => "Read",
            Access::Write => "Written",
            Access::ReadWrite => "Read and written",
        };
        let noun = if file.ranks.len() == 1 { "rank" } else { "ranks" };
        let ranks = cell_if(!file.ranks.is_empty(), format!(", {noun} {}", text::ranges(&file.ranks)));
        let hosts = cell_if(report.hosts.len() > 1, format!(", on {}", few(&file.hosts)));
        page.line(&format!("{access} by {}{ranks}{hosts}.", text::counted(file.processes, "process")));
    }
    layers(page, file);
    for (direction, shares) in [("Writes", file.write_pattern), ("Reads", file.read_pattern)] {
        if let Some(shares) = shares {
            page.line(&format!("{direction} are {}", pattern_in_words(shares)));
        }
    }
    if let Some((first, last)) = file.first_tick.zip(file.last_tick) {
        page.line(&format!("Requests came from MPI tick {} to {}.", text::count(first), text::count(last)));
    }
    other_calls(page, file);
    histogram(page, file);
    let bursts = file.bursts.iter().zip(1..).take(BURSTS_SHOWN).map(|(burst, number)| {
        let [written, read] =
            [burst.bytes_written, burst.bytes_read].map(|bytes| cell_if(bytes > 0, text::bytes(bytes)));
        vec![text::count(number), moment(burst.start_s), moment(burst.end_s), text::count(burst.ops), written, read]
    });
    page.table(&[">burst", ">from", ">to", ">requests", ">written", ">read"], bursts);
    if file.bursts.len() > BURSTS_SHOWN {
        page.line(&format!("and {} more (--format json)", text::count((file.bursts.len() - BURSTS_SHOWN) as u64)));
    }
}

fn histogram(page: &mut Page, file: &File) {
    let mut rows: BTreeMap<u64, Vec<String>> = BTreeMap::new();
    for (column, sizes) in [(1, &file.write_sizes), (2, &file.read_sizes)] {
        for bucket in &sizes.histogram {
            let empty = || vec![text::bytes(bucket.from), String::new(), String::new()];
            rows.entry(bucket.from).or_insert_with(empty)[column] = text::count(bucket.ops);
        }
    }
    if rows.len() > 1 {
        page.table(&[">size from", ">writes", ">reads"], rows.into_values());
    }
}

fn layers(page: &mut Page, file: &File) {
    let mut rows = Vec::new();
    let mut add = |layer: &str, totals: &Totals, write_sizes: &Sizes, read_sizes: &Sizes| {
        let writes = ("write", totals.writes, totals.bytes_written, totals.write_s, write_sizes);
        let reads = ("read", totals.reads, totals.bytes_read, totals.read_s, read_sizes);
        for (direction, calls, bytes, busy, sizes) in [writes, reads].into_iter().filter(|way| way.1 > 0) {
            let [calls, small, medium, large] = [calls, sizes.small, sizes.medium, sizes.large].map(text::count);
            let (layer, span) = (format!("{layer} {direction}"), requests::size_span(sizes));
            rows.push(vec![layer, calls, text::bytes(bytes), time(busy), small, medium, large, span]);
        }
    };
    if let Some(mpi) = &file.mpi_io {
        add("MPI-IO", &mpi.totals, &mpi.write_sizes, &mpi.read_sizes);
    }
    if let Some(stdio) = &file.stdio {
        add("stdio", &stdio.totals, &stdio.write_sizes, &stdio.read_sizes);
    }
    add("POSIX", &file.totals, &file.write_sizes, &file.read_sizes);
    page.table(&["layer", ">calls", ">bytes", ">time", ">small", ">medium", ">large", "sizes"], rows);
    if let Some(mpi) = &file.mpi_io {
        let collective = text::count(mpi.collective_reads + mpi.collective_writes);
        let (nonblocking, under) = (text::count(mpi.nonblocking), mpi.posix.reads + mpi.posix.writes);
        let (under, bytes) =
            (text::counted(under, "POSIX request"), text::bytes(mpi.posix.bytes_read + mpi.posix.bytes_written));
        page.line(&format!(
            "MPI-IO calls: {collective} collective, {nonblocking} nonblocking; inside them {under} moved {bytes}."
        ));
    }
}

fn pattern_in_words(shares: PatternShares) -> String {
    let [sequential, strided, random] = [shares.sequential, shares.strided, shares.random].map(text::percent);
    let stride = shares.stride.map(|stride| format!(" by {stride} B")).unwrap_or_default();
    format!("{}: {sequential} sequential, {strided} strided{stride}, {random} random.", shares.pattern.name())
}

fn other_calls(page: &mut Page, file: &File) {
    let calls = [
        (file.opens, "open"),
        (file.seeks, "seek"),
        (file.stats, "stat"),
        (file.syncs, "sync"),
        (file.resizes, "resize"),
        (file.maps, "mapping"),
        (file.deletions, "deletion"),
        (file.errors, "failed call"),
    ];
    let calls: Vec<_> =
        calls.into_iter().filter(|&(count, _)| count > 0).map(|(count, call)| text::counted(count, call)).collect();
    let busy =
        file.sync_s.zip(file.metadata_s).map(|(syncing, rest)| format!(", in {}", text::seconds(syncing + rest)));
    if !calls.is_empty() {
        page.line(&format!("Other calls: {}{}.", calls.join(", "), busy.unwrap_or_default()));
    }
    if !file.renamed_from.is_empty() {
        let more = cell_if(file.renamed_from_partial, ", not counting later names of its folders".into());
        page.line(&format!("Renamed from {}{more}.", few(&file.renamed_from)));
    }
    if file.generations > 1 {
        page.line(&format!("{} files had this name in turn.", text::count(file.generations)));
    }
}
