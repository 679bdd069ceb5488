//! Hostile names, closed pipes, and exports that cannot be made.

use ckptrace_shared::event::Op;
use libtest_mimic::Trial;

use super::{FORMATS, read_back, varied_calls, with_reader};
use crate::support::synthetic::Node;
use crate::support::{Sandbox, list};

const ODD_NAME: &str = "/job/a,\"b\"\tc\r\nd\u{1b}[2J é";
const FORMULAS: [&str; 6] = ["=1+1", "+1", "-1", "@SUM(A1)", " =1+1", "'quoted"];

pub fn tests() -> Vec<Trial> {
    let mut tests = trials![
        a_closed_pipe_ends_quietly,
        a_failed_export_leaves_the_old_file,
        names_cannot_steer_a_terminal: ["script"],
        what_cannot_be_exported_is_named,
    ];
    let names = |(format, _)| with_reader(format, "bad_input::names_stay_text", move || names_stay_text(format));
    tests.extend(FORMATS.map(names));
    tests
}

fn hostile_names() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut process = Node::new(&sandbox.path("trace"), "=host").start("@program", 0.0);
    for name in [ODD_NAME.as_bytes(), b"/job/\xff"].into_iter().chain(FORMULAS.map(str::as_bytes)) {
        process.create(name);
    }
    process.exit();
    sandbox
}

fn names_stay_text(format: &str) {
    let rows = read_back(&hostile_names(), "rows", format);
    let column = if format == "piom" { "namefile" } else { "path" };
    let odd = if format == "piom" { r#"/job/a,"b"\tc\r\nd\u{1b}[2J é"# } else { ODD_NAME };
    let guard = if matches!(format, "csv" | "piom") { "'" } else { "" };
    let formulas = FORMULAS.map(|formula| format!("{guard}{formula}"));
    let expected = [&[odd.to_owned(), r"/job/\xFF".into()], &formulas[..]].concat();
    assert_eq!(list(&rows).iter().map(|row| row[column].as_str().unwrap()).collect::<Vec<_>>(), expected);
    if format == "csv" {
        assert_eq!([&rows[0]["host"], &rows[0]["program"]], ["'=host", "'@program"]);
    }
}

fn names_cannot_steer_a_terminal() {
    let sandbox = hostile_names();
    let shown = sandbox.shell("script -qec 'ckptrace export trace' /dev/null").stdout;
    assert!(shown.contains(r"\u{1b}[2J") && !shown.contains("\u{1b}[2J"), "{shown}");
    let refused = sandbox.try_shell("script -qec 'ckptrace export trace --format parquet' /dev/null");
    assert!(!refused.status.success() && refused.stdout.contains("name a file with -o"), "{refused:?}");
}

/// Each of its exports is larger than a pipe holds.
fn long_trace() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut rank = Node::new(&sandbox.path("trace"), "a").rank(0);
    let file = rank.create("/job/out");
    rank.sequence(Op::Write, file, &(0..50_000).collect::<Vec<_>>());
    rank.exit();
    sandbox
}

fn a_closed_pipe_ends_quietly() {
    let sandbox = long_trace();
    sandbox.shell("mkfifo pipe");
    let exports = FORMATS.map(|(format, _)| format!("export trace --format {format}"));
    for command in exports.iter().map(String::as_str).chain(["report trace --format html", "man", "completions zsh"]) {
        // The reader is gone before the command starts.
        let script = format!("exec 4<>pipe 3>pipe 4<&-; ckptrace {command} >&3; ckptrace {command} | head -c 1");
        assert_eq!(sandbox.shell(&script).stderr, "", "{command}");
    }
}

fn a_failed_export_leaves_the_old_file() {
    let sandbox = long_trace();
    sandbox.write("old", "precious");
    sandbox.try_ckptrace(&["export", "missing", "-o", "old"]).failed_with("missing");
    for (format, _) in FORMATS {
        let script = format!("trap '' XFSZ; ulimit -f 8; ckptrace export trace --format {format} -o old");
        sandbox.try_shell(&script).failed_with("File too large");
    }
    assert_eq!((sandbox.read("old"), sandbox.shell("ls -A").stdout), ("precious".into(), "old\ntrace\n".into()));
}

fn what_cannot_be_exported_is_named() {
    let sandbox = varied_calls();
    sandbox.shell("ckptrace summarize trace -o shards --shard 0/1");
    sandbox.try_ckptrace(&["export", "shards"]).failed_with("give the trace directory");
    sandbox.try_ckptrace(&["export", "trace", "-o", "no/folder.csv"]).failed_with("cannot write no/folder.csv");
    sandbox.write("log", "openat(AT_FDCWD, \"/a\", O_WRONLY) = 3\nwrite(3, \"x\", 1) = 1\n+++ exited with 0 +++\n");
    sandbox.ckptrace(&["import", "strace", "log", "-o", "untimed"]);
    sandbox.try_ckptrace(&["export", "untimed", "--format", "perfetto"]).failed_with("no times");
    assert!(sandbox.ckptrace(&["export", "untimed"]).stdout.contains(",1,,,posix,write,"));
}
