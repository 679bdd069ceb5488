//! `ckptrace demo` shows real figures of the workload that it describes.

use libtest_mimic::Trial;

use crate::support::{Sandbox, list, number};

pub fn tests() -> Vec<Trial> {
    trials![reports_what_it_describes, leaves_nothing_behind]
}

fn reports_what_it_describes() {
    let sandbox = Sandbox::new();
    let shown = sandbox.ckptrace(&["demo", "-o", "trace"]).stdout;
    assert!(shown.contains("No MPI or DMTCP") && shown.contains("grid.dat"), "{shown}");

    let report = sandbox.report("trace");
    assert_eq!(list(&report["checkpoints"]).len(), 2);
    for checkpoint in list(&report["checkpoints"]) {
        let images = list(&checkpoint["images"]).iter();
        let images: Vec<_> = images.map(|image| (number(&image["rank"]), number(&image["stored_bytes"]))).collect();
        assert_eq!(images, [(0, 8), (1, 8), (2, 24), (3, 8)].map(|(rank, mebibytes)| (rank, 8192 + (mebibytes << 20))));
        assert_eq!(checkpoint["complete"], true);
    }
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
