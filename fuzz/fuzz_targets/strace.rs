//! An strace log. What imports must also report.

#![no_main]

use std::sync::atomic::AtomicBool;

use ckptrace_analyzer::internals::{Import, Options, analyze};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (logs, output) = ([folder.path().join("log")], folder.path().join("trace"));
    std::fs::write(&logs[0], input).unwrap();
    match (Import { logs: &logs, output: &output, directory: None, stop: &AtomicBool::new(false) }).run() {
        Ok(_) => ckptrace_fuzz::check(&analyze(&[output], &Options::default()).unwrap()),
        Err(_) => assert!(!output.exists(), "a failed import left a directory"),
    }
});
