//! Very many files, or very many in turn under one name: exact figures, in little memory.

use ckptrace_shared::event::{Event, Op, file_key};
use ckptrace_shared::metadata::Standing;
use serde_json::{Value, json};

use super::{each, file, one_node};
use crate::support::synthetic::{Actor, Node};
use crate::support::{Sandbox, list};

/// At a kilobyte each, these would take twice the memory that they are given.
const CYCLES: u64 = 80_000;
const CYCLES_MIB: u64 = 40;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        a_file_that_is_replaced_takes_the_memory_of_one,
        so_does_one_that_is_deleted,
        processes_share_each_generation_and_one_is_taken_away,
        an_old_generation_can_still_be_written,
        a_name_that_was_given_long_ago_still_holds,
        no_temporary_folder_is_needed,
        distinct_files_take_little_memory_each,
        really_traced_cycles_add_up: ["gcc"],
    ]
}

/// What `ckptrace ARGUMENTS` prints, if it needs no more than `mebibytes`.
fn within(sandbox: &Sandbox, mebibytes: u64, arguments: &str) -> String {
    // On one core, since each thread's stack counts too.
    let core = "$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)";
    sandbox.shell(&format!("ulimit -d {}; taskset -c {core} ckptrace {arguments}", mebibytes << 10)).stdout
}

/// The report, which shards must give too. Every other command has to fit in `mebibytes` as well.
fn report_within(sandbox: &Sandbox, mebibytes: u64) -> Value {
    let report = within(sandbox, mebibytes, "report trace --format json");
    within(sandbox, mebibytes, "summarize trace -o shards");
    assert!(within(sandbox, mebibytes, "report shards --format json") == report, "shards give another report");
    within(sandbox, mebibytes, "report trace --format html -o report.html");
    within(sandbox, mebibytes, "report trace");
    serde_json::from_str(&report).unwrap()
}

/// The paths of the exported writes, each with their number.
fn exported_writes(sandbox: &Sandbox) -> Value {
    within(sandbox, CYCLES_MIB, "export trace -o events.csv");
    let mut rows = csv::Reader::from_path(sandbox.path("events.csv")).unwrap();
    let [op, path] = ["op", "path"].map(|name| rows.headers().unwrap().iter().position(|it| it == name).unwrap());
    let mut counts = std::collections::BTreeMap::<String, u64>::new();
    for row in rows.records().map(Result::unwrap).filter(|row| &row[op] == "write") {
        *counts.entry(row[path].into()).or_default() += 1;
    }
    json!(counts)
}

/// Opens the file, writes 10 bytes and closes it, in 3 ms.
fn make(process: &mut Actor, path: &str, inode: u64) {
    let file = process.open(path, inode, libc::O_WRONLY | libc::O_CREAT);
    process.request(Op::Write, file, 0, 10);
    process.call(Event { file, aux: 3, ..Event::new(Op::Close) });
}

fn replace(process: &mut Actor, inodes: impl IntoIterator<Item = u64>) {
    for inode in inodes {
        make(process, "/job/a.tmp", inode);
        process.rename("/job/a.tmp", "/job/a");
    }
}

fn figures<const N: usize>(file: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| crate::support::number(&file[key]))
}

/// Each file has its own key; or two inodes take turns, as on NFS; or keys hold only the path, as from strace.
fn a_file_that_is_replaced_takes_the_memory_of_one() {
    for inode in [|cycle| cycle + 1, |cycle| cycle % 2 + 1, |_| 0] as [fn(u64) -> u64; 3] {
        let (sandbox, node) = one_node();
        let mut rank = node.rank(0);
        replace(&mut rank, (0..CYCLES / 2).map(inode));
        replace(rank.at(1000.0), (CYCLES / 2..CYCLES).map(inode));
        rank.exit();
        let report = report_within(&sandbox, CYCLES_MIB);
        assert_eq!(each(&report["files"], "path"), json!(["/job/a"]));
        let a = &report["files"][0];
        assert_eq!(
            figures(a, ["generations", "opens", "bytes_written", "deletions"]),
            [CYCLES, CYCLES, 10 * CYCLES, 0]
        );
        assert_eq!(
            (each(&a["bursts"], "ops"), &a["renamed_from"]),
            (json!(vec![CYCLES / 2; 2]), &json!(["/job/a.tmp"]))
        );
        assert_eq!(figures(&report["processes"][0], ["files", "bytes_written"]), [1, 10 * CYCLES]);
        assert_eq!(exported_writes(&sandbox), json!({ "/job/a": CYCLES }));
    }
}

fn so_does_one_that_is_deleted() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let path = rank.name("/job/a", 0);
    for inode in 1..=CYCLES {
        make(&mut rank, "/job/a", inode);
        rank.on_file(Op::Map, file_key(b"/job/a", inode));
        rank.on_file(Op::Unlink, path);
    }
    rank.exit();
    let report = report_within(&sandbox, CYCLES_MIB);
    let a = file(&report, "/job/a");
    assert_eq!((figures(a, ["generations", "deletions", "maps"]), &a["deleted"]), ([CYCLES; 3], &json!(true)));
    assert_eq!(each(&report["blind_spots"], "processes"), json!([1]));
}

fn processes_share_each_generation_and_one_is_taken_away() {
    let (sandbox, a) = one_node();
    let b = Node::new(&sandbox.path("trace"), "b");
    let [mut first, mut second, mut reader, mut mover] = [a.rank(0), b.rank(1), b.rank(2), a.rank(3)];
    let cycles = CYCLES / 2;
    for cycle in 1..=cycles {
        let start_s = cycle as f64 / 16.0;
        make(first.at(start_s), "/job/a.tmp", cycle);
        make(second.at(start_s + 0.005), "/job/a.tmp", cycle);
        first.at(start_s + 0.01).rename("/job/a.tmp", "/job/a");
        let input = reader.at(start_s + 0.02).open("/job/a", cycle, libc::O_RDONLY);
        reader.request(Op::Read, input, 0, 7);
        if cycle == cycles / 2 {
            mover.at(start_s + 0.03).rename("/job/a", "/job/kept");
        }
    }
    [first, second, reader, mover].into_iter().for_each(Actor::exit);
    let report = report_within(&sandbox, CYCLES_MIB);
    assert_eq!(each(&report["files"], "path"), json!(["/job/a", "/job/kept"]));
    for (path, count) in [("/job/a", cycles - 1), ("/job/kept", 1)] {
        let file = file(&report, path);
        assert_eq!(figures(file, ["generations", "bytes_written", "bytes_read"]), [count, 20 * count, 7 * count]);
        assert_eq!(file["ranks"], json!([0, 1, 2]));
    }
    assert_eq!(exported_writes(&sandbox), json!({ "/job/a": 2 * (cycles - 1), "/job/kept": 2 }));
    let of_reader = sandbox.json(&["report", "trace", "--rank", "2"]);
    assert_eq!(figures(&of_reader["totals"], ["bytes_written", "bytes_read"]), [0, 7 * cycles]);
}

/// By the process that keeps it open, and by a child that inherited it.
fn an_old_generation_can_still_be_written() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    let held = rank.name("/job/a.tmp", 1);
    rank.call(Event { file: held, size: libc::O_WRONLY as u64, result: 9, aux: 9, ..Event::new(Op::Open) });
    rank.rename("/job/a.tmp", "/job/held");
    make(&mut rank, "/job/a.tmp", 2);
    let mut heir = rank.child("/bin/heir", Standing::Helper);
    rank.rename("/job/a.tmp", "/job/inherited");
    make(&mut rank, "/job/a.tmp", 3);
    rank.rename("/job/a.tmp", "/job/inherited");
    replace(&mut rank, 4..1004);
    rank.request(Op::Write, held, 0, 5);
    let inherited = heir.at(100.0).name("/job/a.tmp", 2);
    heir.request(Op::Write, inherited, 10, 3);
    [rank, heir].into_iter().for_each(Actor::exit);
    let files = &sandbox.report("trace")["files"];
    assert_eq!(each(files, "path"), json!(["/job/a", "/job/inherited", "/job/held"]));
    assert_eq!(
        (each(files, "bytes_written"), each(files, "generations")),
        (json!([10_000, 23, 5]), json!([1000, 2, 1]))
    );
}

fn a_name_that_was_given_long_ago_still_holds() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    replace(&mut rank, 1..=CYCLES / 2);
    let file = file_key(b"/job/a.tmp", 5);
    for _ in 0..200 {
        rank.call(Event { file, size: libc::O_WRONLY as u64, result: 3, aux: 3, ..Event::new(Op::Open) });
        rank.request(Op::Write, file, 0, 10);
        rank.rename("/job/a.tmp", "/job/a");
    }
    rank.exit();
    let report = sandbox.report("trace");
    assert_eq!((each(&report["files"], "path"), &report["processes"][0]["files"]), (json!(["/job/a"]), &json!(1)));
    assert_eq!(figures(&report["files"][0], ["generations", "writes"]), [CYCLES / 2 + 200; 2]);
    assert_eq!(exported_writes(&sandbox), json!({ "/job/a": CYCLES / 2 + 200 }));
}

fn no_temporary_folder_is_needed() {
    let (sandbox, node) = one_node();
    let mut rank = node.rank(0);
    replace(&mut rank, 1..=CYCLES);
    rank.exit();
    for hindrance in ["export TMPDIR=/missing", "ulimit -f 100"] {
        let report = sandbox.shell(&format!("{hindrance}; ckptrace report trace --format json")).stdout;
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["files"][0]["generations"], CYCLES);
    }
}

/// A sixteenth of a million files, in a sixteenth of 500 MB and what the program needs for one.
fn distinct_files_take_little_memory_each() {
    const FILES: u64 = 62_500;
    for exists in [true, false] {
        let (sandbox, node) = one_node();
        let mut rank = node.rank(0);
        for number in 1..=FILES {
            let path = format!("/job/output/file{number}");
            if exists {
                make(&mut rank, &path, number);
            } else {
                let file = rank.name(path, 0);
                rank.call(Event { file, result: -i64::from(libc::ENOENT), ..Event::new(Op::Stat) });
            }
        }
        rank.exit();
        let report = report_within(&sandbox, 30 + 20);
        let (files, expected) = (list(&report["files"]), if exists { [10, 0] } else { [0, 1] });
        assert_eq!(files.len() as u64, FILES);
        assert!(files.iter().all(|file| figures(file, ["bytes_written", "errors"]) == expected));
        let summed = if exists { "(62,500 files of 10 B)" } else { "62,500 of the system's or with no I/O" };
        assert!(sandbox.ckptrace(&["report", "trace"]).stdout.contains(summed));
    }
}

fn really_traced_cycles_add_up() {
    for (load, deletions) in [("replace", 0), ("unlink", 3000)] {
        let sandbox = Sandbox::new();
        sandbox.compile("churn.c", &[]);
        let report = sandbox.trace(&["./churn", load, "3000"]);
        let a = sandbox.file(&report, "a");
        assert_eq!(figures(a, ["generations", "bytes_written", "deletions"]), [3000, 30_000, deletions]);
    }
}
