//! How imports add up in one directory, and how their times read.

use serde_json::Value;

use super::{SMALL_LOG, import};
use crate::support::{Sandbox, list, real};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        importing_again_counts_once: ["gzip"],
        a_log_that_has_grown_replaces_its_earlier_import,
        different_logs_add_up,
        a_log_can_come_through_a_pipe,
        midnight_is_no_step_back,
        a_directory_can_be_given_for_relative_paths,
        more_files_than_descriptors_are_imported,
    ]
}

fn written(report: &Value) -> &Value {
    &report["totals"]["bytes_written"]
}

fn importing_again_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.write("log", SMALL_LOG);
    sandbox.shell(r"sed 's/$/\r/' log | gzip >copy.gz");
    assert_eq!(written(&import(&sandbox, "log").0), 120);
    let (report, said) = import(&sandbox, "copy.gz log");
    assert_eq!(written(&report), 120);
    assert!(said.contains("counts once") && said.contains("in place of an earlier import"), "{said}");
}

fn a_log_that_has_grown_replaces_its_earlier_import() {
    let sandbox = Sandbox::new();
    for writes in [300, 500] {
        let line = |step| format!("7 1700000000.{step:06} write(1</data/out>, \"x\", 1) = 1\n");
        sandbox.write("log", (0..writes).map(line).collect::<String>());
        assert_eq!(written(&import(&sandbox, "log").0), writes);
    }
}

fn different_logs_add_up() {
    let sandbox = Sandbox::new();
    sandbox.write("first", SMALL_LOG);
    sandbox.write("second", SMALL_LOG.replace("1700000000", "1700000060"));
    import(&sandbox, "first");
    let (report, _) = import(&sandbox, "second");
    assert_eq!(written(&report), 240);
    assert!((real(&report["totals"]["write_s"]) - 0.75).abs() < 1e-6);
    assert!((real(&report["duration_s"]) - 60.6).abs() < 1e-6);
}

fn a_log_can_come_through_a_pipe() {
    for logs in ["- <log", "<(cat log)"] {
        let sandbox = Sandbox::new();
        sandbox.write("log", SMALL_LOG);
        assert_eq!(written(&import(&sandbox, logs).0), 120);
    }
}

fn midnight_is_no_step_back() {
    let sandbox = Sandbox::new();
    let write = |time| format!("{time} write(1</data/out>, \"x\", 1) = 1\n");
    sandbox
        .write("log", ["23:59:59.500000", "23:59:59.900000", "00:00:00.100000", "00:00:02.500000"].map(write).concat());
    let (report, _) = import(&sandbox, "log");
    assert!((real(&report["duration_s"]) - 3.0).abs() < 1e-6);
    assert!(list(&report["files"][0]["bursts"]).iter().map(|burst| &burst["ops"]).eq(&[3, 1]));
}

fn a_directory_can_be_given_for_relative_paths() {
    let sandbox = Sandbox::new();
    sandbox.write("log", SMALL_LOG.replace("/data/out", "../out"));
    assert!(import(&sandbox, "log").1.contains("--cwd"));
    let (report, said) = import(&sandbox, "log --cwd /data/run");
    assert!(list(&report["files"]).iter().any(|file| file["path"] == "/data/out" && file["bytes_written"] == 120));
    assert!(!said.contains("warning"), "{said}");
}

fn more_files_than_descriptors_are_imported() {
    let sandbox = Sandbox::new();
    let children = 2..402;
    let forks: String = children.clone().map(|pid| format!("1700000000.{pid:06} fork() = {pid}\n")).collect();
    sandbox.write("log.1", format!("1700000000.000000 creat(\"/data/out\", 0644) = 3\n{forks}"));
    children.for_each(|pid| sandbox.write(&format!("log.{pid}"), "1700000001.000000 write(3, \"xy\", 2) = 2\n"));
    sandbox.shell("ulimit -n 32; ckptrace import strace log.* -o trace");
    let file = &sandbox.report("trace")["files"][0];
    assert_eq!([&file["bytes_written"], &file["extent"], &file["processes"]], [800, 800, 400]);
}
