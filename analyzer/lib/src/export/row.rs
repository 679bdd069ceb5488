//! The table that the CSV and the Parquet file both hold.

use anyhow::Result;
use ckptrace_shared::event::{Direction, Layer, Op};

use super::labels::Labels;
use super::losses::{self, Loss};
use crate::model::{FileClass, Process, Trace, TraceEvent};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(Option<&'a str>),
    Whole(Option<i64>),
    /// Given in nanoseconds, shown in seconds.
    Seconds(Option<i64>),
}

/// A loss has no event, and may have no process.
#[derive(Default)]
pub struct Row<'a> {
    process: Option<&'a Process>,
    event: Option<&'a TraceEvent<'a>>,
    loss: Option<&'a Loss>,
    class: Option<FileClass>,
    checkpoint: Option<u32>,
}

pub const WIDTH: usize = 22;

pub fn for_each(trace: &Trace, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
    // Losses come first, where `head` shows them.
    for loss in &losses::of(trace.report()) {
        visit(&Row { process: loss.process.as_ref(), loss: Some(loss), ..Row::default() })?;
    }
    let labels = Labels::of(trace.report());
    trace.for_each_kept_event(|process, event| {
        let class = labels.class(event);
        visit(&Row {
            process: Some(process),
            event: Some(event),
            loss: None,
            class,
            checkpoint: labels.checkpoint(event, class),
        })
    })
}

impl<'a> Row<'a> {
    /// Each cell with the name of its column. The default row tells the columns and their types.
    #[inline]
    pub fn cells(&self) -> [(&'static str, Cell<'a>); WIDTH] {
        use Cell::{Seconds, Text, Whole};
        let Self { process, event, loss, class, checkpoint } = *self;
        let whole = |number: Option<u64>| Whole(number.map(signed));
        [
            ("pid", whole(process.map(|process| process.pid.into()))),
            ("rank", whole(process.and_then(|process| process.rank).map(u64::from))),
            ("op", Text(event.map(|event| event.op.name()).or(loss.map(|loss| loss.op)))),
            ("path", Text(event.and_then(path))),
            ("offset", whole(event.and_then(|event| event.offset))),
            ("size", whole(Some(event.map_or(0, |event| event.moved)))),
            ("start_s", Seconds(event.and_then(|event| event.start_ns).or(loss.and_then(|loss| loss.since_ns)))),
            ("duration_s", Seconds(event.and_then(|event| event.duration_ns).map(signed))),
            ("layer", Text(Some(event.map_or("loss", |event| layer_name(event.op.layer()))))),
            ("direction", Text(event.and_then(|event| event.op.direction()).map(direction_name))),
            ("kind", Text(event.and_then(kind))),
            ("requested", whole(event.and_then(requested))),
            ("errno", whole(event.and_then(errno))),
            ("count", whole(event.map(calls).or(loss.map(|loss| loss.count)))),
            ("host", Text(process.map(|process| process.host.as_str()))),
            ("program", Text(process.map(|process| process.program.as_str()))),
            ("thread", whole(event.map(|event| event.thread.into()))),
            ("tick", whole(event.map(|event| event.tick))),
            ("subtick", whole(event.map(|event| event.subtick))),
            ("detail", Text(event.and_then(detail).or(loss.map(|loss| loss.words.as_str())))),
            ("class", Text(class.map(FileClass::name))),
            ("checkpoint", whole(checkpoint.map(u64::from))),
        ]
    }
}

/// A program may ask for `SIZE_MAX` bytes, which no reader's integer holds.
pub fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub fn layer_name(layer: Layer) -> &'static str {
    match layer {
        Layer::Posix => "posix",
        Layer::Stdio => "stdio",
        Layer::MpiIo => "mpi_io",
        Layer::Hdf5 => "hdf5",
        Layer::Mark => "mark",
    }
}

fn direction_name(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => "read",
        Direction::Write => "write",
    }
}

fn kind(event: &TraceEvent) -> Option<&'static str> {
    event.path.map(|_| if event.is_pipe { "pipe" } else { "file" })
}

/// The event's own `size`, where that is a number of bytes and not flags or the like.
pub fn requested(event: &TraceEvent) -> Option<u64> {
    let is_bytes =
        event.op.direction().is_some() || matches!(event.op, Op::Truncate | Op::Allocate | Op::Map | Op::Mapped);
    is_bytes.then_some(event.size)
}

pub fn errno(event: &TraceEvent) -> Option<u64> {
    (event.result < 0).then(|| event.result.unsigned_abs())
}

/// One event stands for a whole run of one-character stdio calls.
pub fn calls(event: &TraceEvent) -> u64 {
    if matches!(event.op, Op::StdioWrite | Op::StdioRead) { event.aux.max(1) } else { 1 }
}

/// The file's last name, as in the report; but the old name in a rename.
pub fn path<'a>(event: &TraceEvent<'a>) -> Option<&'a str> {
    if event.op == Op::Rename { event.original_path } else { event.path }
}

/// The new name in a rename, or the dataset of an HDF5 call; otherwise the name that the call knew, if the file got
/// another since.
pub fn detail<'a>(event: &TraceEvent<'a>) -> Option<&'a str> {
    event.target.or(event.original_path.filter(|&original| Some(original) != event.path))
}
