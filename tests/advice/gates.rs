//! A gate passes only on I/O that was counted.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::losses::assert_whole;
use crate::support::needs::{self, Needs};
use crate::support::synthetic::Node;
use crate::support::{Sandbox, trial_if};

const FIO: &str = "fio --name=job --filename=out --size=4m --bs=64k --output=/dev/null";

pub fn tests() -> Vec<Trial> {
    let engines = [("io_uring", "io_uring"), ("mmap", "out was mapped")];
    let engines = engines.map(|(engine, cause)| {
        let name = format!("advice::gates::unseen_writes_fail::{engine}");
        trial_if(needs_of(engine), name, move || unseen_writes_fail(engine, cause))
    });
    let others = trials![
        a_static_program_fails: ["gcc"],
        a_mapping_for_reading_fails_only_reads: ["python3"],
        a_filter_must_be_that_of_the_first_run,
        a_trace_that_stops_early_fails,
        a_running_job_fails: ["gcc"],
        death_by_sigpipe_loses_nothing: ["python3"],
    ];
    engines.into_iter().chain(others).collect()
}

fn needs_of(engine: &str) -> Needs {
    needs::programs(&["fio"]).and(if engine == "io_uring" { needs::io_uring() } else { needs::NONE })
}

/// With a run `before`, which reads and writes 400 KiB.
fn after(command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.shell("head -c 400K /dev/zero >in; ckptrace run -o before -- dd if=in of=copy bs=4K");
    sandbox.shell(command);
    sandbox
}

#[track_caller]
fn assert_passes(sandbox: &Sandbox, gate: &str) {
    sandbox.ckptrace(&["compare", "before", "after", "--fail-on", gate]);
}

/// The figure itself must be within the limit.
#[track_caller]
fn assert_fails(sandbox: &Sandbox, gate: &str, cause: &str) {
    let failed = sandbox.try_shell(&format!("ckptrace compare before after --fail-on {gate} --format json"));
    let gate_json = &serde_json::from_str::<Value>(&failed.stdout).unwrap()["gates"][0];
    assert!(gate_json["ratio"].as_f64() <= gate_json["limit"].as_f64(), "{gate_json}");
    assert!(gate_json["partial"] == true && gate_json["uncounted"].to_string().contains(cause), "{gate_json}");
    let shown = sandbox.try_shell(&format!("ckptrace compare before after --fail-on {gate}"));
    assert!(shown.stdout.contains("FAILED") && shown.stdout.contains("may be too low"), "{shown:?}");
    assert_eq!([failed.status.code(), shown.status.code()], [Some(1); 2]);
}

fn unseen_writes_fail(engine: &str, cause: &str) {
    let sandbox = after(&format!("truncate -s 4M out; ckptrace run -o after -- {FIO} --rw=write --ioengine={engine}"));
    assert!(sandbox.read("out").contains(|c| c != '\0'));
    assert_fails(&sandbox, "bytes_written=1.1", cause);
    // Only io_uring can open files unseen.
    if engine == "io_uring" { assert_fails(&sandbox, "opens=99", cause) } else { assert_passes(&sandbox, "opens=99") }
}

fn a_static_program_fails() {
    let sandbox = after("true");
    sandbox.compile("write_then.c", &["-static"]);
    for command in ["./write_then out 100000 exit", "sh -c './write_then out 100000 exit; true'"] {
        sandbox.shell(&format!("rm -rf after; ckptrace run -o after -- {command}"));
        assert_fails(&sandbox, "bytes_written=1.1", "write_then");
    }
}

fn a_mapping_for_reading_fails_only_reads() {
    let script = "import mmap; file = open('in'); mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).read()";
    let sandbox = after(&format!("ckptrace run -o after -- python3 -B -c \"{script}\""));
    assert_passes(&sandbox, "bytes_written=1");
    assert_fails(&sandbox, "bytes_read=1", "in was mapped");
}

fn a_filter_must_be_that_of_the_first_run() {
    let filtered = |run| format!("rm -rf {run}; CKPTRACE_EXCLUDE=big ckptrace run -o {run} -- dd if=in of=big bs=4K");
    let sandbox = after(&filtered("after"));
    assert_fails(&sandbox, "bytes_written=1", "filtered");
    sandbox.shell(&filtered("before"));
    assert_passes(&sandbox, "bytes_written=1");
}

fn a_trace_that_stops_early_fails() {
    let sandbox = after("true");
    Node::new(&sandbox.path("after"), "node").rank(0).vanish();
    assert_fails(&sandbox, "writes=1", "stops early");
}

fn a_running_job_fails() {
    let sandbox = after("true");
    sandbox.compile("write_then.c", &[]);
    let mut job = sandbox.command("ckptrace");
    let mut job = job.args(["run", "-q", "-o", "after", "--", "./write_then", "out", "1", "wait"]).spawn().unwrap();
    crate::support::wait_until("it has written", || sandbox.path("written").exists());
    let early = sandbox.try_shell("ckptrace compare before after --fail-on writes=1");
    sandbox.write("stop", "");
    assert!(job.wait().unwrap().success());
    assert!(early.status.code() == Some(1) && early.stdout.contains("not over"), "{early:?}");
    assert_passes(&sandbox, "writes=1");
}

fn death_by_sigpipe_loses_nothing() {
    let sandbox = Sandbox::new();
    let sends = "import os, signal; signal.signal(13, signal.SIG_DFL); file = os.open('in', 0)\n\
                 while True: os.sendfile(1, file, 0, 4096)";
    sandbox.write("sends.py", sends);
    sandbox.write("in", "line\n".repeat(1000));
    // They write through stdio, by `write`, and by `sendfile`.
    for writer in ["seq 1000000", "yes", "python3 -B sends.py"] {
        for run in ["before", "after"] {
            let pipeline = format!("{writer} | head -1 >out; echo ${{PIPESTATUS[0]}}");
            let ran = sandbox.shell(&format!("rm -rf {run}; ckptrace run -o {run} -- bash -c '{pipeline}'"));
            assert_eq!(ran.stdout, "141\n");
            assert_whole(&sandbox.report(run));
        }
        assert_passes(&sandbox, "bytes_written=1.1");
    }
}
