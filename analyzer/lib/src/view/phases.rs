//! The phases of a pause or a restart, as one bar.

use super::requests::owner_of;
use crate::model::{Checkpoint, Phase, PhaseName, Restart, time_in};
use crate::text;

const NOTABLE_SHARE: f64 = 0.2;

pub struct Bar {
    pub title: String,
    /// Those that took any time, each with its share.
    pub phases: Vec<(Phase, f64)>,
}

impl Bar {
    pub fn of_checkpoint(checkpoint: &Checkpoint) -> Option<Self> {
        let image = &checkpoint.images[checkpoint.phases_of?];
        let (who, pause) = (owner_of(image), text::seconds(checkpoint.pause_s?));
        Self::new(
            text::printable(&format!("The pause of {who} in checkpoint {}: {pause}", checkpoint.generation)),
            &checkpoint.phases,
        )
    }

    pub fn of_restart(restart: &Restart) -> Option<Self> {
        let time = text::seconds(restart.until_running_s?);
        Self::new(format!("Restart {}, until its last process ran: {time}", restart.number), &restart.phases)
    }

    /// What is behind a long `wait` or `resume` of DMTCP's, which their names do not tell.
    pub fn note(&self) -> Option<&'static str> {
        let share =
            |names: &[_]| self.phases.iter().filter(|it| names.contains(&it.0.name)).map(|it| it.1).sum::<f64>();
        (share(&[PhaseName::Resume]) > 0.0 && share(&[PhaseName::Wait, PhaseName::Resume]) >= NOTABLE_SHARE)
            .then_some("DMTCP's messages take most of resume, and of wait once the slowest process is done.")
    }

    fn new(title: String, phases: &[Phase]) -> Option<Self> {
        let total = time_in(phases, |_| true);
        let phases = phases.iter().filter(|phase| phase.seconds > 0.0).map(|&phase| (phase, phase.seconds / total));
        (total > 0.0).then(|| Self { title, phases: phases.collect() })
    }
}
