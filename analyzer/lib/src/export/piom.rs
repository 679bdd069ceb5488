//! The POSIX calls in the columns of the PIOM-PX tracer, separated by tabs.

use std::fmt::{self, Display};
use std::io::Write;

use anyhow::Result;
use ckptrace_shared::event::{Layer, Op};

use super::{csv, losses, row};
use crate::model::{Trace, TraceEvent};
use crate::text;

const HEADER: &str = "rank\tfile\tposix\toffset\tdisp\tnamefile\tiopcounter\twtime\trs\ttick\tsubtick";

pub fn write(trace: &Trace, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{HEADER}")?;
    for loss in losses::of(trace.report()) {
        let (rank, op, words) =
            (OrNull(loss.process.as_ref().and_then(|process| process.rank)), loss.op, field(&loss.words));
        writeln!(out, "{rank}\tNull\t{op}\tNull\tNull\t{words}\tNull\tNull\t0\tNull\tNull")?;
    }
    let origin_ns = trace.report().started_at.map(losses::nanoseconds);
    let (mut stream, mut counter) = (String::new(), 0u64);
    let (mut last_path, mut name) = (None, String::from("Null"));
    trace.for_each_kept_event(|process, event| {
        if process.stream != stream {
            (stream, counter) = (process.stream.clone(), 0);
        }
        // With no column for an error, a failed call would pass for one that worked.
        if event.op.layer() != Layer::Posix || event.result < 0 {
            return Ok(());
        }
        counter += 1;
        let path = row::path(event);
        if path != last_path.as_deref() {
            (last_path, name) = (path.map(String::from), OrNull(path.map(field)).to_string());
        }
        let (rank, file, offset) = (OrNull(process.rank), OrNull(descriptor(event)), OrNull(event.offset));
        let wtime = OrNull(origin_ns.zip(event.start_ns).map(|(origin, start)| WallTime(origin.saturating_add(start))));
        let (op, TraceEvent { moved, tick, subtick, .. }) = (event.op.name(), event);
        Ok(writeln!(out, "{rank}\t{file}\t{op}\t{offset}\t0\t{name}\t{counter}\t{wtime}\t{moved}\t{tick}\t{subtick}")?)
    })
}

/// The format has no quoting, so tabs and line ends become escapes.
fn field(name: &str) -> String {
    let mut field = String::new();
    csv::push_text(&mut field, &text::printable(name));
    field
}

fn descriptor(event: &TraceEvent) -> Option<u64> {
    match event.op {
        Op::Rename | Op::Unlink | Op::Map | Op::Fork | Op::Spawn | Op::Exec | Op::SyncAll => None,
        Op::Stat | Op::Truncate => Some(event.aux).filter(|&descriptor| descriptor != 0),
        _ => Some(event.aux),
    }
}

struct OrNull<T>(Option<T>);

impl<T: Display> Display for OrNull<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(formatter),
            None => formatter.write_str("Null"),
        }
    }
}

/// Nanoseconds since the Unix epoch, shown as seconds to the microsecond.
struct WallTime(i64);

impl Display for WallTime {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let microseconds = self.0.max(0).saturating_add(500) / 1000;
        write!(formatter, "{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000)
    }
}
