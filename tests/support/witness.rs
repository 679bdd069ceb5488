//! strace as a second witness of a traced run. Its log is read here, and not by the importer.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{Sandbox, list, number};

/// Put before `ckptrace run`. Each thread gets a log, so no call is split in two.
pub const STRACE: &str = "strace -ff -qq -y -s0 -o witness.log -e signal=none -e trace=read,write,pread64,pwrite64,\
                          readv,writev,preadv,pwritev,preadv2,pwritev2,sendfile,copy_file_range,splice,readahead";

/// Requests and bytes that were read, then those that were written.
pub type Moved = [(u64, u64); 2];

/// The log of each thread, by its id.
pub fn logs(sandbox: &Sandbox) -> BTreeMap<u32, String> {
    let names = fs::read_dir(&sandbox.dir).unwrap().map(|entry| entry.unwrap().file_name());
    let log = |name: &str| Some((name.strip_prefix("witness.log.")?.parse().ok()?, sandbox.read(name)));
    names.filter_map(|name| log(name.to_str()?)).collect()
}

/// The paths that a logged call read and wrote, and its bytes; `None` if it failed.
pub fn transfer(line: &str) -> Option<([Option<&str>; 2], u64)> {
    let ((name, arguments), (_, result)) = (line.split_once('(')?, line.rsplit_once(" = ")?);
    let mut paths = arguments.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    let (first, second) = (paths.next(), paths.next());
    let ends = match name {
        "sendfile" => [second, first],
        "copy_file_range" | "splice" => [first, second],
        _ if name.contains("write") => [None, first],
        _ => [first, None],
    };
    Some((ends, result.parse().ok()?))
}

/// The loader reads programs and libraries out of any hook's sight.
fn is_data(sandbox: &Sandbox, path: &str) -> bool {
    let is_program = || fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"\x7fELF"));
    Path::new(path).starts_with(&sandbox.dir) && !Path::new(path).starts_with(sandbox.path("trace")) && !is_program()
}

/// Checks that the report and strace agree on every file in the sandbox, and returns what they agree on.
#[track_caller]
pub fn assert_agrees(sandbox: &Sandbox, report: &Value) -> BTreeMap<String, Moved> {
    let mut witnessed = BTreeMap::<String, Moved>::new();
    for (ends, bytes) in logs(sandbox).values().flat_map(|log| log.lines().filter_map(transfer)) {
        for (direction, path) in ends.into_iter().enumerate().filter_map(|(direction, path)| Some((direction, path?))) {
            let (requests, total) = &mut witnessed.entry(path.into()).or_default()[direction];
            (*requests, *total) = (*requests + 1, *total + bytes);
        }
    }
    witnessed.retain(|path, _| is_data(sandbox, path));

    let moved = |file: &Value| {
        [("reads", "bytes_read"), ("writes", "bytes_written")]
            .map(|(ops, bytes)| (number(&file[ops]), number(&file[bytes])))
    };
    let reported = list(&report["files"]).iter().map(|file| (file["path"].as_str().unwrap().to_owned(), moved(file)));
    let reported: BTreeMap<_, _> =
        reported.filter(|(path, moved)| is_data(sandbox, path) && *moved != Moved::default()).collect();
    assert_eq!(reported, witnessed, "left: ckptrace, right: strace");
    assert!(!witnessed.is_empty());
    assert_eq!(number(&report["lost_events"]), 0);
    witnessed
}

impl Sandbox {
    /// Runs a shell `command` under both strace and the tracer, and returns the report once they agree.
    #[track_caller]
    pub fn trace_with_witness(&self, command: &str) -> Value {
        self.shell(&format!("{STRACE} ckptrace run -q -o trace -- {command}"));
        let report = self.report("trace");
        assert_agrees(self, &report);
        report
    }
}
