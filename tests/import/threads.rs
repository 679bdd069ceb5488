//! `strace -ff` logs of threads. A line has the time at which its call began, and not that at which it took effect.

use std::collections::BTreeMap;

use serde_json::json;

use super::import;
use crate::support::{Sandbox, list};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        a_slow_call_takes_no_descriptor_that_is_in_use,
        opens_may_end_in_another_order,
        a_new_descriptor_serves_other_threads_and_children,
    ]
}

/// Process 7 makes the threads 8 and 9. Each of `calls` has its thread first, and begins a second after the last.
#[track_caller]
fn assert_written(calls: &[&str], expected: &[(&str, u64)]) {
    let start = [
        r#"7 execve("/bin/app", ["app"], 0x1 /* 1 var */) = 0"#,
        "7 clone(child_stack=0x1, flags=CLONE_VM|CLONE_FILES|CLONE_THREAD) = 8",
        "7 clone(child_stack=0x1, flags=CLONE_VM|CLONE_FILES|CLONE_THREAD) = 9",
    ];
    let mut logs = BTreeMap::<&str, String>::new();
    for (line, second) in start.iter().chain(calls).zip(1_700_000_000..) {
        let (thread, call) = line.split_once(' ').unwrap();
        *logs.entry(thread).or_default() += &format!("{second}.000000 {call}\n");
    }
    let sandbox = Sandbox::new();
    logs.iter().for_each(|(thread, log)| sandbox.write(&format!("log.{thread}"), log));
    let (report, _) = import(&sandbox, "log.*");
    let files = list(&report["files"]).iter();
    assert_eq!(
        files.map(|file| json!([file["path"], file["bytes_written"]])).collect::<Vec<_>>(),
        expected.iter().map(|file| json!(file)).collect::<Vec<_>>()
    );
}

fn a_slow_call_takes_no_descriptor_that_is_in_use() {
    let opened = [("/a", 30), ("/b", 5)];
    for (slow, expected) in [
        (r#"9 open("/b", O_WRONLY) = 3"#, &opened[..]),
        ("9 accept(4, NULL, NULL) = 3", &opened[..1]),
        ("9 pipe([3, 5]) = 0", &opened[..1]),
        ("9 dup(1) = 3", &opened[..1]),
        ("9 fcntl(1, F_DUPFD, 0) = 3", &opened[..1]),
    ] {
        let calls = [
            r#"8 open("/a", O_WRONLY) = 3"#,
            r#"8 write(3, "x"..., 10) = 10"#,
            slow,
            r#"8 write(3, "x"..., 20) = 20"#,
            "8 close(3) = 0",
            r#"9 write(3, "x"..., 5) = 5"#,
        ];
        assert_written(&calls, expected);
    }
}

fn opens_may_end_in_another_order() {
    let calls = [
        r#"9 open("/b", O_WRONLY) = 3"#,
        r#"8 open("/a", O_WRONLY) = 3"#,
        r#"8 write(3, "x"..., 20) = 20"#,
        "8 close(3) = 0",
        r#"9 write(3, "x"..., 5) = 5"#,
    ];
    assert_written(&calls, &[("/a", 20), ("/b", 5)]);
}

fn a_new_descriptor_serves_other_threads_and_children() {
    let calls = [
        r#"8 open("/a", O_WRONLY) = 3"#,
        "7 fork() = 10",
        r#"10 write(3, "x"..., 100) = 100"#,
        r#"9 write(3, "x"..., 20) = 20"#,
        "9 close(3) = 0",
        r#"9 open("/b", O_WRONLY) = 3"#,
        r#"9 write(3, "x"..., 4) = 4"#,
        r#"8 write(3, "x"..., 1) = 1"#,
        "9 dup2(3, 1) = 1",
        r#"7 write(1, "x"..., 2) = 2"#,
    ];
    assert_written(&calls, &[("/a", 120), ("/b", 7)]);
}
