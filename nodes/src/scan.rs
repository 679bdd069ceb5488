//! Shortens DMTCP 4's search for untouched pages.
//!
//! For each run of pages it asks the kernel about the next 1,024, and its own allocator leaves thousands of short runs.

use crate::{dmtcp, is_fast};

const GLANCE_BYTES: usize = 64 << 10;

/// Whether the run of pages at `start` is untouched. Its length, up to `end`, is left in `length`.
#[unsafe(export_name = "_ZN5dmtcp4Util22scanOccupiedRangeBatchEmmPm")]
pub extern "C" fn scan(start: usize, end: usize, length: &mut usize) -> bool {
    if is_fast() && end.saturating_sub(start) > GLANCE_BYTES {
        let is_untouched = dmtcp::SCAN.get()(start, start + GLANCE_BYTES, length);
        // A run that ends within the glance is the very one that the whole search would find.
        if (1..GLANCE_BYTES).contains(length) {
            return is_untouched;
        }
    }
    dmtcp::SCAN.get()(start, end, length)
}
