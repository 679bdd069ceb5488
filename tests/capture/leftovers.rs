//! Rings that stand in for what never reached the disk, or was deleted from it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use ckptrace_shared::block::{BLOCK_HEADER_BYTES, BlockHeader, format_1, hash, kind};
use ckptrace_shared::ring::{EXITED, REPLACED};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use super::{DD, assert_dd_traced};
use crate::support::handmade::{HandmadeRing, Scribe, records, trace_file};
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<Trial> {
    trials![
        what_a_full_disk_tore_or_kept_out_is_made_whole,
        a_file_that_is_empty_or_was_never_made_is_restored,
        a_deleted_directory_is_made_anew_and_is_partial,
        rings_follow_a_trace_that_was_moved,
        a_new_trace_inherits_no_rings_from_a_deleted_one,
        a_dead_writers_calls_under_way_are_lost,
        a_ring_of_format_1_continues_its_file,
        only_this_directorys_warnings_are_forgotten,
    ]
}

/// A sandbox, and the file in its `trace` that stream 1 makes.
fn scene() -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("trace")).unwrap();
    let file = Scribe::new(1).file_in(&sandbox.path("trace"));
    (sandbox, file)
}

/// The ring of a stream that appends to that file, with so many `writes` in a chunk.
fn ring(sandbox: &Sandbox, scribe: Scribe, sequence: u32, writes: u64) -> HandmadeRing {
    let ring = scribe.ring(&sandbox.ring_directory(), &Scribe::new(1).file_in(&sandbox.path("trace")), 2);
    ring.fill(0, sequence, &records(0..writes));
    ring
}

/// Checks the writes, lost events and incomplete processes before and after `collect`, which must leave no ring.
#[track_caller]
fn assert_collects(sandbox: &Sandbox, trace: &str, figures: [u64; 3]) -> Value {
    let before = sandbox.report(trace);
    sandbox.ckptrace(&["collect", trace]);
    assert_eq!(sandbox.rings(), [] as [PathBuf; 0]);
    let after = sandbox.report(trace);
    for report in [&before, &after] {
        assert_eq!([&report["totals"]["writes"], &report["lost_events"], &report["incomplete_processes"]], figures);
        assert_eq!(list(&report["warnings"]).is_empty(), figures[2] == 0, "{}", report["warnings"]);
    }
    after
}

fn what_a_full_disk_tore_or_kept_out_is_made_whole() {
    for torn_bytes in [0, 10, BLOCK_HEADER_BYTES + 10] {
        let ((sandbox, file), maker) = (scene(), Scribe::new(1));
        let torn = maker.chunk(1, 20)[..torn_bytes].to_vec();
        fs::write(file, trace_file(2, &[maker.process(), maker.chunk(0, 100), torn])).unwrap();
        ring(&sandbox, maker, 1, 20).set_ending(EXITED | 7);
        ring(&sandbox, Scribe::deferred(2), 0, 3).set_ending(REPLACED);
        ring(&sandbox, Scribe::deferred(3), 0, 4);
        let report = assert_collects(&sandbox, "trace", [127, 0, 0]);
        let ends = list(&report["processes"]).iter().map(|process| json!([process["state"], process["exit_status"]]));
        assert_eq!(ends.collect::<Value>(), json!([["exited", 7], ["replaced", null], ["killed", null]]));
    }
}

fn a_file_that_is_empty_or_was_never_made_is_restored() {
    for contents in [None, Some(""), Some("CKPTR")] {
        let (sandbox, file) = scene();
        contents.inspect(|contents| fs::write(&file, contents).unwrap());
        ring(&sandbox, Scribe::deferred(1), 0, 5);
        assert_collects(&sandbox, "trace", [5, 0, 0]);
    }
    let (sandbox, file) = scene();
    fs::write(file, "").unwrap();
    ring(&sandbox, Scribe::deferred(2), 0, 5);
    assert_collects(&sandbox, "trace", [5, 0, 1]);
}

fn a_deleted_directory_is_made_anew_and_is_partial() {
    let sandbox = Sandbox::new();
    ring(&sandbox, Scribe::new(1), 0, 5);
    let report = assert_collects(&sandbox, "trace", [5, 0, 1]);
    assert!(report["warnings"][0].as_str().unwrap().contains("this report is partial"));
}

fn rings_follow_a_trace_that_was_moved() {
    let (sandbox, file) = scene();
    fs::write(file, trace_file(1, &[Scribe::new(1).life(2)])).unwrap();
    ring(&sandbox, Scribe::deferred(2), 0, 5);
    fs::rename(sandbox.path("trace"), sandbox.path("moved")).unwrap();
    assert_collects(&sandbox, "moved", [7, 0, 0]);
}

fn a_new_trace_inherits_no_rings_from_a_deleted_one() {
    let sandbox = Sandbox::new();
    ring(&sandbox, Scribe { start: 1, ..Scribe::new(1) }, 0, 5);
    let outcome = sandbox.shell(&format!("ckptrace run -o trace -- {DD}"));
    assert_eq!(outcome.stderr, "ckptrace: traced 1 process; next: ckptrace report trace\n");
    let report = sandbox.report("trace");
    assert_dd_traced(&sandbox, &report);
    assert_eq!((list(&report["processes"]).len(), sandbox.rings().len()), (1, 1));
    assert!(report["warnings"][0].as_str().unwrap().contains("left 1 ring on this node"), "{}", report["warnings"]);
}

fn a_dead_writers_calls_under_way_are_lost() {
    let ((sandbox, file), scribe) = (scene(), Scribe::new(1));
    let since_finished = scribe.block(kind::CALLS, 1, 0, &0x101u64.to_le_bytes());
    let alive = ring(&sandbox, scribe, 0, 5);
    alive.set_calls(0, 0x502).fill(1, 0, &[]).set_calls(1, 0x200);
    fs::write(&file, trace_file(0, &[scribe.process()])).unwrap();
    let report = sandbox.report("trace");
    assert_eq!([&report["lost_events"], &report["running_processes"]], [0, 1]);
    fs::write(&file, trace_file(0, &[scribe.process(), since_finished])).unwrap();
    drop(alive);
    assert_collects(&sandbox, "trace", [5, 2, 0]);
}

/// A restored process still runs the tracer that its image was made with.
fn a_ring_of_format_1_continues_its_file() {
    let ((sandbox, file), scribe) = (scene(), Scribe::new(1));
    let in_format_1 = |block: Vec<u8>| {
        [&format_1::encode(&BlockHeader::decode(&block).unwrap())[..], &block[BLOCK_HEADER_BYTES..]].concat()
    };
    let blocks = [scribe.process(), scribe.chunk(0, 100), scribe.chunk(1, 2)].map(in_format_1).concat();
    fs::write(&file, [&b"CKPTRACE\x01\0\0\0"[..], &blocks].concat()).unwrap();
    // Where format 2 has the calls, format 1 had the writer's own state.
    scribe.ring(&sandbox.ring_directory(), &file, 1).fill(0, 1, &records(0..5)).set_calls(0, 0x1234);
    assert_collects(&sandbox, "trace", [105, 0, 0]);
}

fn only_this_directorys_warnings_are_forgotten() {
    let (sandbox, _) = scene();
    let told = |dir| {
        let hash = hash(sandbox.path(dir).as_os_str().as_bytes(), 0);
        sandbox.ring_directory().join(format!("ckptrace-{hash:016x}-2.told"))
    };
    fs::write(told("other"), "").unwrap();
    let touch = format!("touch {}", told("trace").display());
    for script in [format!("{touch}; ckptrace collect trace"), format!("ckptrace run -o trace -- {touch}")] {
        sandbox.shell(&script);
        assert_eq!(sandbox.rings(), [told("other")]);
    }
}
