//! All that is known of one file.

use std::collections::BTreeMap;

use super::page::{Page, cell_if, few, moment, time};
use super::{datasets, requests};
use crate::model::{Access, File, PatternShares, Report, Sizes, Totals, UpperLayer};
use crate::text;

const BURSTS_SHOWN: usize = 10;

pub fn describe(page: &mut Page, report: &Report, file: &File) {
    page.heading(&format!("{}{}", file.path, cell_if(file.deleted, " (deleted)".into())));
    if let Some(access) = file.access {
        let access = match access {
            Access::Read => "Read",
            Access::Write => "Written",
            Access::ReadWrite => "Read and written",
        };
        let ranks = cell_if(!file.ranks.is_empty(), format!(", {}", requests::ranks_in_words(&file.ranks, usize::MAX)));
        let hosts = cell_if(report.hosts.len() > 1, format!(", on {}", few(&file.hosts)));
        page.line(&format!("{access} by {}{ranks}{hosts}.", text::counted(file.processes, "process")));
    }
    layers(page, file);
    datasets::of_file(page, file);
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
    for (layer, figures) in file.layers.iter().rev() {
        add(layer.name(), &figures.totals, &figures.write_sizes, &figures.read_sizes);
    }
    add("POSIX", &file.totals, &file.write_sizes, &file.read_sizes);
    page.table(&["layer", ">calls", ">bytes", ">time", ">small", ">medium", ">large", "sizes"], rows);
    if let Some(mpi) = file.layers.get(UpperLayer::MpiIo) {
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
    if let Some(bytes) = file.estimated_mapped_bytes {
        page.line(&format!("An estimated {} was used through mappings, which is in no total.", text::bytes(bytes)));
    }
    if !file.renamed_from.is_empty() {
        let more = cell_if(file.renamed_from_partial, ", not counting later names of its folders".into());
        page.line(&format!("Renamed from {}{more}.", few(&file.renamed_from)));
    }
    if file.generations > 1 {
        page.line(&format!("{} files had this name in turn.", text::count(file.generations)));
    }
}
