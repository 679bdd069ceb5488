//! Splits the pause of one process into phases.

use crate::model::checkpoints::phases::Split;
use crate::model::report::{Phase, PhaseName};
use crate::model::summary::{Episode, ImageWrite};
use crate::read::Time;

/// Who wrote the image of a paused process.
pub enum Writer<'a> {
    /// The process itself. The number is the nanoseconds that its gzip spent in writes.
    Itself(&'a ImageWrite, u64),
    /// A forked child, which was there at this time.
    Child(Time),
}

pub fn of_pause(episode: &Episode, writer: &Writer) -> Vec<Phase> {
    use PhaseName::*;
    let Some((start, end)) = episode.presuspend.zip(episode.resume) else { return Vec::new() };
    let mut split = Split::new(&PhaseName::OF_CHECKPOINT, start, end);
    match episode.suspended {
        Some(suspended) => split.until(suspended, Suspend),
        None => split.until(episode.precheckpoint.unwrap_or(start), Other),
    }
    let released = episode.released.unwrap_or(end);
    match *writer {
        Writer::Child(forked) => {
            split.until(forked.min(released), Prepare);
            split.until(released, Wait);
        }
        Writer::Itself(image, gzip_busy) => {
            split.until(image.opened, Prepare);
            split_writing(&mut split, image, gzip_busy);
            split.until(image.renamed.unwrap_or(released), Wait);
            split.until(
                image.renamed.map_or(start, |renamed| renamed.saturating_add_unsigned(image.rename_busy)),
                Rename,
            );
        }
    }
    split.finish(Resume)
}

fn split_writing(split: &mut Split, image: &ImageWrite, gzip_busy: u64) {
    use PhaseName::*;
    let (sink, aside) = if image.through_pipe { (Compress, Compress) } else { (Write, Scan) };
    split.until(image.opened.saturating_add_unsigned(image.open_busy), Write);
    split.until(image.header.span.map_or(image.opened, |(first, _)| first), aside);
    split.until(image.end(), Scan);
    split.shift(image.header.tally.busy.saturating_add(image.memory.tally.busy), Scan, sink);
    if let Some(synced) = image.synced {
        split.until(synced, aside);
        split.until(synced.saturating_add_unsigned(image.sync_busy), Sync);
    }
    // While gzip waits for the storage, the process waits for gzip.
    split.shift(gzip_busy, Compress, Write);
    if let Some((closing, closed)) = image.closed {
        split.until(closing, Scan);
        split.until(closed, Write);
    }
}
