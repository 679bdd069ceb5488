//! `ckptrace demo` shows real figures of the workload that it describes, and lines that run as they stand.

use libtest_mimic::Trial;

use crate::support::{Sandbox, list, number};

pub fn tests() -> Vec<Trial> {
    trials![reports_what_it_describes, leaves_nothing_behind, every_line_that_it_prints_runs]
}

fn reports_what_it_describes() {
    let sandbox = Sandbox::new();
    let shown = sandbox.ckptrace(&["demo", "-o", "trace"]).stdout;
    assert!(shown.contains("No MPI or DMTCP") && shown.contains("grid.dat"), "{shown}");

    let report = sandbox.report("trace");
    assert_eq!(report["command"], serde_json::json!(["ckptrace", "demo"]));
    assert_eq!(list(&report["checkpoints"]).len(), 2);
    for checkpoint in list(&report["checkpoints"]) {
        let images = list(&checkpoint["images"]).iter();
        let images: Vec<_> = images.map(|image| (number(&image["rank"]), number(&image["stored_bytes"]))).collect();
        assert_eq!(images, [(0, 8), (1, 8), (2, 24), (3, 8)].map(|(rank, mebibytes)| (rank, 8192 + (mebibytes << 20))));
        assert_eq!(checkpoint["complete"], true);
    }
    assert_eq!(report["checkpoints"][1]["on_disk"], "whole");
    for (name, pattern) in [("/grid.dat", "strided"), ("/solver.log", "sequential"), ("/index.db", "random")] {
        let file = list(&report["files"]).iter().find(|file| file["path"].as_str().unwrap().ends_with(name)).unwrap();
        assert_eq!(file["pattern"], pattern);
    }
}

fn leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.shell("TMPDIR=$PWD ckptrace demo >/dev/null; ls -A").stdout, "");
    assert!(sandbox.rings().is_empty());
}

fn offered(shown: &str) -> Vec<&str> {
    shown.lines().filter_map(|line| line.trim_start().strip_prefix("$ ")).collect()
}

fn every_line_that_it_prints_runs() {
    let sandbox = Sandbox::new();
    let first = sandbox.ckptrace(&["demo"]).stdout;
    assert!(first.contains("\nckptrace demo\n") && first.contains("Findings") && !first.contains("More:"), "{first}");
    let [keeping] = offered(&first)[..] else { panic!("{first}") };
    // The second time, it adds to the trace of the first.
    for demo in [keeping, keeping, "ckptrace demo --output='-my $trace'"] {
        let shown = sandbox.shell(demo).stdout;
        assert!(offered(&shown).len() > 4, "a finding's line, and those to try:\n{shown}");
        for line in offered(&shown) {
            let outcome = sandbox.shell(line);
            assert!(outcome.stderr.is_empty() && !outcome.stdout.contains("is gone"), "{line}: {}", outcome.stderr);
        }
    }
}
