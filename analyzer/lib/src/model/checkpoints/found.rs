//! What one source of checkpoints contributes to a history.

use std::collections::BTreeMap;

use crate::model::report::{Checkpoint, Restart};

/// Both lists are in the order of time, and numbered from 1.
#[derive(Default)]
pub struct Found {
    pub checkpoints: Vec<Checkpoint>,
    pub restarts: Vec<Restart>,
}

impl Found {
    /// Joins the lists of two sources, and numbers them anew.
    pub fn merge(self, other: Self) -> Self {
        let start = |checkpoint: &Checkpoint| checkpoint.pause_start_s.or(checkpoint.start_s);
        let mut checkpoints = interleave(self.checkpoints, other.checkpoints, start);
        let mut new_numbers = BTreeMap::new();
        for (checkpoint, number) in checkpoints.iter_mut().zip(1..) {
            new_numbers.insert((checkpoint.source, checkpoint.generation), number);
            checkpoint.generation = number;
        }
        let mut restarts = interleave(self.restarts, other.restarts, |restart| restart.start_s);
        for (restart, number) in restarts.iter_mut().zip(1..) {
            let restored =
                restart.images.iter_mut().map(|image| &mut image.generation).chain([&mut restart.generation]);
            restored.flatten().for_each(|generation| *generation = new_numbers[&(restart.source, *generation)]);
            restart.number = number;
        }
        Self { checkpoints, restarts }
    }
}

/// Keeps the order within each list, since a time may be unknown.
fn interleave<T>(first: Vec<T>, second: Vec<T>, time: impl Fn(&T) -> Option<f64>) -> Vec<T> {
    let (mut all, mut second) = (Vec::new(), second.into_iter().peekable());
    for item in first {
        all.extend(std::iter::from_fn(|| second.next_if(|other| time(other) < time(&item))));
        all.push(item);
    }
    all.extend(second);
    all
}
