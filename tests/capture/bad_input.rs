//! A job that cannot be recorded runs on, and a real trace that is spoiled gives what is readable or a clear error.

use std::fs;
use std::path::PathBuf;

use libtest_mimic::Trial;

use super::DD;
use crate::support::{Sandbox, list, needs, number, trial_if};

pub fn tests() -> Vec<Trial> {
    let mut trials = trials![
        without_a_directory_the_job_runs_untraced,
        missing_and_empty_traces_are_named,
        spoiled_traces_give_what_is_readable: ["gcc"],
        a_newer_format_is_named,
        a_damaged_ring_is_named_and_kept: ["gcc"],
    ];
    let name = "capture::bad_input::a_full_disk_or_shared_memory_harms_no_job";
    trials.push(trial_if(needs::namespaces(), name.into(), a_full_disk_or_shared_memory_harms_no_job));
    trials
}

fn without_a_directory_the_job_runs_untraced() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    let through_run = format!("ckptrace run -o file/trace -- sh -c '{DD}; {DD}'");
    let bare = format!(r#"eval "$(ckptrace env)"; CKPTRACE_DIR=$PWD/file/trace sh -c '{DD}; {DD}'"#);
    for job in [through_run, bare] {
        let outcome = sandbox.shell(&format!("rm -f copy; {job}"));
        assert_eq!(sandbox.size("copy"), 100_000);
        assert!(outcome.stderr.lines().count() == 1 && outcome.stderr.contains("file/trace"), "{outcome:?}");
    }
    sandbox.try_ckptrace(&["env", "-o", "file/trace"]).failed_with("file/trace");
    // Only the empty file by which the job knew that it had warned.
    assert!(sandbox.rings().iter().all(|file| file.metadata().unwrap().len() == 0));
}

fn a_full_disk_or_shared_memory_harms_no_job() {
    for (place, free_kibibytes) in [("trace", 0), ("trace", 64), ("/dev/shm", 0), ("/dev/shm", 16)] {
        let sandbox = Sandbox::new();
        sandbox.compile("write_then.c", &[]);
        let outcome = sandbox.job(
            &[],
            &format!(
                "mkdir trace
                mount -t tmpfs -o size={}k tmpfs {place}
                head -c 4k /dev/zero >{place}/filling
                ckptrace run -q -o trace -- ./write_then out 200000 exit
                ckptrace report trace --format json 2>/dev/null || true",
                free_kibibytes + 4
            ),
        );
        assert_eq!(sandbox.size("out"), 1_600_000);
        let report: serde_json::Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
        let is_whole = report["totals"]["writes"] == 200_000;
        let told = outcome.stderr.lines().count();
        assert!(told == 1 || (is_whole && told == 0), "{place} with {free_kibibytes} KiB free: {}", outcome.stderr);
        let admits_loss = report["lost_events"] != 0 || report["incomplete_processes"] != 0;
        assert!(is_whole || admits_loss, "{place} with {free_kibibytes} KiB free: {report:#}");
    }
}

fn missing_and_empty_traces_are_named() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("vacant")).unwrap();
    sandbox.try_ckptrace(&["report", "absent"]).failed_with("absent");
    sandbox.try_ckptrace(&["report", "vacant"]).failed_with("vacant");
    sandbox.try_ckptrace(&["collect", "absent"]).failed_with("absent");
}

fn only_trace_file(sandbox: &Sandbox) -> (PathBuf, String) {
    let files: Vec<_> = fs::read_dir(sandbox.path("trace")).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 1);
    (files[0].path(), files[0].file_name().into_string().unwrap())
}

fn spoiled_traces_give_what_is_readable() {
    const WRITES: u64 = 500_000;
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &[]);
    sandbox.trace(&["./write_then", "out", &WRITES.to_string(), "exit"]);
    let (path, name) = only_trace_file(&sandbox);
    let whole = fs::read(&path).unwrap();
    let middle = whole.len() / 2;
    let mut flipped = whole.clone();
    flipped[middle] ^= 1;

    for spoiled in [&whole[..middle], &flipped] {
        fs::write(&path, spoiled).unwrap();
        let report = sandbox.report("trace");
        assert!((WRITES / 10..WRITES).contains(&number(&sandbox.file(&report, "out")["writes"])));
        assert!(list(&report["warnings"]).iter().any(|warning| warning.as_str().unwrap().contains(&name)));
    }
    for unreadable in [&[][..], &whole[..20], b"some notes of the user's\r\n"] {
        fs::write(&path, unreadable).unwrap();
        sandbox.try_ckptrace(&["report", "trace"]).failed_with(&name);
    }
}

fn a_newer_format_is_named() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("ckptrace run -o trace {DD}"));
    let (path, name) = only_trace_file(&sandbox);
    let mut bytes = fs::read(&path).unwrap();
    bytes[b"CKPTRACE".len()] = 99;
    fs::write(path, bytes).unwrap();
    sandbox.try_ckptrace(&["report", "trace"]).failed_with(&name).failed_with("99");
}

fn a_damaged_ring_is_named_and_kept() {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &[]);
    sandbox.shell("PMI_RANK=0 ckptrace run -o trace -- ./write_then out 10 kill || true");
    let [ring] = &sandbox.rings()[..] else { panic!("{:?}", sandbox.rings()) };
    for damage in [vec![0xff; 8192], Vec::new()] {
        fs::write(ring, damage).unwrap();
        sandbox.try_ckptrace(&["collect", "trace"]).failed_with(ring.to_str().unwrap());
        assert!(ring.exists());
        assert_eq!(sandbox.report("trace")["incomplete_processes"], 1);
    }
}
