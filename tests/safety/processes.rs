//! Processes that start others, and end in every way.

use std::os::unix::process::ExitStatusExt;

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::support::cases::Case;

pub fn tests() -> Vec<Trial> {
    trials![
        children_that_borrow_memory_leave_the_parents_files_alone: ["gcc"],
        no_ending_loses_a_write: ["gcc"],
        tracing_outlives_a_failed_exec: ["gcc"],
        a_cleared_environment_is_traced_and_stays_clear,
    ]
}

fn children_that_borrow_memory_leave_the_parents_files_alone() {
    for name in ["vforks", "spawns"] {
        let case = Case::whole("hazards", name);
        assert_eq!(case.sandbox.places("data"), [(0, 1), (1, 10)], "{name}");
        assert_eq!(case.sandbox.places("output"), [(0, 6), (6, 100)], "{name}");
        assert_eq!(case.report["blind_spots"], serde_json::json!([]), "{name}");
    }
}

fn no_ending_loses_a_write() {
    for (name, status) in [("exits_at_once", 3), ("aborts", 134), ("terminated", 143), ("killed", 137), ("execs", 7)] {
        let case = Case::try_run("hazards", name, &[]);
        let ended = case.outcome.status;
        assert_eq!(ended.code().or(ended.signal().map(|signal| 128 + signal)), Some(status), "{name}");
        assert_eq!((case.count("data", "writes"), case.lost()), (100, 0), "{name}");
        assert_eq!((&case.report["incomplete_processes"], case.sandbox.rings().len()), (&0.into(), 0), "{name}");
    }
}

fn tracing_outlives_a_failed_exec() {
    let case = Case::whole("hazards", "fails_to_exec");
    assert_eq!(case.sandbox.places("data"), [(0, 1), (1, 10)]);
    assert_eq!(case.report["blind_spots"], serde_json::json!([]));
}

fn a_cleared_environment_is_traced_and_stays_clear() {
    for variables in ["ONLY=this", "LD_PRELOAD=", "LD_PRELOAD=libm.so.6"] {
        let sandbox = Sandbox::new();
        sandbox.shell(&format!("ckptrace run -o trace -- env -i {variables} env env >seen"));
        assert_eq!(sandbox.read("seen").trim_end(), variables);
        assert_eq!(sandbox.file(&sandbox.report("trace"), "seen")["bytes_written"], sandbox.size("seen"));
    }
}
