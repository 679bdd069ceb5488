//! What stands out in the anatomy of images.

use crate::image::{Category, SurveyedFiles};
use crate::text::{self, share};

pub fn image_notes(surveyed: &SurveyedFiles) -> Vec<String> {
    let (images, total) = (&surveyed.images, surveyed.total());
    let anatomies = || images.iter().map(|image| &image.anatomy);
    let about = if anatomies().any(|anatomy| anatomy.sameness_estimated) { "An estimated " } else { "" };
    let mut notes = Vec::new();
    if let Some(duplicate) = total.duplicate_bytes {
        let (bytes, share) = (text::bytes(duplicate), share(duplicate, total.bytes));
        notes.push(format!("{about}{bytes} ({share}) duplicates pages of an earlier image, not counting zeros."));
    }
    if let Some(unchanged) = total.unchanged_bytes {
        let later = anatomies().filter(|anatomy| anatomy.total.unchanged_bytes.is_some());
        let share = share(unchanged, later.map(|anatomy| anatomy.logical_bytes).sum());
        let bytes = text::bytes(unchanged);
        notes.push(format!("{about}{bytes} ({share} of the later generations) is unchanged from an earlier one."));
    }
    if total.omitted_bytes > 0 {
        notes.push(format!("DMTCP left out {} of untouched or zero memory.", text::bytes(total.omitted_bytes)));
    }
    let libraries: u64 = anatomies().filter_map(|anatomy| anatomy.categories.get(&Category::Libraries)).sum();
    if libraries >= total.bytes / 2 {
        notes.push(
            "No option of DMTCP leaves libraries out. Link fewer, or let the program write its own checkpoints.".into(),
        );
    }
    let allocator: u64 = anatomies().map(|anatomy| anatomy.allocator_header_bytes).sum();
    if allocator >= total.bytes / 50 {
        notes.push(format!("Of the headers, {} describe DMTCP's own allocator.", text::bytes(allocator)));
    }
    notes
}
