//! Traces that are missing, cut, damaged or not finished.

use std::fs;

use ckptrace_analyzer::internals::{
    Contents, Detail, Inputs, Options, analyze_streams, append_block, append_to_file, findings, render_text,
};
use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, FILE_HEADER_BYTES, kind};
use ckptrace_shared::event::Op;
use serde_json::json;

use super::{assert_seconds, cluster_job, file, one_node};
use crate::support::handmade::{Scribe, records, trace_file};
use crate::support::{Sandbox, list, number};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        what_is_no_trace_is_named_with_its_cause,
        a_cut_trace_gives_what_is_readable,
        a_file_that_shrinks_while_it_is_read_gives_a_warning,
        reading_goes_on_after_damage,
        no_size_in_a_header_is_trusted,
        copies_of_a_chunk_or_a_stream_count_once,
        loss_is_shown_in_every_format,
        seeded_damage_never_panics,
    ]
}

/// A trace of one process that writes 100 bytes a second for 10 s, each in a block of its own. Returns its file.
fn ten_blocks() -> (Sandbox, std::path::PathBuf, Vec<u8>) {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let output = rank.create("/out");
    for second in 1..=10 {
        rank.at(second as f64).request(Op::Write, output, second * 100, 100);
        rank.writer.flush().unwrap();
    }
    let path = rank.writer.path().to_owned();
    rank.exit();
    let bytes = fs::read(&path).unwrap();
    (sandbox, path, bytes)
}

/// Each block's header and payload.
fn blocks(file: &[u8]) -> Vec<(BlockHeader, &[u8])> {
    let (mut rest, mut blocks) = (&file[FILE_HEADER_BYTES..], Vec::new());
    while let Some(header) = BlockHeader::decode(rest) {
        let payload;
        (payload, rest) = rest[BLOCK_HEADER_BYTES..].split_at(header.length as usize);
        blocks.push((header, payload));
    }
    blocks
}

fn what_is_no_trace_is_named_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.try_ckptrace(&["report", "nowhere"]).failed_with("nowhere: No such file");
    fs::create_dir(sandbox.path("trace")).unwrap();
    sandbox.try_ckptrace(&["report", "trace"]).failed_with("trace holds no trace");
    let cases: [(&[u8], _); 4] = [
        (b"", "it is empty"),
        (b"CKPTRACE\x03\0\0\0", "its format version 3 is newer"),
        (b"CKPTRACE\x01\0\0\0CKBL", "its first block"),
        (b"some other file", "it is not a ckptrace trace"),
    ];
    for (contents, cause) in cases {
        sandbox.write("trace/x.trace", contents);
        sandbox.try_ckptrace(&["report", "trace"]).failed_with(&format!("trace/x.trace: {cause}"));
    }
}

fn a_cut_trace_gives_what_is_readable() {
    let (sandbox, path, bytes) = ten_blocks();
    let ending = BLOCK_HEADER_BYTES + blocks(&bytes).last().unwrap().1.len();
    fs::write(&path, &bytes[..bytes.len() - ending - 1]).unwrap();
    let report = sandbox.report("trace");
    assert_eq!([&file(&report, "/out")["writes"], &report["incomplete_processes"]], [9, 1]);
    let stderr = sandbox.ckptrace(&["report", "trace", "--format", "json"]).stderr;
    assert!(stderr.contains(path.file_name().unwrap().to_str().unwrap()) && stderr.contains("is cut off"), "{stderr}");
}

fn a_file_that_shrinks_while_it_is_read_gives_a_warning() {
    const WRITES_IN_CHUNK: u64 = 80_000;
    let (sandbox, scribe) = (one_node().0, Scribe::new(1));
    let (path, records) = (scribe.file_in(&sandbox.path("trace")), records(0..WRITES_IN_CHUNK));
    let chunks: Vec<_> = (0..170).map(|sequence| scribe.block(kind::CHUNK, 0, sequence, &records)).collect();
    fs::write(&path, trace_file(0, &[scribe.process(), chunks.concat(), scribe.exit()])).unwrap();
    assert!(fs::metadata(&path).unwrap().len() > 40_000_000);

    let stream = Contents::open(&Inputs::find(&[&path]).unwrap().traces[0]).unwrap().streams.remove(0);
    fs::File::options().write(true).open(&path).unwrap().set_len(chunks[0].len() as u64 * 7 / 2).unwrap();
    let report = analyze_streams(vec![stream], &Options::default());
    assert_eq!((report.totals.writes, report.incomplete_processes), (3 * WRITES_IN_CHUNK, 1));
    assert!(report.warnings[0].contains("is cut off at byte"), "{:?}", report.warnings);
}

fn reading_goes_on_after_damage() {
    let (sandbox, path, bytes) = ten_blocks();
    let fifth = blocks(&bytes)[5].1.as_ptr() as usize - bytes.as_ptr() as usize;
    for place in [fifth, fifth - BLOCK_HEADER_BYTES / 2] {
        let mut damaged = bytes.clone();
        damaged[place] ^= 1;
        fs::write(&path, damaged).unwrap();
        let report = sandbox.report("trace");
        assert_eq!([&file(&report, "/out")["writes"], &report["incomplete_processes"]], [9, 1]);
        assert!(report["warnings"][0].as_str().unwrap().contains("is damaged at byte"), "{}", report["warnings"]);
    }
}

fn no_size_in_a_header_is_trusted() {
    let (sandbox, path, bytes) = ten_blocks();
    let fifth = blocks(&bytes)[5].1.as_ptr() as usize - bytes.as_ptr() as usize;
    for place in (fifth - BLOCK_HEADER_BYTES..fifth).step_by(4) {
        let mut damaged = bytes.clone();
        damaged[place..place + 4].fill(0xff);
        fs::write(&path, damaged).unwrap();
        let capped = sandbox.shell("ulimit -d 65536; ckptrace report trace --format json");
        assert_eq!(file(&serde_json::from_str(&capped.stdout).unwrap(), "/out")["writes"], 9, "byte {place}");
    }
}

fn copies_of_a_chunk_or_a_stream_count_once() {
    let (sandbox, path, bytes) = ten_blocks();
    let mut longer = bytes.clone();
    let (header, payload) = blocks(&bytes)[3];
    append_block(&mut longer, header, payload);
    append_block(&mut longer, header, &[]);
    fs::write(path, longer).unwrap();
    sandbox.shell("cp -r trace copy");
    let report = sandbox.json(&["report", "trace", "copy"]);
    assert_eq!([&file(&report, "/out")["writes"], &report["incomplete_processes"]], [10, 0]);
    assert!(report["warnings"][0].as_str().unwrap().contains("came more than once"), "{}", report["warnings"]);
}

fn loss_is_shown_in_every_format() {
    let (sandbox, node) = one_node();
    let (mut dropping, mut vanishing) = (node.rank(0), node.rank(1));
    dropping.writer.lose(1234);
    dropping.exit();
    vanishing.at(5.0).create("/out");
    vanishing.writer.flush().unwrap();
    let mut whole = Vec::new();
    let anchor = ckptrace_shared::clock::Anchor { ticks: node.clock(6.0), nanoseconds: node.clock(6.0) };
    append_block(&mut whole, BlockHeader { kind: kind::WHOLE, anchor, ..Default::default() }, &[]);
    append_to_file(vanishing.writer.path(), &whole).unwrap();

    let report = sandbox.report("trace");
    assert_eq!([&report["lost_events"], &report["incomplete_processes"]], [1234, 1]);
    let incomplete = list(&report["processes"]).iter().find(|process| process["state"] == json!("incomplete"));
    assert_seconds(&incomplete.unwrap()["whole_until_s"], 6.0);
    assert_eq!(number(&sandbox.json(&["report", "trace", "--rank", "7"])["lost_events"]), 1234);
    let text = sandbox.ckptrace(&["report", "trace"]).stdout;
    assert!(text.contains("Lost: 1,234 events") && text.contains("Events after 6.00 s may be missing"), "{text}");
}

/// The damage is sealed with right checksums, so that it reaches the decoder and the model.
fn seeded_damage_never_panics() {
    let sandbox = cluster_job(90.0, true);
    let mut paths: Vec<_> = fs::read_dir(sandbox.path("trace")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let files: Vec<_> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut damage = |file: &Vec<u8>| {
        let mut damaged = file[..FILE_HEADER_BYTES].to_vec();
        for (mut header, payload) in blocks(file) {
            let mut payload = payload.to_vec();
            let place = random.usize(..payload.len());
            match random.u8(..12) {
                0 | 1 => payload[place] = random.u8(..),
                2 => _ = payload.splice(place..place, [0xff; 8]),
                3 => header.anchor.nanoseconds = random.u64(..),
                4 => header.anchor.ticks = random.u64(..),
                _ => {}
            }
            append_block(&mut damaged, header, &payload);
        }
        Contents::from_bytes("damaged", damaged).ok()?.streams.into_iter().next()
    };
    for _ in 0..500 {
        let report = analyze_streams(files.iter().filter_map(&mut damage).collect(), &Options::default());
        assert_eq!(
            report.totals.bytes_written,
            report.files.matching(|_| true).map(|file| file.totals.bytes_written).sum::<u64>()
        );
        assert!(render_text(&report, &findings(&report), &Detail::all()).chars().all(|c| c == '\n' || !c.is_control()));
    }
}
