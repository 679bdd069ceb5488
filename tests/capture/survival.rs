//! What a ring holds reaches the report, whether its process is dead or running, and counts once.

use libtest_mimic::Trial;

use crate::support::{Sandbox, number};

pub fn tests() -> Vec<Trial> {
    trials![
        millions_of_writes_survive_sigkill: ["gcc"],
        collect_recovers_only_its_own_rings: ["gcc"],
        a_running_process_is_read_and_left_alone: ["gcc"],
    ]
}

fn with_writer() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &[]);
    sandbox
}

#[track_caller]
fn assert_all_written(sandbox: &Sandbox, trace: &str, name: &str, writes: u64) {
    let report = sandbox.report(trace);
    let file = sandbox.file(&report, name);
    assert_eq!((number(&file["writes"]), number(&file["bytes_written"])), (writes, sandbox.size(name)));
    assert_eq!((number(&report["lost_events"]), number(&report["incomplete_processes"])), (0, 0));
}

fn millions_of_writes_survive_sigkill() {
    let sandbox = with_writer();
    let outcome = sandbox.shell("ckptrace run -o trace -- ./write_then out 2000003 kill || echo $?");
    assert_eq!(outcome.stdout, "137\n");
    assert!(sandbox.rings().is_empty());
    assert_all_written(&sandbox, "trace", "out", 2_000_003);
}

fn collect_recovers_only_its_own_rings() {
    let sandbox = with_writer();
    sandbox.shell(
        r#"for job in one two; do
            env $(ckptrace env -o $job | sed 's/^export //; s/;$//') ./write_then $job.out 1000 kill || true
        done"#,
    );
    assert_all_written(&sandbox, "one", "one.out", 1000);
    assert_eq!(sandbox.rings().len(), 2);
    assert!(sandbox.try_ckptrace(&["doctor"]).stdout.contains(&format!("collect {}", sandbox.path("two").display())));

    for recovered in ["recovered 1 ring ", "recovered 0 rings "] {
        assert!(sandbox.ckptrace(&["collect", "one"]).stdout.contains(recovered));
        assert_eq!(sandbox.rings().len(), 1);
        assert_all_written(&sandbox, "one", "one.out", 1000);
    }
    std::fs::rename(sandbox.path("two"), sandbox.path("moved")).unwrap();
    sandbox.ckptrace(&["collect", "moved"]);
    assert!(sandbox.rings().is_empty());
    assert_all_written(&sandbox, "moved", "two.out", 1000);
}

fn a_running_process_is_read_and_left_alone() {
    let sandbox = with_writer();
    let outcome = sandbox.shell(
        "trap 'touch stop; wait' EXIT
        ckptrace run -o trace -- ./write_then out 1000 wait &
        until [ -e written ]; do sleep 0.01; done
        ckptrace report trace --format json >running.json
        ckptrace collect trace",
    );
    assert!(outcome.stdout.contains("copied 1 of running"), "{outcome:?}");
    let running = serde_json::from_str(&sandbox.read("running.json")).unwrap();
    assert_eq!(sandbox.file(&running, "out")["writes"], 1000);
    assert_eq!((number(&running["running_processes"]), number(&running["incomplete_processes"])), (1, 0));
    assert_all_written(&sandbox, "trace", "out", 1000);
}
