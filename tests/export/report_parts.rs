//! The report's filters, classes, checkpoints, tables and figures, as `export` gives them.

use std::collections::BTreeMap;

use ckptrace_shared::event::Op;
use ckptrace_shared::metadata::Ending;
use libtest_mimic::Trial;
use serde_json::Value;

use super::{read, with_reader};
use crate::support::synthetic::{self, HEADER_BYTES, MIB, Node};
use crate::support::{Sandbox, list};

type Row = BTreeMap<String, String>;

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        filters_keep_the_events_that_they_name,
        events_have_their_class_and_checkpoint,
        tables_hold_the_reports_figures,
        figures_are_svg_with_names_as_text: ["python3"],
    ];
    tests.push(with_reader("parquet", "report_parts::tables_match_the_csv", tables_in_parquet_match_the_csv));
    tests
}

/// Two ranks, with images of 1 and 2 MiB. Checkpoints at 10 s and 20 s, and a restart from the second at 30 s.
fn job() -> Sandbox {
    let sandbox = Sandbox::new();
    let node = Node::new(&sandbox.path("trace"), "<b>&");
    let mut ranks = [node.rank(0), node.rank(1)];
    for (rank, name) in ranks.iter_mut().zip(["/job/a,\"b\".dat", "/dev/shm/sem.a"]) {
        let file = rank.create(name);
        rank.sequence(Op::Write, file, &[700]);
    }
    synthetic::checkpoint(&mut ranks, 1, 10.0, false);
    let images = synthetic::checkpoint(&mut ranks, 2, 20.0, false);
    ranks.into_iter().for_each(|rank| rank.end(Ending::Signal(9)));
    images.iter().for_each(|image| image.restart(30.0, true).exit());
    sandbox
}

fn rows(sandbox: &Sandbox, options: &[&str]) -> Vec<Row> {
    let exported = sandbox.ckptrace(&[&["export", "trace"], options].concat()).stdout;
    csv::Reader::from_reader(exported.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn bytes(rows: &[Row], wanted: &[(&str, &str)]) -> u64 {
    let kept = rows.iter().filter(|row| wanted.iter().all(|(column, value)| row[*column] == *value));
    kept.map(|row| row["size"].parse::<u64>().unwrap()).sum()
}

fn column(rows: &[Row], name: &str) -> Vec<f64> {
    rows.iter().map(|row| row[name].parse().unwrap()).collect()
}

fn filters_keep_the_events_that_they_name() {
    let sandbox = job();
    let written = |options: &[&str]| bytes(&rows(&sandbox, options), &[("op", "write")]);
    assert_eq!(written(&["--path", "*.dat"]), 700);
    assert_eq!(written(&["--rank", "1"]), 700 + 2 * (2 * MIB + HEADER_BYTES));
    assert_eq!(written(&["--rank", "0", "--from", "5s", "--until", "15s"]), MIB + HEADER_BYTES);
    sandbox.try_ckptrace(&["export", "trace", "--from", "2s", "--until", "1s"]).failed_with("earlier");
}

fn events_have_their_class_and_checkpoint() {
    let (rows, images) = (rows(&job(), &[]), 3 * MIB + 2 * HEADER_BYTES);
    let cases = [
        ("write", "data", "", 700),
        ("write", "system", "", 700),
        ("write", "image", "1", images),
        ("write", "image", "2", images),
        ("read", "image", "2", images),
    ];
    for (op, class, checkpoint, expected) in cases {
        let wanted = [("op", op), ("class", class), ("checkpoint", checkpoint)];
        assert_eq!(bytes(&rows, &wanted), expected, "{wanted:?}");
    }
}

fn tables_hold_the_reports_figures() {
    let sandbox = job();
    let [files, checkpoints, images, restarts] =
        ["files", "Checkpoints", "images", "restarts"].map(|table| rows(&sandbox, &["--table", table]));
    let [small, large] = [1, 2].map(|mebibytes| (mebibytes * MIB + HEADER_BYTES) as f64);
    let data = files.iter().find(|file| file["class"] == "data").unwrap();
    assert_eq!([&data["path"], &data["bytes_written"]], ["/job/a,\"b\".dat", "700"]);
    assert_eq!(column(&checkpoints, "stored_bytes"), [small + large; 2]);
    assert!(column(&checkpoints, "phase_suspend_s").iter().all(|seconds| (seconds - 0.05).abs() < 1e-6));
    assert_eq!(column(&images, "generation"), [1.0, 1.0, 2.0, 2.0]);
    assert_eq!(column(&images, "stored_bytes"), [small, large, small, large]);
    assert_eq!(column(&restarts, "bytes_read"), [small + large]);
    assert_eq!(column(&rows(&sandbox, &["--table", "images", "--rank", "1"]), "stored_bytes"), [large; 2]);
    sandbox.try_ckptrace(&["export", "trace", "--table", "files", "-o", "a.pftrace"]).failed_with("only CSV and");
}

/// Every cell has the value of the CSV's and the type of the JSON report's, and a column keeps its type with no rows.
fn tables_in_parquet_match_the_csv() {
    let sandbox = job();
    for table in ["files", "checkpoints", "images", "restarts"] {
        let [all, none] = [&[][..], &["--until", "1ns", "--path", "/nothing"]].map(|filters| {
            sandbox.ckptrace(&[&["export", "trace", "--table", table, "-o", "table.parquet"], filters].concat());
            read(&sandbox, "table", "parquet", "table.parquet")
        });
        assert_eq!((&none["types"], list(&none["rows"])), (&all["types"], &[][..]), "{table}");
        let texts = rows(&sandbox, &["--table", table]);
        assert!(!texts.is_empty() && texts.len() == list(&all["rows"]).len(), "{table}");
        for (text, row) in texts.iter().zip(list(&all["rows"])) {
            assert_eq!(text.len(), row.as_object().unwrap().len());
            for (key, field) in text {
                let expected = match serde_json::from_str::<Value>(field) {
                    _ if key == "ranks" => field.as_str().into(),
                    _ if field.is_empty() => Value::Null,
                    figure => figure.unwrap_or_else(|_| field.as_str().into()),
                };
                assert_eq!(row[key], expected, "{key} of {table}");
            }
        }
    }
}

fn figures_are_svg_with_names_as_text() {
    let sandbox = job();
    let listed = sandbox.ckptrace(&["export", "trace", "--figures", "out"]).stdout;
    let names = ["timeline", "heat-map", "storage", "pause", "restart", "efficiency"];
    assert_eq!(listed.lines().collect::<Vec<_>>(), names.map(|name| format!("out/{name}.svg")));
    let script = "import sys, xml.etree.ElementTree as tree
for file in sys.argv[1:]:
    root = tree.parse(file).getroot()
    print(root.tag, len(root.findall('{*}g/{*}path')) > 0, *root.itertext())";
    sandbox.write("parse.py", script);
    let parsed = sandbox.shell("python3 parse.py out/*.svg").stdout;
    assert_eq!(parsed.matches("{http://www.w3.org/2000/svg}svg True").count(), names.len(), "{parsed}");
    assert!(parsed.contains("Storage by role") && parsed.contains("rank 1"), "{parsed}");
}
