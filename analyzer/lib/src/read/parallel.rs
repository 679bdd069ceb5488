//! Spreads work over the cores.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread;

use crossbeam_channel::{Sender, unbounded};

/// More threads than this would only wait for the file system, and each holds chunks of a trace.
const MAX_THREADS: usize = 16;

/// Runs `work` on each of the numbered `tasks`, and returns the results in the order of their numbers.
pub fn map<T: Send, R: Send>(tasks: Vec<(usize, T)>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    run(tasks.len().min(MAX_THREADS), tasks, |task| [task], work)
}

/// As [`map`], for work that keeps any number of cores busy.
pub fn map_on_all_cores<T: Send, R: Send>(tasks: Vec<(usize, T)>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    run(tasks.len(), tasks, |task| [task], work)
}

/// Splits each of the numbered `tasks` into parts, and runs `work` on each part. The results come in the order of the
/// numbers, and then of the parts. A thread splits a task only if no part is waiting, so few are in hand at once.
pub fn map_parts<T: Send, P: Send, R: Send>(
    tasks: Vec<(usize, T)>,
    split: impl Fn(T) -> Vec<P> + Sync,
    work: impl Fn(P) -> R + Sync,
) -> Vec<R> {
    run(MAX_THREADS, tasks, split, work)
}

fn run<T: Send, P: Send, Parts: IntoIterator<Item = P>, R: Send>(
    most_threads: usize,
    tasks: Vec<(usize, T)>,
    split: impl Fn(T) -> Parts + Sync,
    work: impl Fn(P) -> R + Sync,
) -> Vec<R> {
    // Asking reads several files of the kernel's.
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let threads = if most_threads > 1 { CORES.min(most_threads) } else { 1 };
    let ((task_sender, tasks_left), (part_sender, parts)) = (unbounded(), unbounded());
    let (result_sender, results) = unbounded();
    tasks.into_iter().for_each(|task| send(&task_sender, task));
    let finish = |(number, part)| send(&result_sender, (number, work(part)));
    let drain = &|part_sender: Sender<_>| {
        while let Ok((number, task)) = tasks_left.try_recv() {
            split(task).into_iter().enumerate().for_each(|(index, part)| send(&part_sender, ((number, index), part)));
            parts.try_iter().for_each(finish);
        }
        // The wait for more parts ends when no thread can make any.
        drop(part_sender);
        parts.iter().for_each(finish);
    };
    thread::scope(|scope| {
        // Login nodes limit threads. This one does whatever those that could not start leave over.
        for part_sender in (1..threads).map(|_| part_sender.clone()) {
            _ = thread::Builder::new().spawn_scoped(scope, move || drain(part_sender));
        }
        drain(part_sender);
    });
    let mut results: Vec<_> = results.try_iter().collect();
    results.sort_by_cached_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

fn send<T>(sender: &Sender<T>, message: T) {
    sender.send(message).expect("the receiver is still here");
}

/// Runs `first` and `second` side by side, or else one after the other if no thread can be started.
pub fn join<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &first);
        let second = second();
        let finish = |helper: thread::ScopedJoinHandle<A>| helper.join().unwrap_or_else(|panic| resume_unwind(panic));
        (helper.map_or_else(|_| first(), finish), second)
    })
}
