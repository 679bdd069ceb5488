//! What the fuzz targets share.

use bstr::ByteSlice;
use ckptrace_analyzer::internals::{Contents, Detail, Json, Options, Report, analyze_streams, findings, render_text};
use ckptrace_shared::block;

/// Analyzes these trace files as one job, and checks its report.
pub fn report_on(files: impl IntoIterator<Item = Vec<u8>>) {
    let contents = files.into_iter().filter_map(|file| Contents::from_bytes("fuzzed", file).ok());
    let mut streams: Vec<_> = contents.flat_map(|contents| contents.streams).collect();
    streams.sort_by_key(|stream| stream.identity.stream);
    streams.dedup_by_key(|stream| stream.identity.stream);
    check(&analyze_streams(streams, &Options { samples: true, ..Options::default() }));
}

/// Whatever it was made from, a report adds up, and renders to text that cannot steer a terminal.
pub fn check(report: &Report) {
    assert_eq!(
        report.totals.bytes_written,
        report.files.matching(|_| true).map(|file| file.totals.bytes_written).sum::<u64>()
    );
    let findings = findings(report);
    let text = render_text(report, &findings, &Detail::all());
    assert!(text.chars().all(|c| c == '\n' || !c.is_control()));
    serde_json::to_writer(std::io::sink(), &Json { report, findings: &findings }).unwrap();
}

/// A trace file that holds `blocks`.
pub fn trace_file(blocks: &[u8]) -> Vec<u8> {
    [&block::file_header(), blocks].concat()
}

/// Most of an image's header is padding, so `PAD!` stands for the zeros up to the next page.
pub fn padded(input: &[u8]) -> Vec<u8> {
    let mut image = Vec::new();
    for part in input.split_str("PAD!") {
        image.resize(image.len().next_multiple_of(4096), 0);
        image.extend(part);
    }
    image
}
