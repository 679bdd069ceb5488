//! Recorded NAS runs under DMTCP, against figures that were taken without ckptrace. See `fixtures/README.md`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::needs::Group;
use crate::support::{Sandbox, in_repository, list, number, trial_if};

const RUNS: [&str; 3] = ["bt-v3-plain", "bt-v4-gzip", "sp-v4-plain-3gen"];

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let excerpts = Some(in_repository("tests/import/fixtures"));
    let whole = std::env::var_os("RECORDED_RUNS").map(PathBuf::from);
    let mut trials = Vec::new();
    for (extent, folder) in [("excerpt", excerpts), ("whole", whole)] {
        for run in RUNS {
            let (name, folder) = (format!("import::recorded::{extent}::{run}"), folder.clone());
            let logs = Group::StraceLogs.need("the whole logs in RECORDED_RUNS", folder.is_some());
            trials.push(trial_if(logs, name, move || gives_its_figures(&folder.unwrap().join(run))));
        }
    }
    trials
}

/// These columns of the rows that concern an image.
fn recorded(table: &Path, columns: std::ops::Range<usize>) -> BTreeSet<String> {
    let rows = csv::Reader::from_path(table).unwrap().into_records().map(Result::unwrap);
    let of_images = rows.filter(|row| row.as_slice().contains("ckpt_"));
    let rows: BTreeSet<_> = of_images.map(|row| row.iter().collect::<Vec<_>>()[columns.clone()].join(",")).collect();
    assert!(!rows.is_empty());
    rows
}

/// The same rows from the images of checkpoints or restarts: the generation, the name, and these keys.
fn reported(phases: &[Value], keys: &[&str]) -> BTreeSet<String> {
    let row = |phase: &Value, image: &Value| {
        let figures: Vec<_> = keys.iter().map(|key| image[key].to_string()).collect();
        format!("{},{},{}", phase["generation"], name(image), figures.join(","))
    };
    phases.iter().flat_map(|phase| list(&phase["images"]).iter().map(move |image| row(phase, image))).collect()
}

fn name(image: &Value) -> &str {
    image["path"].as_str().unwrap().strip_prefix("/scratch/job/").unwrap()
}

fn without_generation(rows: BTreeSet<String>) -> BTreeSet<String> {
    rows.iter().map(|row| row.split_once(',').unwrap().1.to_owned()).collect()
}

fn gives_its_figures(run: &Path) {
    let sandbox = Sandbox::new();
    // The restart comes first, as nothing obliges a user to keep the order.
    let logs = ["restart.strace.gz", "checkpoint.strace.gz"].map(|log| run.join(log).display().to_string());
    sandbox.ckptrace(&["import", "strace", &logs[0], &logs[1], "-o", "trace"]);
    let report = sandbox.report("trace");
    let (checkpoints, restarts) = (list(&report["checkpoints"]), list(&report["restarts"]));
    let last = &checkpoints[checkpoints.len() - 1..];

    let table = |name: &str, columns| recorded(&run.join(name), columns);
    assert_eq!(reported(checkpoints, &["stored_bytes"]), table("sizes-on-disk.csv", 0..3));
    assert_eq!(reported(checkpoints, &["stored_writes", "stored_bytes"]), table("checkpoint-calls.csv", 0..4));
    assert_eq!(without_generation(reported(last, &["logical_bytes"])), table("sizes-uncompressed.csv", 0..2));
    assert_eq!(without_generation(reported(restarts, &["reads", "bytes_read"])), table("restart-calls.csv", 1..4));

    assert!(checkpoints.iter().all(|checkpoint| checkpoint["complete"] == true && checkpoint["pause_s"].is_null()));
    let [restart] = restarts else { panic!("{} restarts", restarts.len()) };
    assert_eq!(restart["generation"], checkpoints.len());
    assert!(restart["status"] == "restored" && restart["measured"] == true, "{restart}");
    for image in list(&last[0]["images"]) {
        assert_eq!(number(&image["bursts"][0]["bytes"]), 8192);
    }
    for image in list(&last[0]["images"]).iter().chain(list(&restart["images"])) {
        let role = match name(image) {
            name if name.contains("mpiexec") => "launcher",
            name if name.contains("proxy") => "proxy",
            _ => "rank",
        };
        assert!(image["role"] == role && image["rank"].is_null() && list(&image["bursts"]).len() == 2, "{image}");
    }
}
