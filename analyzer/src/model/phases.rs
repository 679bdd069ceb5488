//! Splits a pause or a restart into phases that never overlap.

use super::job::seconds;
use super::summary::{Episode, ImageWrite};
use super::{Image, Phase, PhaseName, time_in};
use crate::read::Time;

/// A span that is handed out from its start.
pub struct Split {
    reached: Time,
    end: Time,
    parts: Vec<(PhaseName, Time)>,
}

impl Split {
    pub fn new(names: &[PhaseName], start: Time, end: Time) -> Self {
        Self { reached: start, end: end.max(start), parts: names.iter().map(|&name| (name, 0)).collect() }
    }

    fn part(&mut self, name: PhaseName) -> &mut Time {
        &mut self.parts.iter_mut().find(|part| part.0 == name).expect("a phase of this kind of span").1
    }

    /// Gives `name` all that is left before `time`.
    pub fn until(&mut self, time: Time, name: PhaseName) {
        let time = time.clamp(self.reached, self.end);
        let length = time.saturating_sub(std::mem::replace(&mut self.reached, time));
        *self.part(name) = self.part(name).saturating_add(length);
    }

    /// Takes calls that were spread over the phase `from` out of it.
    pub fn shift(&mut self, nanoseconds: u64, from: PhaseName, to: PhaseName) {
        let length = Time::try_from(nanoseconds).unwrap_or(Time::MAX).min(*self.part(from));
        *self.part(from) -= length;
        *self.part(to) = self.part(to).saturating_add(length);
    }

    pub fn finish(mut self, last: PhaseName) -> Vec<Phase> {
        self.until(self.end, last);
        self.parts.into_iter().map(|(name, length)| Phase { name, seconds: seconds(length) }).collect()
    }
}

/// Who wrote the image of a paused process.
pub enum Writer<'a> {
    /// With the nanoseconds that its gzip spent in writes.
    Itself(&'a ImageWrite, u64),
    /// With the time at which it was there.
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

/// The phases of `followed`, as those of its checkpoint. All renames begin at one barrier, and no process of a node
/// resumes before the slowest has ended, so that part of `resume` is the storage's.
pub fn of_checkpoint(followed: &Image, images: &[Image]) -> Vec<Phase> {
    let time = |image: &Image, wanted| time_in(&image.phases, |name| name == wanted);
    let neighbours = images.iter().filter(|image| image.host == followed.host);
    let slowest_s = neighbours.map(|image| time(image, PhaseName::Rename)).fold(0.0, f64::max);
    let waited_s = (slowest_s - time(followed, PhaseName::Rename)).min(time(followed, PhaseName::Resume));
    let moved = |&Phase { name, seconds }: &Phase| match name {
        PhaseName::Rename => Phase { name, seconds: seconds + waited_s },
        PhaseName::Resume => Phase { name, seconds: seconds - waited_s },
        _ => Phase { name, seconds },
    };
    followed.phases.iter().map(moved).collect()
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
