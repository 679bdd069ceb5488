//! HDF5 as a layer: each dataset's bytes are those that the program passed, and the program notices nothing.

use std::path::Path;

use libtest_mimic::Trial;
use serde_json::{Map, Value, json};

use super::{assert_all_explained, program, traced};
use crate::support::needs::{self, Needs};
use crate::support::{Sandbox, list, number, seeds, trial_if};

const MIB: u64 = 1 << 20;

pub fn tests() -> Vec<Trial> {
    let (wheels, h5py) = (needs::python("h5py").and(needs::python("netCDF4")), needs::python("h5py"));
    let parallel = needs::namespaces().and(needs::programs(&["h5pcc.openmpi", "mpiexec.openmpi"]));
    let all: [(&str, Needs, fn()); 10] = [
        ("two_copies_are_both_exact", wheels, two_copies_are_both_exact),
        ("following_the_finding_removes_the_excess", h5py.clone(), following_the_finding_removes_the_excess),
        ("compressing_is_no_rest_between_saves", h5py.clone(), compressing_is_no_rest_between_saves),
        ("an_excluded_file_leaves_nothing", h5py.clone(), an_excluded_file_leaves_nothing),
        ("a_reference_makes_no_search", h5py.clone(), a_reference_makes_no_search),
        ("every_output_has_the_datasets", h5py, every_output_has_the_datasets),
        ("results_and_errors_are_unchanged", needs::programs(&["h5cc"]), results_and_errors_are_unchanged),
        ("fortran_is_exact", needs::programs(&["h5fc"]), fortran_is_exact),
        ("four_ranks_are_exact", parallel, four_ranks_are_exact),
        ("a_job_without_hdf5_says_nothing_of_it", needs::NONE, a_job_without_hdf5_says_nothing_of_it),
    ];
    all.map(|(name, needs, test)| trial_if(needs, format!("accounts::datasets::{name}"), test)).into()
}

fn python(sandbox: &Sandbox, arguments: &str) -> (String, Value) {
    traced(sandbox, &format!("python3 -B {} {arguments}", program("hdf5/datasets.py")))
}

#[track_caller]
fn dataset<'a>(sandbox: &Sandbox, report: &'a Value, file: &str, name: &str) -> &'a Value {
    let datasets = list(&sandbox.file(report, file)["hdf5"]["datasets"]);
    datasets.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{name} is not among {datasets:?}"))
}

fn figures(dataset: &Value) -> [u64; 4] {
    ["reads", "bytes_read", "writes", "bytes_written"].map(|key| number(&dataset[key]))
}

fn two_copies_are_both_exact() {
    for seed in seeds(3) {
        let sandbox = Sandbox::new();
        let (printed, report) = python(&sandbox, &format!("both {seed}"));
        let passed: Map<_, _> = serde_json::from_str(&printed).unwrap();
        assert_eq!(passed.len(), 7);
        for (place, due) in passed {
            let (file, name) = place.split_once(':').unwrap();
            assert_eq!(json!(figures(dataset(&sandbox, &report, file, name))), due, "seed {seed}: {place}");
        }
        let layout =
            |file, name| json!(["shape", "chunks", "filters"].map(|key| &dataset(&sandbox, &report, file, name)[key]));
        assert_eq!(layout("a.h5", "/fields/u"), json!([[64, 100], [8, 50], ["shuffle", "gzip"]]));
        assert_eq!(layout("a.h5", "/log"), json!([[50], [16], []]));
        assert_eq!(layout("a.h5", "/step"), json!([[], null, []]));
        assert_eq!(layout("b.nc", "/ocean/salt"), json!([[20, 1000], [1, 1000], ["shuffle", "gzip"]]));
        assert_all_explained(&report);
        assert!(!report["findings"].to_string().contains("dataset_chunks"));
    }
}

fn following_the_finding_removes_the_excess() {
    let sandbox = Sandbox::new();
    let finding_of =
        |report: &Value| list(&report["findings"]).iter().find(|it| it["kind"] == "dataset_chunks").cloned();
    let (_, report) = python(&sandbox, "rows");
    let (file, finding) = (sandbox.file(&report, "rows.h5"), finding_of(&report).unwrap());
    assert!(
        number(&file["bytes_written"]) > 2 * sandbox.size("rows.h5")
            && finding["title"].as_str().unwrap().contains("/u ")
    );
    assert_eq!(dataset(&sandbox, &report, "rows.h5", "/u")["posix"]["bytes_read"], file["bytes_read"]);
    assert_eq!(dataset(&sandbox, &report, "rows.h5", "/healthy")["posix"]["bytes_written"], 8 * MIB);
    assert!(sandbox.shell(finding["command"].as_str().unwrap()).stdout.contains("256×256"));

    let cures = finding["advice"].as_str().unwrap().split(": ").skip(1).map(|it| it.split_once(" in h5py").unwrap().0);
    let cures: Vec<_> = cures.collect();
    assert_eq!(cures.len(), 2);
    for cure in cures {
        let (_, report) = python(&sandbox, &format!("rows '{cure}'"));
        let file = sandbox.file(&report, "rows.h5");
        assert!(
            number(&file["bytes_written"]) + number(&file["bytes_read"]) < sandbox.size("rows.h5") / 100 * 101,
            "{cure}"
        );
        assert_eq!(finding_of(&report), None);
    }
}

fn compressing_is_no_rest_between_saves() {
    let sandbox = Sandbox::new();
    let (_, report) = python(&sandbox, "slow_filter");
    assert_eq!(report["checkpoints"], json!([]));
    let named = sandbox.json(&["report", "trace", "--checkpoint-files", "slow.h5"]);
    let sizes: Vec<_> = list(&named["checkpoints"]).iter().map(|it| number(&it["stored_bytes"])).collect();
    assert_eq!(sizes, [sandbox.size("slow.h5")]);
}

fn an_excluded_file_leaves_nothing() {
    let sandbox = Sandbox::new();
    let script = program("hdf5/datasets.py");
    sandbox.shell(&format!("ckptrace run -o trace --exclude '*.h5' -- python3 -B {script} then_saves"));
    assert!(!sandbox.ckptrace(&["export", "trace"]).stdout.contains(",hdf5_"));
    assert_eq!(list(&sandbox.report("trace")["checkpoints"]).len(), 3);
}

/// HDF5 would read the whole file's index for each name.
fn a_reference_makes_no_search() {
    let sandbox = Sandbox::new();
    let (_, report) = python(&sandbox, "references");
    let layer = &sandbox.file(&report, "refs.h5")["hdf5"];
    let read: Vec<_> = list(&layer["datasets"]).iter().filter(|it| it["reads"] == 1).collect();
    assert!(read.len() == 300 && read.iter().all(|it| it["name"].as_str().unwrap().starts_with("(unnamed")));
    assert_eq!(layer["bytes_read"], 300 * 8);
}

fn every_output_has_the_datasets() {
    let sandbox = Sandbox::new();
    let (_, report) = python(&sandbox, "h5py_slices 1");
    let written = dataset(&sandbox, &report, "a.h5", "/fields/é <b>")["bytes_written"].to_string();
    for line in ["report trace", "report trace --files", "export trace"] {
        assert!(sandbox.shell(&format!("ckptrace {line}")).stdout.contains("/fields/é <b>"), "{line}");
    }
    let table = sandbox.shell("ckptrace export trace --table datasets").stdout;
    assert!(
        table.lines().any(|row| row.contains("/fields/é <b>") && row.split(',').nth(5) == Some(&written)),
        "{table}"
    );
    let page = sandbox.shell("ckptrace report trace --format html -o page.html; cat page.html").stdout;
    assert!(page.contains("id=\"datasets\"") && page.contains("/fields/é &#60;b&#62;") && !page.contains("é <b>"));
    sandbox.shell("ckptrace summarize trace -o shards");
    assert_eq!(sandbox.file(&sandbox.report("shards"), "a.h5")["hdf5"], sandbox.file(&report, "a.h5")["hdf5"]);
}

fn results_and_errors_are_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("h5cc -shlib -Wall -Wextra -Werror {} -o odd_calls", program("hdf5/odd_calls.c")));
    for seed in seeds(20) {
        let line = format!("./odd_calls {seed} 2>&1");
        let (untraced, (printed, report)) = (sandbox.shell(&line).stdout, traced(&sandbox, &line));
        let difference = printed.lines().zip(untraced.lines()).find(|(ours, theirs)| ours != theirs);
        assert!(printed == untraced, "seed {seed}: {difference:?}");
        let layer = &sandbox.file(&report, "odd.h5")["hdf5"];
        assert!(number(&layer["writes"]) > 0 && number(&layer["errors"]) > 0, "{layer}");
    }
}

fn fortran_is_exact() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("h5fc -shlib {} -o field", program("hdf5/field.f90")));
    let (_, report) = traced(&sandbox, "./field");
    assert_eq!(figures(dataset(&sandbox, &report, "field.h5", "/u")), [1, 480_000, 1, 480_000]);
}

fn four_ranks_are_exact() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("h5pcc.openmpi -shlib {} -o parallel", program("hdf5/parallel.c")));
    sandbox.job(&[Path::new("/usr/bin")], "ckptrace run -o trace -- mpiexec.openmpi -n 4 ./parallel");
    let report = sandbox.report("trace");
    for (name, collective) in [("/fields/together", 4), ("/fields/alone", 0)] {
        let dataset = dataset(&sandbox, &report, "shared.h5", name);
        assert_eq!(figures(dataset), [0, 0, 4, 1_600_000]);
        assert_eq!([&dataset["collective_writes"], &dataset["posix"]["bytes_written"]], [collective, 1_600_000]);
    }
    let file = sandbox.file(&report, "shared.h5");
    assert_eq!([&file["hdf5"]["ranks"], &file["hdf5"]["bytes_read"]], [&json!([0, 1, 2, 3]), &json!(400_000)]);
    assert!(number(&file["mpi_io"]["bytes_written"]) >= 3_200_000);
    assert_all_explained(&report);
}

fn a_job_without_hdf5_says_nothing_of_it() {
    let sandbox = Sandbox::new();
    let (_, report) = traced(&sandbox, "dd if=/dev/zero of=out count=9 status=none");
    assert!(sandbox.file(&report, "out")["hdf5"].is_null());
    assert!(!sandbox.ckptrace(&["report", "trace", "--all"]).stdout.contains("HDF5"));
}
