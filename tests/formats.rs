//! A trace of each released format opens whole. `tests/fixtures/format-N` is never rewritten.

use std::path::Path;

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, FILE_HEADER_BYTES, FORMAT_VERSION, kind};
use ckptrace_shared::metadata::release_of;
use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Sandbox, in_repository};

pub fn tests() -> Vec<Trial> {
    trials![every_version_has_a_fixture, version_1_opens_whole, version_2_opens_whole, each_stream_names_its_release]
}

fn every_version_has_a_fixture() {
    assert!((1..=FORMAT_VERSION).all(|version| in_repository(&format!("tests/fixtures/format-{version}")).is_dir()));
}

fn version_1_opens_whole() {
    opens_whole(1, 23_756, [3_494_355, 20_639_744]);
}

fn version_2_opens_whole() {
    opens_whole(2, 24_473, [3_442_597, 20_701_184]);
}

/// Four runs: `streams every_form` as rank 3; `write_then`, killed; `write_then` under DMTCP 4.2.0, checkpointed with
/// gzip; and its restart. The sizes are what `stat` and `zcat | wc -c` said then.
fn opens_whole(version: u32, events: u64, image_sizes: [u64; 2]) {
    let sandbox = Sandbox::new();
    let report = sandbox.report(in_repository(&format!("tests/fixtures/format-{version}")).to_str().unwrap());
    assert_eq!([&report["events"], &report["lost_events"], &report["incomplete_processes"]], [events, 0, 0]);
    assert_eq!(report["warnings"], json!([]));

    let file = |name| sandbox.file(&report, name);
    let [data, killed, steps] = ["/home/user/job/data", "/home/user/job/killed", "/home/user/job/steps"].map(file);
    assert_eq!([data, killed, steps].map(|file| &file["bytes_written"]), [18_000, 8000, 800]);
    assert_eq!((&data["ranks"], &data["stdio"]["bytes_read"]), (&json!([3]), &json!(18_000)));

    let (checkpoint, restart) = (&report["checkpoints"][0], &report["restarts"][0]["images"][0]);
    let image = &checkpoint["images"][0];
    assert_eq!([&image["stored_bytes"], &image["logical_bytes"]], image_sizes);
    assert_eq!([&checkpoint["complete"], &restart["measured"]], [true; 2]);
    assert_eq!(restart["path"], image["path"]);
}

fn each_stream_names_its_release() {
    let sandbox = Sandbox::new();
    // The tracer writes the streams of the shell and its child, and `run` writes one of its own.
    sandbox.trace(&["sh", "-c", "cat /dev/null; true"]);
    let version = sandbox.ckptrace(&["--version"]).stdout;
    let releases = releases_in(&sandbox.path("trace"));
    assert!(releases.len() >= 3, "{releases:?}");
    assert!(releases.iter().all(|release| release.as_deref() == version.split_whitespace().last()), "{releases:?}");

    let earlier = releases_in(&in_repository("tests/fixtures/format-2"));
    assert!(!earlier.is_empty() && earlier.iter().all(Option::is_none), "{earlier:?}");
}

/// What each process block in a trace says.
fn releases_in(trace: &Path) -> Vec<Option<String>> {
    let mut releases = Vec::new();
    for entry in std::fs::read_dir(trace).unwrap() {
        let file = std::fs::read(entry.unwrap().path()).unwrap();
        let mut rest = &file[FILE_HEADER_BYTES..];
        while let Some(header) = BlockHeader::decode(rest) {
            let payload;
            (payload, rest) = rest[BLOCK_HEADER_BYTES..].split_at(header.length as usize);
            if header.kind == kind::PROCESS {
                releases.push(release_of(payload).map(|release| String::from_utf8_lossy(release).into()));
            }
        }
    }
    releases
}
