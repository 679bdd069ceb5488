//! A folder with a checkpoint. `FILE!` divides the restart script from the images.

#![no_main]

use bstr::ByteSlice;
use ckptrace_analyzer::internals::{CheckStatus, CheckpointFiles, Traces, render_verdict, verify};

const NAMES: [&str; 4] = ["dmtcp_restart_script.sh", "ckpt_a_0-1-0.dmtcp", "monday.dmtcp", "ckpt_a_0-1-0.dmtcp.temp"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    for (name, contents) in NAMES.iter().zip(input.split_str("FILE!")) {
        std::fs::write(folder.path().join(name), ckptrace_fuzz::padded(contents)).unwrap();
    }
    for path in [folder.path().into(), folder.path().join(NAMES[0])] {
        let Ok(verdict) = verify(&[path], &CheckpointFiles::default(), Traces::None) else { continue };
        assert_eq!(verdict.ok, verdict.checks.iter().all(|check| check.status != CheckStatus::Fail));
        assert!(render_verdict(&verdict, true).chars().all(|c| c == '\n' || !c.is_control()));
        serde_json::to_writer(std::io::sink(), &verdict).unwrap();
    }
});
