//! Findings on ordinary files, and `compare` as a gate.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::tools::Mpi;
use crate::support::{Sandbox, list, needs, trial_if};

const HABITS: [(&str, Option<&str>); 8] = [
    ("healthy", None),
    ("collective", None),
    ("small", Some("small_requests")),
    ("misaligned", Some("misaligned_requests")),
    ("redundant", Some("redundant_requests")),
    ("metadata", Some("metadata_time")),
    ("imbalanced", Some("rank_imbalance")),
    ("independent", Some("no_collective_io")),
];

pub fn tests() -> Vec<Trial> {
    let can_run = &needs::mpich();
    let habits = HABITS.map(|(habit, kind)| {
        trial_if(can_run, format!("advice::habits::{habit}"), move || is_found_alone(habit, kind))
    });
    habits.into_iter().chain(trials![a_gate_holds_up_to_its_ratio, bad_gates_are_named]).collect()
}

fn is_found_alone(habit: &str, kind: Option<&str>) {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich().unwrap());
    mpi.compile(&sandbox, "habits.c", &[]);
    sandbox.job(&[&mpi.bin], &format!("ckptrace run -o trace -- mpiexec -n 4 ./habits {habit}"));
    let report = sandbox.report("trace");
    let findings = list(&report["findings"]);
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| it["kind"].as_str().unwrap())),
        Vec::from_iter(kind),
        "{findings:#?}"
    );
    findings.iter().for_each(|finding| _ = sandbox.shell(finding["command"].as_str().unwrap()));
}

/// The runs write the same bytes in folders of their own. `after` takes four times the writes for its parts.
fn two_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (run, size) in [("before", 4096), ("after", 1024)] {
        let parts = format!("for n in 1 2; do dd if=/dev/zero of=part-$n.dat bs={size} count={}; done", 40960 / size);
        sandbox.shell(&format!("mkdir in-{run}; cd in-{run}; ckptrace run -o ../{run} -- sh -c '{parts}; dd if=/dev/zero of=same bs=9 count=20' 2>/dev/null"));
    }
    sandbox
}

fn a_gate_holds_up_to_its_ratio() {
    let sandbox = two_runs();
    let compared = sandbox.json(&["compare", "before", "after"]);
    assert_eq!([0, 1].map(|run| &compared["io"][run]["writes"]), [40.0, 100.0]);
    let [group] = list(&compared["groups"]) else { panic!("{compared}") };
    assert!(
        group["name"] == "part-*.dat" && group["metric"] == "writes" && group["runs"][1]["writes"] == 80.0,
        "{group}"
    );
    assert!(sandbox.ckptrace(&["compare", "before", "after"]).stdout.contains("4.00x"));

    sandbox.ckptrace(&[
        "compare",
        "before",
        "after",
        "--fail-on",
        "writes=2.5",
        "--fail-on",
        "bytes_written=1",
        "--fail-on",
        "reads=1",
    ]);
    sandbox.ckptrace(&["compare", "after", "before", "--fail-on", "writes=0.4"]);
    let failed = sandbox.try_shell("ckptrace compare before before after --fail-on writes=2.49 --format json");
    let result: Value = serde_json::from_str(&failed.stdout).unwrap();
    assert_eq!((failed.status.code(), [0, 1].map(|run| result["gates"][run]["ok"] == true)), (Some(1), [true, false]));
    assert!(
        sandbox
            .try_shell("ckptrace compare before after --fail-on writes=2")
            .stdout
            .contains("FAILED: writes of after is 100")
    );
}

fn bad_gates_are_named() {
    let sandbox = two_runs();
    for (gate, words) in [
        ("wirtes=2", "nearest is writes"),
        ("writes=20%", "writes=1.2 allows"),
        ("pause=2", "nearest metric is io_time"),
    ] {
        sandbox.try_ckptrace(&["compare", "before", "after", "--fail-on", gate]).failed_with(words);
    }
    sandbox.try_ckptrace(&["compare", "before", "after", "--ranks", "8"]).failed_with("it holds no checkpoint");
}
