//! Each family of calls.

use libtest_mimic::Trial;

use crate::support::cases::Case;
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<Trial> {
    trials![
        fortified_forms_are_seen: ["gcc", "nm", "strace"],
        every_way_to_open_is_seen: ["gcc"],
        the_newest_functions_of_glibc_are_seen: ["gcc"],
        only_vectors_without_an_offset_move_the_position: ["gcc"],
        a_copy_is_a_read_and_a_write: ["gcc"],
        aio_is_seen_or_counted_as_lost: ["gcc"],
        aio_that_ends_during_a_poll_has_its_bytes: ["gcc"],
        io_uring_and_mappings_are_named_as_unseen: ["gcc"],
        resizes_syncs_and_stats_are_counted: ["gcc"],
        a_replaced_file_has_generations_and_a_deletion: ["gcc"],
        a_reused_descriptor_is_not_charged_to_its_old_file: ["gcc"],
        inherited_and_appending_descriptors_have_true_offsets,
    ]
}

fn fortified_forms_are_seen() {
    let wide = ["__open64_2", "__openat64_2", "__pread64_chk"];
    for (bits, imports) in
        [("-U_FILE_OFFSET_BITS", ["__open_2", "__openat_2", "__pread_chk"]), ("-D_FILE_OFFSET_BITS=64", wide)]
    {
        let sandbox = Sandbox::new();
        sandbox.compile("fortified.c", &["-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2", bits]);
        let imported = sandbox.shell("nm -D --undefined-only fortified").stdout;
        for name in imports.into_iter().chain(["__read_chk", "__fread_chk", "__fgets_chk", "__fprintf_chk"]) {
            assert!(imported.contains(name), "{name} is not in {imported}");
        }
        let report = sandbox.trace_with_witness("./fortified 0 1000");
        assert_eq!(sandbox.places("data")[1..3], [(0, 1000), (5000, 1000)]);
        assert_eq!(sandbox.file(&report, "data")["opens"], 4);
        assert_eq!(sandbox.file(&report, "data")["stdio"]["reads"], 2);
        assert_eq!(sandbox.file(&report, "text")["stdio"]["bytes_written"], 4);
    }
}

fn every_way_to_open_is_seen() {
    let case = Case::whole("calls", "opens");
    let names = case.outcome.stdout.split(' ');
    let seen: Vec<_> = names.map(|name| (case.count(name, "opens"), case.count(name, "bytes_written"))).collect();
    assert_eq!(seen, [(1, 4097); 5]);
}

fn the_newest_functions_of_glibc_are_seen() {
    let sandbox = Sandbox::new();
    sandbox.compile("newest_calls.c", &["-DLIBRARY", "-shared", "-fPIC", "-o", "newer.so", "-ldl"]);
    sandbox.compile("newest_calls.c", &["./newer.so"]);
    let report = sandbox.trace(&["./newest_calls"]);
    assert_eq!([&sandbox.file(&report, "data")["opens"], &sandbox.file(&report, "data")["bytes_written"]], [1, 7]);
    assert_eq!(sandbox.file(&report, "by-child")["bytes_written"], 1024);
    assert_eq!(report["blind_spots"], serde_json::json!([]));
}

fn only_vectors_without_an_offset_move_the_position() {
    let transfers = Case::whole("calls", "vectors").sandbox.transfers("data");
    assert!(transfers.iter().all(|seen| seen.size == 8));
    let offsets: Vec<_> = transfers.iter().map(|seen| seen.offset.unwrap()).collect();
    assert_eq!(offsets, [100, 0, 8, 50, 108, 16, 116, 124]);
}

fn a_copy_is_a_read_and_a_write() {
    let sandbox = Case::whole("calls", "copies").sandbox;
    assert_eq!(sandbox.places("source"), [(0, 1 << 20), (0, 1 << 20), (0, 1 << 20), (4096, 8192)]);
    assert_eq!([sandbox.places("sent"), sandbox.places("copied")], [[(0, 1 << 20)]; 2]);
    assert_eq!(sandbox.places("spliced"), [(77, 8192)]);
}

fn aio_is_seen_or_counted_as_lost() {
    let case = Case::run("calls", "asynchronous");
    // The requests of one list have no order.
    let mut places = case.sandbox.places("data");
    places.sort_unstable();
    assert_eq!(places, [(0, 5), (10, 65536), (65000, 546)]);
    assert_eq!(case.lost(), 1);
}

fn aio_that_ends_during_a_poll_has_its_bytes() {
    let case = Case::whole("calls", "polled");
    let pipe = list(&case.report["pipes"]).iter().find(|pipe| pipe["writes"] == 3000).unwrap();
    assert_eq!([&pipe["reads"], &pipe["bytes_read"]], [3000, 3000 * 7]);
}

fn io_uring_and_mappings_are_named_as_unseen() {
    let case = Case::whole("calls", "unseen");
    let kinds: Vec<_> = list(&case.report["blind_spots"]).iter().map(|spot| &spot["kind"]).collect();
    assert_eq!(kinds, ["mapped_file", "io_uring"]);
    assert!(case.sandbox.ckptrace(&["report", "trace"]).stdout.contains("io_uring"));
}

fn resizes_syncs_and_stats_are_counted() {
    let case = Case::whole("calls", "upkeep");
    assert_eq!(["resizes", "syncs", "stats", "writes"].map(|key| case.count("data", key)), [3, 3, 5, 0]);
}

fn a_replaced_file_has_generations_and_a_deletion() {
    let case = Case::whole("calls", "generations");
    assert_eq!(["generations", "deletions", "bytes_written"].map(|key| case.count("x", key)), [2, 1, 200]);
}

fn a_reused_descriptor_is_not_charged_to_its_old_file() {
    let case = Case::whole("calls", "closes");
    case.assert_written_as_on_disk("a");
    case.assert_written_as_on_disk("b");
    assert_eq!(case.count("a", "bytes_read"), 0);
    let pipes = list(&case.report["pipes"]).iter();
    assert_eq!(
        pipes.filter(|pipe| pipe["bytes_written"] != 1).map(|pipe| &pipe["bytes_written"]).collect::<Vec<_>>(),
        [100; 7]
    );
}

fn inherited_and_appending_descriptors_have_true_offsets() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        "{ printf 12345; ckptrace run -q -o trace -- sh -c '
             printf a; env printf bb; (printf ccc); printf dddd >>data; printf e; exec printf ff >>data'
         } >data",
    );
    assert_eq!(sandbox.places("data"), [(5, 1), (6, 2), (8, 3), (11, 4), (11, 1), (15, 2)]);
}
