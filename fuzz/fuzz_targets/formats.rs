//! A program's own checkpoint file. The first byte picks its name.

#![no_main]

use ckptrace_analyzer::internals::{Condition, inspect_bytes};

const NAMES: [&str; 8] = ["x", "x.distcp", ".metadata", "x.pt", "x.h5", "x.nc", "x.npy", "x.safetensors"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&pick, bytes)) = input.split_first() else { return };
    let inspection = inspect_bytes(NAMES[usize::from(pick) % NAMES.len()], bytes);
    match inspection.condition {
        Condition::Whole { .. } => assert!(inspection.format.is_some() && !bytes.is_empty()),
        Condition::Damaged(words) | Condition::InDoubt(words) | Condition::Unclosed(words) => {
            assert!((1..1000).contains(&words.len()))
        }
        Condition::Unknown => {}
    }
});
