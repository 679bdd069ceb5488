//! Summarizes trace files on every core.

use std::cmp::Reverse;
use std::thread;

use anyhow::Result;

use super::Options;
use super::summary::{Settings, Summary};
use crate::progress::Progress;
use crate::read::{Identity, Stream, Time, TraceFile};

/// More threads than this would only wait for the file system, and each holds pages of a trace.
const MAX_THREADS: usize = 16;
/// Samples for one file of all streams together, roughly.
const SAMPLE_BUDGET: usize = 1 << 17;

pub fn nanoseconds(seconds: f64) -> Time {
    (seconds * 1e9).round() as Time
}

/// The settings for a trace of so many `streams`, with no time filter.
pub fn settings(options: &Options, streams: usize) -> Settings {
    let sample_room = if options.samples { (SAMPLE_BUDGET / streams.max(1)).clamp(32, 1024) } else { 0 };
    Settings { gap: nanoseconds(options.gap_s), sample_room, window: Time::MIN..Time::MAX }
}

/// The outcome for each of `traces`, in their order.
pub fn summarize(traces: &[TraceFile], settings: impl Fn(&Identity) -> Settings + Sync) -> Vec<Result<Summary>> {
    let progress = Progress::over_bytes("reading the trace", traces.iter().map(|trace| trace.bytes).sum());
    let mut order: Vec<_> = traces.iter().enumerate().collect();
    // The largest first, so that no thread begins one when the others are nearly done.
    order.sort_by_key(|(_, trace)| Reverse(trace.bytes));
    in_parallel(order, |trace| {
        let stream = Stream::open(trace)?;
        let settings = settings(&stream.identity);
        Ok(Summary::of(stream, settings, &|bytes| progress.advance(bytes)))
    })
}

/// Runs `work` on each of the numbered `tasks`, and returns the results in the order of their numbers.
pub fn in_parallel<T: Send, R: Send>(tasks: Vec<(usize, T)>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(tasks.len());
    let (task_sender, task_receiver) = crossbeam_channel::unbounded();
    let (result_sender, result_receiver) = crossbeam_channel::unbounded();
    tasks.into_iter().for_each(|task| task_sender.send(task).expect("the receiver is still here"));
    let drain = || {
        for (number, task) in task_receiver.try_iter() {
            result_sender.send((number, work(task))).expect("the receiver is still here");
        }
    };
    thread::scope(|scope| {
        // Login nodes limit threads. This one does whatever those that could not start leave over.
        (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, drain));
        drain();
    });
    let mut results: Vec<_> = result_receiver.try_iter().collect();
    results.sort_by_cached_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
