//! An strace log. What imports must also report.

#![no_main]

use std::sync::atomic::AtomicBool;

use ckptrace::model::{self, Options};
use ckptrace::strace::Import;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (logs, output) = ([folder.path().join("log")], folder.path().join("trace"));
    std::fs::write(&logs[0], input).unwrap();
    match (Import { logs: &logs, output: &output, directory: None, stop: &AtomicBool::new(false) }).run() {
        Ok(_) => ckptrace_fuzz::check(&model::analyze(&[output], &Options::default()).unwrap()),
        Err(_) => assert!(!output.exists(), "a failed import left a directory"),
    }
});
