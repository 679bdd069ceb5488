//! Makes one history of DMTCP's checkpoints and the application's.

use super::{Checkpoint, CheckpointSource, Restart};

pub type Kind = (Vec<Checkpoint>, Vec<Restart>);

/// Each kind comes numbered from 1, and they are numbered anew in the order of time.
pub fn merge((mut checkpoints, mut restarts): Kind, (own_checkpoints, own_restarts): Kind) -> Kind {
    let mut numbers = [checkpoints.len(), own_checkpoints.len()].map(|count| vec![0; count]);
    let side = |source| usize::from(source == CheckpointSource::Application);
    let start = |checkpoint: &Checkpoint| checkpoint.pause_start_s.or(checkpoint.start_s);
    checkpoints = interleave(checkpoints, own_checkpoints, start);
    for (checkpoint, number) in checkpoints.iter_mut().zip(1..) {
        numbers[side(checkpoint.source)][checkpoint.generation as usize - 1] = number;
        checkpoint.generation = number;
    }
    restarts = interleave(restarts, own_restarts, |restart| restart.start_s);
    for (restart, number) in restarts.iter_mut().zip(1..) {
        let numbers = &numbers[side(restart.source)];
        let generations = restart.images.iter_mut().map(|image| &mut image.generation).chain([&mut restart.generation]);
        generations.flatten().for_each(|generation| *generation = numbers[*generation as usize - 1]);
        restart.number = number;
    }
    (checkpoints, restarts)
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
