//! What the tests of the formats share.

use std::path::{Path, PathBuf};

use super::{Condition, inspect_bytes};

/// A file that PyTorch wrote.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/verify/torch").join(name)
}

pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}  \n");
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[track_caller]
pub fn assert_whole(name: &str, bytes: &[u8]) {
    let condition = inspect_bytes(name, bytes).condition;
    assert!(matches!(condition, Condition::Whole { .. }), "{condition:?}");
}

#[track_caller]
pub fn assert_damaged(name: &str, bytes: &[u8], part: &str) {
    let condition = inspect_bytes(name, bytes).condition;
    let is_so = matches!(&condition, Condition::Damaged(words) if words.contains(part));
    assert!(is_so, "{name} of {} bytes: {condition:?}", bytes.len());
}

#[track_caller]
pub fn assert_in_doubt(name: &str, bytes: &[u8], part: &str) {
    let condition = inspect_bytes(name, bytes).condition;
    assert!(
        matches!(&condition, Condition::InDoubt(words) | Condition::Unclosed(words) if words.contains(part)),
        "{condition:?}"
    );
}

/// `bytes` are whole, and damaged if they are cut anywhere.
#[track_caller]
pub fn assert_only_whole_in_full(name: &str, bytes: &[u8]) {
    assert_whole(name, bytes);
    (0..bytes.len()).for_each(|length| assert_damaged(name, &bytes[..length], ""));
    assert_survives_changes(name, bytes);
}

/// Seeded changes cause no panic, and each fault gets a short message.
pub fn assert_survives_changes(name: &str, bytes: &[u8]) {
    let mut random = fastrand::Rng::with_seed(bytes.len() as u64);
    for _ in 0..300 {
        let mut changed = bytes.to_vec();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..bytes.len());
            let value = [0, 0xff, random.u8(..)][random.usize(..3)];
            changed[start..bytes.len().min(start + random.usize(1..9))].fill(value);
        }
        if let Condition::Damaged(words) | Condition::InDoubt(words) = inspect_bytes(name, &changed).condition {
            assert!((1..1000).contains(&words.len()), "{words}");
        }
    }
}
