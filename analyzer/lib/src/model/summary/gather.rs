//! Summarizes trace files on every core.

use std::cmp::Reverse;
use std::sync::Mutex;

use super::name_table::NameTable;
use super::settings::Settings;
use super::stream::Summary;
use crate::lists::sorted;
use crate::progress::Progress;
use crate::read::{Contents, Identity, Shortfall, Stream, TraceFile, parallel};

pub struct Gathered {
    /// Each summary with the index of its file, in the order of the files.
    pub summaries: Vec<(Box<Summary>, usize)>,
    pub shortfalls: Vec<Shortfall>,
}

/// Summarizes every stream in `traces`. The streams of one file are spread over the cores too.
///
/// The paths of their uses go into `table`.
pub fn summarize(
    traces: &[TraceFile],
    table: &Mutex<NameTable>,
    settings: impl Fn(&Identity) -> Settings + Sync,
) -> Gathered {
    let progress = Progress::over_bytes("reading the trace", traces.iter().map(|trace| trace.bytes).sum());
    let mut order: Vec<_> = (0..traces.len()).map(|index| (index, index)).collect();
    // The largest first, so that no thread begins one when the others are nearly done.
    order.sort_by_key(|&(_, index)| Reverse(traces[index].bytes));
    let shortfalls = Mutex::new(Vec::new());
    let open = |index: usize| {
        let unreadable = |error| Contents { streams: Vec::new(), shortfalls: vec![format!("{error:#}").into()] };
        let mut contents = Contents::open(&traces[index]).unwrap_or_else(unreadable);
        shortfalls.lock().expect("no thread panics here").append(&mut contents.shortfalls);
        contents.streams.sort_by_cached_key(|stream| Reverse(stream.size()));
        contents.streams.into_iter().map(|stream| (stream, index)).collect()
    };
    let summaries = parallel::map_parts(order, open, |(stream, index): (Stream, _)| {
        let settings = settings(&stream.identity);
        (Summary::of(stream, settings, table, &|bytes| progress.advance(bytes)), index)
    });
    Gathered { summaries, shortfalls: sorted(shortfalls.into_inner().expect("no thread panics here")) }
}
