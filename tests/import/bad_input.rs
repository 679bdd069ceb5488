//! Logs that are damaged, too poor, or no logs at all.

use super::{SMALL_LOG, import};
use crate::support::Sandbox;

const ADVICE: &str = "strace -f -ttt -T -y";

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        what_is_no_log_gets_the_command_to_use,
        a_log_without_the_needed_calls_gets_the_command_to_use: ["strace"],
        a_log_of_opens_alone_gives_them_with_a_note: ["strace"],
        a_log_without_children_says_so: ["strace"],
        skipped_lines_are_counted_and_shown,
        a_result_that_lost_digits_is_not_believed,
        cut_gzip_data_gives_what_it_holds: ["gzip"],
        an_endless_line_is_refused_under_a_memory_cap,
        a_failed_import_leaves_the_directory_as_it_was,
        a_restart_from_a_cut_image_has_failed,
    ]
}

fn refusal(sandbox: &Sandbox, log: &str, cause: &str) -> String {
    let said = sandbox.try_ckptrace(&["import", "strace", log, "-o", "trace"]).failed_with(cause).stderr;
    assert!(said.contains(log) && !sandbox.path("trace").exists(), "{said}");
    said
}

fn what_is_no_log_gets_the_command_to_use() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    sandbox.write("output", "Iteration 1\nf(x) = 3\n");
    let mut noise = vec![0; 1 << 16];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    sandbox.write("noise", noise);
    assert!(refusal(&sandbox, "empty", ADVICE).contains("is empty"));
    for log in ["output", "noise"] {
        assert!(refusal(&sandbox, log, ADVICE).contains("not an strace log"));
    }
    refusal(&sandbox, "missing", "No such file");
    refusal(&sandbox, "..", "Is a directory");
}

fn a_log_without_the_needed_calls_gets_the_command_to_use() {
    let sandbox = Sandbox::new();
    for (options, cause) in [
        ("-c", "not an strace log of single calls"),
        ("-e trace=brk,close", "has no opens, reads or writes"),
        ("-e trace=read,write", "does not say which files"),
    ] {
        sandbox.shell(&format!("strace {options} -o log dd if=/dev/zero of=out count=1"));
        assert!(refusal(&sandbox, "log", cause).contains(ADVICE));
    }
}

fn a_log_of_opens_alone_gives_them_with_a_note() {
    let sandbox = Sandbox::new();
    sandbox.shell("strace -e trace=openat -o log sh -c 'echo a >out; echo b >>out; echo c >>out'");
    let (report, said) = import(&sandbox, "log");
    let out = sandbox.file(&report, "out");
    assert_eq!([&out["opens"], &out["writes"]], [3, 0]);
    let note = "no reads or writes are shown";
    assert!(said.contains(note) && report["warnings"].to_string().contains(note), "{said}");
}

fn a_log_without_children_says_so() {
    let sandbox = Sandbox::new();
    sandbox.shell("strace -o log sh -c 'dd if=/dev/zero of=out count=1; true'");
    let (report, said) = import(&sandbox, "log");
    assert!(said.contains("give strace -f") && report["warnings"].to_string().contains("give strace -f"), "{said}");
}

fn skipped_lines_are_counted_and_shown() {
    let sandbox = Sandbox::new();
    sandbox.write("log", format!("A title\n\n{SMALL_LOG}Job ended\n8 1700000001.000000 write(3, \"x"));
    let (report, said) = import(&sandbox, "log");
    assert_eq!(report["totals"]["bytes_written"], 120);
    assert!(said.contains("skipped 3 lines"), "{said}");
    assert!(report["warnings"].to_string().contains("3 lines"), "{}", report["warnings"]);
}

fn a_result_that_lost_digits_is_not_believed() {
    let sandbox = Sandbox::new();
    sandbox.write("log", &SMALL_LOG[..SMALL_LOG.find("0 <0.125").unwrap()]);
    let (report, said) = import(&sandbox, "log");
    assert_eq!(report["totals"]["bytes_written"], 100);
    assert!(said.contains("skipped 1 line"), "{said}");
}

fn cut_gzip_data_gives_what_it_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("log", SMALL_LOG);
    sandbox.shell("gzip log; truncate -s -10 log.gz");
    let (report, said) = import(&sandbox, "log.gz");
    assert_eq!(report["totals"]["bytes_written"], 120);
    assert!(said.contains("cut short"), "{said}");
}

fn an_endless_line_is_refused_under_a_memory_cap() {
    let sandbox = Sandbox::new();
    sandbox.shell("truncate -s 100G log");
    for log in ["log", "- </dev/zero"] {
        let script = format!("ulimit -d 131072 -f 131072; ckptrace import strace {log} -o trace");
        sandbox.try_shell(&script).failed_with("longer than 16 MiB");
    }
}

fn a_failed_import_leaves_the_directory_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.write("first", SMALL_LOG);
    sandbox.write("second", SMALL_LOG.replace("1700000000", "1700000060"));
    sandbox.write("poor", "7 close(3) = 0\n");
    sandbox.ckptrace(&["import", "strace", "first", "-o", "trace"]);
    let listing = || sandbox.shell("find . | sort; find . -type f -exec cksum {} + | sort").stdout;
    let before = listing();
    for dir in ["trace", "new/trace"] {
        sandbox.try_ckptrace(&["import", "strace", "first", "second", "poor", "-o", dir]).failed_with("poor");
    }
    sandbox.try_ckptrace(&["import", "strace", "second", "-o", "first"]).failed_with("cannot write to first");
    assert_eq!(listing(), before);
}

fn a_restart_from_a_cut_image_has_failed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log",
        r#"7 execve("/bin/dmtcp_restart", ["dmtcp_restart", "/job/ckpt_app_1-40000-2.dmtcp"], 0x1 /* 1 var */) = 0
7 openat(AT_FDCWD, "/job/ckpt_app_1-40000-2.dmtcp", O_RDONLY) = 3
7 read(3, ""..., 4096) = 4096
7 execve("/bin/mtcp_restart", ["mtcp_restart", "--fd", "3"], 0x1 /* 1 var */) = 0
7 read(3, ""..., 8192) = 100
7 read(3, "", 8092) = 0
7 +++ exited with 99 +++
"#,
    );
    let restart = &import(&sandbox, "log").0["restarts"][0];
    assert_eq!(restart["status"], "failed");
    assert_eq!([&restart["exit_status"], &restart["bytes_read"]], [99, 4196]);
}
