//! Every format gives the report's totals.

use ckptrace_shared::event::{Event, Op};
use libtest_mimic::Trial;
use serde_json::{Map, Value, json};

use super::{FORMATS, read_back, varied_calls, with_reader};
use crate::support::synthetic::{self, Actor, Node};
use crate::support::{Sandbox, in_repository, list, number};

type NamedTrace = (&'static str, fn() -> Sandbox);

pub fn tests() -> Vec<Trial> {
    let traces: [NamedTrace; 5] = [
        ("varied_calls", varied_calls),
        ("losses", losses),
        ("demo", demo),
        ("many_events", many_events),
        ("recorded_job", recorded_job),
    ];
    let trial = |(name, trace): NamedTrace, format: &'static str| {
        with_reader(format, &format!("totals::{name}"), move || agrees_with_the_report(&trace(), format))
    };
    traces.into_iter().flat_map(|trace| FORMATS.map(|(format, _)| trial(trace, format))).collect()
}

fn agrees_with_the_report(sandbox: &Sandbox, format: &str) {
    let report = sandbox.report("trace");
    let counts = |file: &Value| {
        let pairs = ["reads", "writes", "bytes_read", "bytes_written"].map(|key| (key.into(), file[key].clone()));
        (file["path"].as_str().unwrap().to_owned(), Value::Object(pairs.into_iter().collect()))
    };
    let used = list(&report["files"]).iter().filter(|file| number(&file["reads"]) + number(&file["writes"]) > 0);
    let files: Map<_, _> = used.map(counts).collect();
    assert!(!files.is_empty());
    let (lost, incomplete) = (&report["lost_events"], &report["incomplete_processes"]);
    let expected = json!({"files": files, "lost_events": lost, "incomplete_processes": incomplete});
    assert_eq!(read_back(sandbox, "totals", format), expected);
}

/// Two checkpoints through gzip. One rank drops events, one vanishes, and one file is no trace.
fn losses() -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    let mut ranks = [node.rank(0), node.rank(1)];
    synthetic::checkpoint(&mut ranks, 1, 10.0, true);
    synthetic::checkpoint(&mut ranks, 2, 20.0, true);
    let [mut dropping, mut vanishing] = ranks;
    dropping.writer.lose(1234);
    dropping.exit();
    vanishing.writer.flush().unwrap();
    sandbox.write("trace/x.trace", "junk");
    let said = sandbox.ckptrace(&["export", "trace"]).stderr;
    assert!(said.contains("Lost: 1,234 events") && said.contains("Incomplete: 2 processes"), "{said}");
    sandbox
}

/// More than one Parquet row group, and asynchronous calls that overlap.
fn many_events() -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "a");
    let mut ranks = [node.rank(0), node.rank(1)];
    for rank in &mut ranks {
        let file = rank.create("/job/shared");
        rank.sequence(Op::Write, file, &(0..35_000).map(|index| index % 1000).collect::<Vec<_>>());
        for step in 0..4 {
            let (start, duration) = (node.clock(40.0 + f64::from(step)), 2_500_000_000);
            let event = Event { file, offset: 0, size: 9, result: 9, start, duration, ..Event::new(Op::AioRead) };
            rank.writer.event(1, &event).unwrap();
        }
        rank.at(50.0);
    }
    ranks.into_iter().for_each(Actor::exit);
    sandbox
}

/// Traced by the real library.
fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ckptrace(&["demo", "-o", "trace"]);
    sandbox
}

fn recorded_job() -> Sandbox {
    let sandbox = Sandbox::new();
    let logs = ["checkpoint", "restart"]
        .map(|log| in_repository(&format!("tests/import/fixtures/bt-v3-plain/{log}.strace.gz")));
    sandbox.ckptrace(&["import", "strace", logs[0].to_str().unwrap(), logs[1].to_str().unwrap(), "-o", "trace"]);
    sandbox
}
