//! What a summary depends on besides its stream.

use std::ops::Range;

use crate::checkpoint_files::CheckpointFiles;
use crate::model::options::Options;
use crate::model::report::nanoseconds;
use crate::read::Time;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Nanoseconds of idle time that end a burst.
    pub gap: Time,
    /// Requests to keep as samples, for each file or image.
    pub sample_room: usize,
    /// Writings to keep in each stream's survey.
    pub survey_room: usize,
    /// Only calls that start in this span count toward files.
    pub window: Range<Time>,
    pub checkpoint_files: CheckpointFiles,
}

/// Samples for one file of all streams together, roughly.
const SAMPLE_BUDGET: usize = 1 << 17;
/// Writings in the surveys of all streams together, roughly.
const SURVEY_BUDGET: usize = 1 << 19;

impl Settings {
    /// The settings for a trace of so many `files`, with no time filter.
    pub fn new(options: &Options, files: usize) -> Self {
        let sample_room = if options.samples { (SAMPLE_BUDGET / files.max(1)).clamp(32, 1024) } else { 0 };
        let checkpoint_files = options.checkpoint_files.clone();
        let survey_room = (SURVEY_BUDGET / files.max(1)).clamp(64, 16_384);
        Self {
            gap: nanoseconds(options.gap_s),
            sample_room,
            survey_room,
            window: Time::MIN..Time::MAX,
            checkpoint_files,
        }
    }
}
