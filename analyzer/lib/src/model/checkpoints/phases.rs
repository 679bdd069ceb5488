//! Splits a pause or a restart into phases that never overlap.

use crate::model::report::{Image, Phase, PhaseName, seconds, time_in};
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
