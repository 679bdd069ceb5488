//! What the anatomy of images says about making them smaller.

use super::launch_command;
use crate::image::{Category, SurveyedFile, SurveyedFiles, Usage};
use crate::mana;
use crate::text::{self, share};

pub struct ImageAdvice {
    pub notes: Vec<String>,
    /// What to type next.
    pub command: String,
}

pub fn on_images(surveyed: &SurveyedFiles) -> ImageAdvice {
    let (images, total) = (&surveyed.images, surveyed.total());
    let (verdict, command) = gzip_verdict(images, total, surveyed.stored_bytes());
    ImageAdvice { notes: [notes(images, total), vec![verdict]].concat(), command }
}

impl ImageAdvice {
    /// Without a word on compression, for where [`super::Savings`] follow.
    pub fn notes_only(surveyed: &SurveyedFiles) -> Self {
        Self { notes: notes(&surveyed.images, surveyed.total()), command: String::new() }
    }
}

fn notes(images: &[SurveyedFile], total: Usage) -> Vec<String> {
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

/// What gzip does for these images, and what to type about it.
fn gzip_verdict(images: &[SurveyedFile], total: Usage, stored: u64) -> (String, String) {
    let compressed = images.iter().all(|image| image.anatomy.compressed);
    let size = if compressed { stored } else { total.estimated_gzip_bytes };
    let saves = if compressed { "saved" } else { "would save an estimated" };
    let saving = format!("gzip {saves} {} of the space", share(total.bytes.saturating_sub(size), total.bytes));
    if images.iter().any(|image| image.anatomy.identity.program.as_ref().is_some_and(mana::is_loader)) {
        let advice = format!("{saving}, but MANA restarts only from plain images. Compress those that you put away.");
        return (advice, format!("tar -czf checkpoint.tar.gz {}", mana::FOLDER_PATTERN));
    }
    if size > total.bytes / 10 * 9 {
        return (format!("{saving}, which is hardly worth its time."), launch_command("--no-gzip"));
    }
    let (trace, option) = if compressed { ("plain", "--no-gzip") } else { ("gzip", "--gzip") };
    let advice = format!("{saving}. To see what it costs in time, trace the job both ways and compare the runs.");
    (advice, format!("ckptrace run -o {trace} -- {}", launch_command(option)))
}
