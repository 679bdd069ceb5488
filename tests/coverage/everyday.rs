//! Everyday programs do the same traced and untraced, and their bytes are those that strace counts.

use libtest_mimic::Trial;

use crate::support::Sandbox;
use crate::support::witness::{STRACE, assert_agrees};

pub fn tests() -> Vec<Trial> {
    trials![
        coreutils: ["strace"],
        tar_and_gzip: ["strace", "tar", "gzip"],
        awk_sed_and_grep: ["strace", "awk", "sed", "grep"],
        shells_with_redirection: ["strace"],
        python: ["strace", "python3"],
        cpp: ["strace", "g++"],
        fortran: ["strace", "gfortran"],
    ]
}

/// `script` must end with status 3, which shows that it ran to its end.
fn is_seen_and_unharmed(source: Option<&str>, script: &str) {
    let [(plain, _), (traced, sandbox)] = ["", &format!("{STRACE} ckptrace run -q -o trace --")].map(|prefix| {
        let sandbox = Sandbox::new();
        source.inspect(|source| sandbox.compile(source, &[]));
        sandbox.write("input", (0..30_000).map(|line| format!("{} line\n", line * 7919 % 10_007)).collect::<String>());
        sandbox.write("script", script);
        let status = sandbox.try_shell(&format!("{prefix} bash -e script <input >output 2>errors")).status;
        let files = sandbox.shell("find . -type f ! -path './trace/*' ! -name 'witness*' | sort | xargs cksum").stdout;
        ((status.code(), sandbox.read("errors"), files), sandbox)
    });
    assert_eq!(traced, plain);
    assert_eq!(plain.0, Some(3), "{}", plain.1);
    assert_agrees(&sandbox, &sandbox.report("trace"));
}

fn coreutils() {
    is_seen_and_unharmed(
        None,
        "head -c 1000; cat input input >twice; cp --reflink=never input copy; sort -n input -o sorted
         uniq -c sorted counted; tee first second <input | wc; tail -n 3 input; tac input | cut -c2- >reversed
         dd if=input of=blocks bs=777 skip=3 seek=5 status=none; split -b 100k input part; sha256sum part*
         od -c input | paste - - >dump; cat missing || exit 3",
    );
}

fn tar_and_gzip() {
    is_seen_and_unharmed(
        None,
        "mkdir folder again; cp --reflink=never input folder/file; tar --mtime=@0 -cf archive folder
         gzip -nk archive; tar -xzf archive.gz -C again; gzip -dc <archive.gz | cmp - archive; exit 3",
    );
}

fn awk_sed_and_grep() {
    is_seen_and_unharmed(
        None,
        r#"awk '{ print $1 > "part" NR % 3; sum += $1 } END { printf "%d\n", sum; print "x" | "cat >>part0" }' input
           sed -n 's/line/row/w rows' input; grep -c 77 input rows; exit 3"#,
    );
}

fn shells_with_redirection() {
    let body = r#"exec 5>five 6>>six 7<input; read -r line <&7; echo "$line" >&5; (echo sub; head -n 2 <&7) >&6
                  { echo a; echo b >&2; } 2>&5 | cat >>six; exec 5>&6; printf %s "$(wc -l <input)" >&5"#;
    is_seen_and_unharmed(None, &format!("{body}\nsh -ec '{body}'\nexit 3"));
}

fn python() {
    is_seen_and_unharmed(
        None,
        r#"python3 -B -c '
import json, multiprocessing, os, shutil, subprocess, sys
json.dump(list(sys.stdin), open("dump", "w"))
shutil.copyfile("dump", "copy")
with open("copy", "r+b", buffering=0) as file:
    os.pwrite(file.fileno(), b"patched", 99)
    subprocess.run(["wc", "-c"], stdin=file, env={}, check=True)
worker = multiprocessing.get_context("fork").Process(target=shutil.copyfile, args=("input", "forked"))
worker.start()
worker.join()
sys.exit(3)'"#,
    );
}

fn cpp() {
    is_seen_and_unharmed(Some("cpp_streams.cpp"), "./cpp_streams; exit 3");
}

fn fortran() {
    is_seen_and_unharmed(Some("units.f90"), "./units; exit 3");
}
