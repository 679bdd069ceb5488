//! The judge's verdicts as sentences, the same in every output.

use crate::model::{Fault, OnDisk};
use crate::text;

/// What follows a checkpoint's name: its state, and its worst fault.
pub fn verdict(on_disk: OnDisk, faults: &[Fault], faulty_files: u64) -> String {
    let state = match on_disk {
        OnDisk::Whole => "is whole on disk",
        OnDisk::Unknown => "is not known to be whole",
        OnDisk::Gone => "is gone",
        OnDisk::Damaged => "is damaged",
        OnDisk::Replaced => "is replaced",
    };
    let worst = faults.first().map(|fault| format!(": {} {}", fault.path, fault.detail)).unwrap_or_default();
    let others = Some(faulty_files.saturating_sub(1)).filter(|&others| others > 0);
    let others = others.map(|others| format!(" ({} with a fault)", text::counted(others, "more file")));
    format!("{state}{worst}{}", others.unwrap_or_default())
}
