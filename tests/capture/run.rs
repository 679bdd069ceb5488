//! `ckptrace run` stands in for its command, and changes nothing else about it.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use libtest_mimic::Trial;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{DD, assert_dd_traced};
use crate::support::{CKPTRACE, Outcome, Sandbox, list, number, wait_until};

pub fn tests() -> Vec<Trial> {
    trials![
        traces_dd_to_the_byte_and_leaves_no_ring,
        a_second_run_adds_to_the_default_directory,
        exits_as_its_command_did,
        a_command_that_cannot_run_gets_the_status_of_a_shell,
        forwards_signals,
        hands_on_descriptors_signals_and_preloads_as_they_were,
        hands_on_the_environment_in_its_order: ["gcc"],
        a_rank_is_replaced_by_its_command,
        awkward_names_for_the_directory_and_the_home_work,
        a_damaged_library_is_replaced,
        path_filters_apply_at_capture,
        a_static_program_runs_and_is_named: ["gcc"],
        bad_options_are_refused_before_the_command_starts,
    ]
}

fn traces_dd_to_the_byte_and_leaves_no_ring() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.shell(&format!("ckptrace run -o trace -- {DD}"));
    assert_eq!(outcome.stdout, "");
    assert_eq!(outcome.stderr, "ckptrace: traced 1 process; next: ckptrace report trace\n");
    assert_dd_traced(&sandbox, &sandbox.report("trace"));
    assert!(sandbox.rings().is_empty());
}

fn a_second_run_adds_to_the_default_directory() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.shell(&format!("ckptrace run -q {DD}; ckptrace run -q sh -c 'mkdir in; cd in; {DD}'"));
    assert_eq!(outcome.stderr, "");
    let report = sandbox.report("ckptrace-out");
    assert_dd_traced(&sandbox, &report);
    assert_eq!(sandbox.file(&report, "in/copy")["bytes_written"], sandbox.size("in/copy"));
}

fn exits_as_its_command_did() {
    let sandbox = Sandbox::new();
    let status = |script| Outcome::of(sandbox.command(CKPTRACE).args(["run", "--", "sh", "-c", script])).status;
    assert_eq!(status("exit 0").code(), Some(0));
    assert_eq!(status("exit 37").code(), Some(37));
    assert_eq!(status("kill -TERM $$").signal(), Some(libc::SIGTERM));
    assert_eq!(status("kill -KILL $$").signal(), Some(libc::SIGKILL));
    assert!(sandbox.rings().is_empty());
}

fn a_command_that_cannot_run_gets_the_status_of_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "not a program");
    for (command, status) in [("./absent", 127), ("./notes.txt", 126)] {
        let outcome = sandbox.try_ckptrace(&["run", "--", command]);
        assert_eq!(outcome.status.code(), Some(status));
        assert!(outcome.stderr.contains(&format!("cannot run {command}")), "{outcome:?}");
    }
}

/// Batch systems warn of the time limit with SIGUSR1 or SIGTERM.
fn forwards_signals() {
    let sandbox = Sandbox::new();
    let script =
        "trap 'touch warned' USR1; trap 'exit 42' TERM; touch ready; for i in $(seq 2000); do sleep 0.05; done";
    let mut run = sandbox.command(CKPTRACE).args(["run", "-q", "--", "sh", "-c", script]).spawn().unwrap();
    for (awaited, signal) in [("ready", Signal::SIGUSR1), ("warned", Signal::SIGTERM)] {
        wait_until(awaited, || sandbox.path(awaited).exists());
        kill(Pid::from_raw(run.id() as i32), signal).unwrap();
    }
    assert_eq!(run.wait().unwrap().code(), Some(42));
}

fn hands_on_descriptors_signals_and_preloads_as_they_were() {
    let sandbox = Sandbox::new();
    for preparation in ["", "trap '' PIPE HUP; exec 7</dev/null <&-;"] {
        let state = |run: &str| {
            let script = format!("{preparation} {run} grep '^Sig[BIC]' /proc/self/status; {run} ls /proc/self/fd");
            sandbox.shell(&script).stdout
        };
        assert_eq!(state("ckptrace run --"), state(""), "{preparation}");
    }
    let preload = sandbox.shell("LD_PRELOAD=libm.so.6 ckptrace run ckptrace run printenv LD_PRELOAD").stdout;
    let names: Vec<_> = preload.trim().split(':').map(|path| path.rsplit('/').next().unwrap()).collect();
    assert_eq!(names, ["libm.so.6", "libckptrace.so"]);
}

fn hands_on_the_environment_in_its_order() {
    let sandbox = Sandbox::new();
    sandbox.compile("with_environment.c", &[]);
    sandbox.write("file", "");
    let own = [("HOME", sandbox.dir.clone()), ("CKPTRACE_SHM_DIR", sandbox.ring_directory())];
    let own = own.map(|(name, path)| format!("{name}={}", path.display()));
    let odd = ["Z=1", "LD_PRELOAD=libm.so.6", "A=2", "no value", "", "=3", "Z=4", "LD_PRELOAD=libdl.so.2", "B=5"];
    // As a supervisor, as a rank, and with no place for a trace.
    for (rank, dir) in [("X=0", "trace"), ("PMI_RANK=0", "trace"), ("X=0", "file/trace")] {
        let given = [&odd[..], &[rank, &own[0], &own[1]]].concat();
        let run = ["--", CKPTRACE, "run", "-o", dir, "--", "/usr/bin/env"];
        let outcome = Outcome::of(sandbox.command("./with_environment").args(&given).args(run)).succeeded();
        let mut entries: Vec<_> = outcome.stdout.lines().collect();
        let is_ours = |added: &&str| added.starts_with("CKPTRACE_") || added.starts_with("DMTCP_PLUGIN=");
        assert!(entries.split_off(given.len()).iter().all(is_ours), "{outcome:?}");
        for entry in entries.iter_mut().filter(|entry| entry.starts_with("LD_PRELOAD=") && dir == "trace") {
            *entry = entry.strip_suffix("/libckptrace.so").unwrap().split_once(':').unwrap().0;
        }
        assert_eq!(entries, given);
    }
}

fn a_rank_is_replaced_by_its_command() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.shell("echo $$; PMI_RANK=3 exec ckptrace run -o trace -- sh -c 'echo $$ | tee pid'");
    assert_eq!((outcome.stdout, outcome.stderr.as_str()), (sandbox.read("pid").repeat(2), ""));
    assert_eq!(sandbox.report("trace")["ranks"], serde_json::json!([3]));
}

fn awkward_names_for_the_directory_and_the_home_work() {
    let sandbox = Sandbox::new();
    for (home, dir) in [("home", "my trace: 1"), ("my home", "trace"), ("my home", "my trace: 2")] {
        let run = format!("HOME=$PWD/'{home}' TMPDIR=$PWD ckptrace run -o '{dir}' --");
        let outcome = sandbox.shell(&format!("{run} {DD}; {run} printenv LD_PRELOAD"));
        assert_dd_traced(&sandbox, &sandbox.report(dir));
        let folder = std::path::Path::new(outcome.stdout.trim()).parent().unwrap();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        assert_eq!(outcome.stderr.contains("other nodes will not see"), dir == "my trace: 2", "{outcome:?}");
    }
}

fn a_damaged_library_is_replaced() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!(r#"truncate -s 100 "$(ckptrace run printenv LD_PRELOAD)"; ckptrace run -o trace {DD}"#));
    assert_dd_traced(&sandbox, &sandbox.report("trace"));
}

fn path_filters_apply_at_capture() {
    let sandbox = Sandbox::new();
    sandbox.shell(
        "mkdir data; ln -s data link; job='for name in data/a.h5 data/b.log c.h5 d.txt; do echo text >$name; done'
        ckptrace run -o by-flag --include ./link --include '*.h5' --exclude '*.log' -- sh -c \"$job\"
        CKPTRACE_INCLUDE=$PWD/data:*.h5 CKPTRACE_EXCLUDE=*.log ckptrace run -o by-variable -- sh -c \"$job\"",
    );
    for trace in ["by-flag", "by-variable"] {
        let report = sandbox.report(trace);
        let written = list(&report["files"]).iter().filter(|file| number(&file["writes"]) > 0);
        let mut paths: Vec<_> = written.map(|file| file["path"].as_str().unwrap()).collect();
        paths.sort_unstable();
        assert_eq!(paths, ["c.h5", "data/a.h5"].map(|name| sandbox.path(name).display().to_string()));
        assert_eq!(report["blind_spots"][0]["kind"], "filtered");
    }
}

fn a_static_program_runs_and_is_named() {
    let sandbox = Sandbox::new();
    sandbox.compile("write_then.c", &["-static"]);
    let outcome = sandbox.ckptrace(&["run", "-o", "trace", "--", "./write_then", "out", "5", "exit"]);
    assert_eq!(sandbox.size("out"), 40);
    assert!(outcome.stderr.contains("write_then is statically linked"), "{outcome:?}");
    let spot = &sandbox.report("trace")["blind_spots"][0];
    assert_eq!(spot["kind"], "untraced_program");
    assert!(spot["subject"].as_str().unwrap().ends_with("/write_then"));
}

fn bad_options_are_refused_before_the_command_starts() {
    let sandbox = Sandbox::new();
    for (option, value, cause) in [
        ("--max-size", "lots", "a size such as"),
        ("--rank-var", "A=B", "the name of a variable"),
        ("--include", "a:b", "colon"),
    ] {
        sandbox.try_ckptrace(&["run", option, value, "--", "touch", "started"]).failed_with(cause);
    }
    assert!(!sandbox.path("started").exists());
}
