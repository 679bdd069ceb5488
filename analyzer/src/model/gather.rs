//! Summarizes trace files on every core.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::summary::{Settings, Summary};
use super::{Options, job};
use crate::progress::Progress;
use crate::read::{Contents, Identity, Shortfall, Stream, Time, TraceFile, parallel};

/// Samples for one file of all streams together, roughly.
const SAMPLE_BUDGET: usize = 1 << 17;

pub fn nanoseconds(seconds: f64) -> Time {
    (seconds * 1e9).round() as Time
}

/// The settings for a trace of so many `files`, with no time filter.
pub fn settings(options: &Options, files: usize) -> Settings {
    let sample_room = if options.samples { (SAMPLE_BUDGET / files.max(1)).clamp(32, 1024) } else { 0 };
    let checkpoint_files = options.checkpoint_files.clone();
    Settings { gap: nanoseconds(options.gap_s), sample_room, window: Time::MIN..Time::MAX, checkpoint_files }
}

pub struct Gathered<'a> {
    /// Each with the file that it is in, in the order of the files.
    pub summaries: Vec<(Summary, &'a TraceFile)>,
    pub shortfalls: Vec<Shortfall>,
}

/// Summarizes every stream in `traces`. The streams of one file are spread over the cores too.
pub fn summarize(traces: &[TraceFile], settings: impl Fn(&Identity) -> Settings + Sync) -> Gathered<'_> {
    let progress = Progress::over_bytes("reading the trace", traces.iter().map(|trace| trace.bytes).sum());
    let mut order: Vec<_> = traces.iter().enumerate().collect();
    // The largest first, so that no thread begins one when the others are nearly done.
    order.sort_by_key(|(_, trace)| Reverse(trace.bytes));
    let shortfalls = Mutex::new(Vec::new());
    let open = |trace| {
        let unreadable = |error| Contents { streams: Vec::new(), shortfalls: vec![format!("{error:#}").into()] };
        let mut contents = Contents::open(trace).unwrap_or_else(unreadable);
        shortfalls.lock().expect("no thread panics here").append(&mut contents.shortfalls);
        contents.streams.sort_by_cached_key(|stream| Reverse(stream.size()));
        contents.streams.into_iter().map(|stream| (stream, trace)).collect()
    };
    let summaries = parallel::map_parts(order, open, |(stream, trace): (Stream, _)| {
        let settings = settings(&stream.identity);
        (Summary::of(stream, settings, &|bytes| progress.advance(bytes)), trace)
    });
    Gathered { summaries, shortfalls: job::sorted(shortfalls.into_inner().expect("no thread panics here")) }
}
