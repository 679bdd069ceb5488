//! The phases of a pause or a restart, as one bar.

use super::page::Page;
use super::requests::owner;
use crate::model::{Checkpoint, Phase, Report, Restart, time_in};
use crate::text;

const WIDTH: f64 = 88.0;

pub struct Bar {
    pub title: String,
    /// Those that took any time, each with its share.
    pub phases: Vec<(Phase, f64)>,
}

impl Bar {
    pub fn of_checkpoint(checkpoint: &Checkpoint) -> Option<Self> {
        let image = &checkpoint.images[checkpoint.phases_of?];
        let (who, pause) = (owner(image.role, image.rank, Some(image.pid)), text::seconds(checkpoint.pause_s?));
        Self::new(format!("The pause of {who} in checkpoint {}: {pause}", checkpoint.generation), &checkpoint.phases)
    }

    pub fn of_restart(restart: &Restart) -> Option<Self> {
        let time = text::seconds(restart.until_running_s?);
        Self::new(format!("Restart {}, until its last process ran: {time}", restart.number), &restart.phases)
    }

    /// Those of the last complete checkpoint and of the last restart that have phases.
    pub fn latest(report: &Report) -> Vec<Self> {
        let checkpoint = report.checkpoints.iter().rev().filter(|it| it.complete).find_map(Self::of_checkpoint);
        checkpoint.into_iter().chain(report.restarts.iter().rev().find_map(Self::of_restart)).collect()
    }

    fn new(title: String, phases: &[Phase]) -> Option<Self> {
        let total = time_in(phases, |_| true);
        let phases = phases.iter().filter(|phase| phase.seconds > 0.0).map(|&phase| (phase, phase.seconds / total));
        (total > 0.0).then(|| Self { title, phases: phases.collect() })
    }

    pub(super) fn draw(&self, page: &mut Page) {
        let (mut bar, mut reached) = (String::new(), 0.0);
        for (phase, share) in &self.phases {
            reached += share;
            if let Some(room @ 1..) = ((reached * WIDTH).round() as usize).checked_sub(bar.len() + 1) {
                bar += &format!("|{:=<room$.room$}", phase.name.name());
            }
        }
        page.line(&self.title);
        page.subline(&(bar + "|"));
        // A phase is not broken over two lines.
        let entry = |(phase, _): &(Phase, f64)| format!("{} {}", phase.name.name(), text::seconds(phase.seconds));
        let entries: Vec<_> = self.phases.iter().map(entry).collect();
        entries.chunks(5).for_each(|line| page.subline(&line.join(", ")));
    }
}
