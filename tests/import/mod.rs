//! `ckptrace import strace`, on logs made here and on recorded ones.

mod bad_input;
mod dmtcp;
mod history;
mod recorded;
mod threads;
mod varieties;

use serde_json::Value;

use crate::support::Sandbox;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let suites =
        [varieties::tests(), threads::tests(), history::tests(), bad_input::tests(), recorded::tests(), dmtcp::tests()];
    suites.into_iter().flatten().collect()
}

/// A process that writes 100 and then 20 bytes to `/data/out`.
const SMALL_LOG: &str = r#"7 1700000000.000000 execve("/bin/app", ["app"], 0x1 /* 1 var */) = 0 <0.000100>
7 1700000000.001000 openat(AT_FDCWD, "/data/out", O_WRONLY|O_CREAT|O_APPEND, 0644) = 3 <0.000100>
7 1700000000.002000 write(3, "x"..., 100) = 100 <0.250000>
7 1700000000.300000 write(3, "x"..., 20) = 20 <0.125000>
7 1700000000.500000 close(3) = 0 <0.000100>
7 1700000000.600000 +++ exited with 0 +++
"#;

/// Imports `logs`, which may be shell patterns, into `trace`. Returns the report and what the import said.
fn import(sandbox: &Sandbox, logs: &str) -> (Value, String) {
    let said = sandbox.shell(&format!("ckptrace import strace {logs} -o trace")).stderr;
    (sandbox.report("trace"), said)
}
