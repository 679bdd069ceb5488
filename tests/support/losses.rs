//! What a report admits to not knowing.

use serde_json::Value;

use super::{list, number};

/// Whether the report says that events are missing.
pub fn is_partial(report: &Value) -> bool {
    number(&report["incomplete_processes"]) > 0 || number(&report["lost_events"]) > 0
}

#[track_caller]
pub fn assert_undamaged(report: &Value) {
    let warnings = report["warnings"].to_string();
    assert!(!warnings.contains("damage") && !warnings.contains("cut off"), "{warnings}");
}

#[track_caller]
pub fn assert_whole(report: &Value) {
    assert_eq!([&report["incomplete_processes"], &report["lost_events"]], [0, 0]);
    assert_undamaged(report);
}

/// Whether a blind spot has `name` in the sentence that the user reads.
pub fn names_as_unseen(report: &Value, name: &str) -> bool {
    list(&report["blind_spots"]).iter().any(|spot| spot["description"].as_str().unwrap().contains(name))
}
