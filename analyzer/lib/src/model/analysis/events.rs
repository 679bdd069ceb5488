//! Every event of a trace, with what the analysis found out: final names, ranks and one clock.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ckptrace_shared::event::{Event, Layer, NO_OFFSET, Op};
use rustc_hash::FxHashMap;

use super::load::Homes;
use super::pipeline::{self, Analysis};
use crate::model::files::FinalNames;
use crate::model::job::processes;
use crate::model::options::Options;
use crate::model::report::{Process, Report, seconds};
use crate::progress::Progress;
use crate::read::{Contents, Inputs, TraceFile};
use crate::text;

/// A trace that has been analyzed, and can be read again event by event.
pub struct Trace {
    analysis: Analysis,
    options: Options,
    traces: Vec<TraceFile>,
    homes: Homes,
}

/// One call or mark. `docs/reference/trace-format.md` says what `size`, `result` and `aux` hold for each operation.
#[derive(Clone, Copy, Debug)]
pub struct TraceEvent<'a> {
    pub op: Op,
    pub thread: u32,
    /// The file's name after any rename, as in the report's `files`; or the name of a pipe or of a program.
    pub path: Option<&'a str>,
    /// The name that the call knew.
    pub original_path: Option<&'a str>,
    /// The new name, in a rename; the dataset, in a call of HDF5's.
    pub target: Option<&'a str>,
    pub is_pipe: bool,
    pub offset: Option<u64>,
    pub size: u64,
    pub result: i64,
    pub aux: u64,
    /// Bytes that a read or write moved; 0 for any other operation.
    pub moved: u64,
    /// Nanoseconds from the start of the trace, on the aligned clock.
    pub start_ns: Option<i64>,
    pub duration_ns: Option<u64>,
    /// MPI calls that the process had begun.
    pub tick: u64,
    /// POSIX events since the tick last changed, this one included.
    pub subtick: u64,
}

impl Trace {
    pub fn open(paths: &[impl AsRef<Path>], options: &Options) -> Result<Self> {
        let inputs = Inputs::find(paths)?;
        ensure!(inputs.shards.is_empty(), "shard summaries hold no events; give the trace directory");
        let (loaded, homes) = pipeline::load(&inputs, options)?;
        Ok(Self { analysis: Analysis::new(loaded, options), options: options.clone(), traces: inputs.traces, homes })
    }

    pub fn report_mut(&mut self) -> &mut Report {
        &mut self.analysis.report
    }

    pub fn report(&self) -> &Report {
        &self.analysis.report
    }

    /// As [`Self::for_each_event`], with only the events that pass the filters. A filter of paths leaves out the marks.
    pub fn for_each_kept_event(&self, mut visit: impl FnMut(&Process, &TraceEvent) -> Result<()>) -> Result<()> {
        let options = &self.options;
        self.for_each_event(|process, event| {
            let keeps_rank =
                || options.keeps_rank(event.path.and_then(|path| self.analysis.owners.rank_of(path)).or(process.rank));
            let keeps_path =
                || [event.path, event.original_path].into_iter().flatten().any(|path| options.keeps_path(path));
            let is_kept = (options.ranks.is_empty() || keeps_rank())
                && (options.paths.is_empty() || keeps_path())
                && options.keeps_time(event.start_ns.map(seconds));
            // The report has what these marks tell.
            let is_kept = is_kept && !matches!(event.op, Op::Hdf5Enter | Op::Hdf5Property | Op::Unrecorded);
            if is_kept { visit(process, event) } else { Ok(()) }
        })
    }

    /// Calls `visit` with each event, stream after stream in the order of their starts, and within a stream in the
    /// order of the events' ends. The filters of the options do not apply.
    pub fn for_each_event(&self, mut visit: impl FnMut(&Process, &TraceEvent) -> Result<()>) -> Result<()> {
        let Analysis { job, inodes, .. } = &self.analysis;
        let final_names = FinalNames::new(job, inodes);
        let mut unopened: FxHashMap<_, _> =
            self.homes.values().map(|&index| &self.traces[index]).map(|file| (&file.path, file.bytes)).collect();
        let progress = Progress::over_bytes("reading the events", unopened.values().sum());
        // A file is indexed once, and its other streams wait here for their turns.
        let mut waiting = FxHashMap::default();
        for (place, member) in job.processes() {
            let (process, mut final_name) = (processes::describe(job, member), final_names.of_member(place));
            let file = &self.traces[*self.homes.get(&member.identity.stream).context("a stream has no file")?];
            if unopened.remove(&file.path).is_some() {
                for mut stream in Contents::open(file)?.streams {
                    stream.close_file();
                    waiting.insert((&file.path, stream.identity.stream), stream);
                }
            }
            let has_shrunk = || format!("{} lost events while it was read", text::path(&file.path));
            let stream = waiting.remove(&(&file.path, member.identity.stream)).with_context(has_shrunk)?;
            // A running job has gone on since the report was made.
            let mut left = member.fate.events;
            let (mut tick, mut subtick) = (0, 0);
            stream.read(&|bytes| progress.advance(bytes), |call, names| {
                let Some(fewer) = left.checked_sub(1) else { return Ok(()) };
                left = fewer;
                let Event { op, file, offset, size, result, aux, duration, .. } = call.event;
                if call.context.tick > tick {
                    (tick, subtick) = (call.context.tick, 0);
                }
                subtick += u64::from(op.layer() == Layer::Posix);
                let original_path = names.get(file).map(|name| name.path);
                let start_ns = member.aligned(call.start()).saturating_sub(job.origin);
                let event = TraceEvent {
                    op,
                    thread: call.thread,
                    path: final_name(call, names).or(original_path),
                    original_path,
                    target: names
                        .get(aux)
                        .filter(|_| matches!(op, Op::Rename | Op::Renamed) || op.layer() == Layer::Hdf5)
                        .map(|name| name.path),
                    is_pipe: names.get(file).is_some_and(|name| name.is_pipe()),
                    offset: Some(offset).filter(|&offset| offset != NO_OFFSET),
                    size,
                    result,
                    aux,
                    moved: op.direction().map_or(0, |_| call.event.moved()),
                    start_ns: member.identity.has_starts().then_some(start_ns),
                    duration_ns: member.identity.has_durations().then_some(duration),
                    tick: call.context.tick,
                    subtick,
                };
                visit(&process, &event)
            })?;
            ensure!(left == 0, has_shrunk());
        }
        Ok(())
    }
}
