//! `export`, read back by stock parsers; and the completions and the manual page.

mod bad_input;
mod columns;
mod manual;
mod report_parts;
mod totals;

use std::sync::LazyLock;

use ckptrace_shared::event::{Event, MpiContext, NO_OFFSET, Op};
use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::needs::{self, Needs};
use crate::support::synthetic::Node;
use crate::support::{Outcome, Sandbox, in_repository, trial_if};

/// Each with the Python package that reads it.
const FORMATS: [(&str, &str); 4] = [("csv", "csv"), ("piom", "csv"), ("parquet", "pyarrow"), ("perfetto", "perfetto")];

pub fn tests() -> Vec<Trial> {
    let suites = [totals::tests, columns::tests, report_parts::tests, bad_input::tests, manual::tests];
    suites.into_iter().flat_map(|suite| suite()).collect()
}

/// A trial that is ignored where `format` has no reader.
fn with_reader(format: &str, name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    static READERS: LazyLock<[(&str, Needs); 4]> =
        LazyLock::new(|| FORMATS.map(|(name, package)| (name, needs::python(package))));
    let (_, reader) = READERS.iter().find(|(name, _)| *name == format).unwrap();
    trial_if(reader, format!("export::{name}::{format}"), test)
}

/// Exports `trace`, and returns the `rows` or the `totals` that Python finds in it.
fn read_back(sandbox: &Sandbox, wanted: &str, format: &str) -> Value {
    sandbox.ckptrace(&["export", "trace", "--format", format, "-o", "export"]);
    read(sandbox, wanted, format, "export")
}

fn read(sandbox: &Sandbox, wanted: &str, format: &str, file: &str) -> Value {
    let mut python = sandbox.command("python3");
    python.arg(in_repository("tests/export/read.py")).args([wanted, format, file]);
    serde_json::from_str(&Outcome::of(&mut python).succeeded().stdout).unwrap()
}

/// Rank 3 makes a call each millisecond from 2 s on: one of each sort that the formats treat differently.
fn varied_calls() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "a").rank(3);
    let file = rank.at(2.0).create("/job/draft");
    let call = |op, offset, size, result| Event { file, offset, size, result, aux: 3, ..Event::new(op) };
    rank.call(call(Op::Write, 0, 100, 60));
    rank.writer.context(MpiContext { tick: 7, within_io: false });
    rank.call(call(Op::Write, 60, 40, -i64::from(libc::ENOSPC)));
    rank.call(call(Op::Pread, 10, u64::MAX, 50));
    rank.call(Event { aux: 25, ..call(Op::StdioWrite, NO_OFFSET, 25, 25) });
    rank.rename("/job/draft", "/job/final");
    rank.exit();
    sandbox
}
