//! Tells an event's class of file, and the checkpoint that it belongs to.

use std::collections::BTreeMap;

use ckptrace_shared::event::Op;
use rustc_hash::FxHashMap;

use super::losses::nanoseconds;
use crate::model::{CheckpointSource, FileClass, Report, TraceEvent};

/// When each pass over a checkpoint began, and that checkpoint, in the order of time.
type Starts = Vec<(i64, Option<u32>)>;

#[derive(Default)]
pub struct Labels {
    /// Of all but the user's data.
    classes: FxHashMap<String, FileClass>,
    by_path: FxHashMap<String, Starts>,
    by_source: BTreeMap<CheckpointSource, Starts>,
}

impl Labels {
    pub fn of(report: &Report) -> Self {
        let others = report.files.matching(|file| file.class != FileClass::Data);
        let mut labels =
            Self { classes: others.map(|file| (file.path.clone(), file.class)).collect(), ..Self::default() };
        for checkpoint in &report.checkpoints {
            let paths = checkpoint.images.iter().map(|image| &image.path);
            labels.add(
                checkpoint.source,
                checkpoint.pause_start_s.or(checkpoint.start_s),
                Some(checkpoint.generation),
                paths,
            );
        }
        for restart in &report.restarts {
            labels.add(
                restart.source,
                restart.start_s,
                restart.generation,
                restart.images.iter().map(|image| &image.path),
            );
        }
        labels.by_path.values_mut().chain(labels.by_source.values_mut()).for_each(|starts| starts.sort_unstable());
        labels
    }

    fn add<'a>(
        &mut self,
        source: CheckpointSource,
        start_s: Option<f64>,
        generation: Option<u32>,
        paths: impl Iterator<Item = &'a String>,
    ) {
        let Some(start) = start_s.map(|start| (nanoseconds(start), generation)) else { return };
        self.by_source.entry(source).or_default().push(start);
        paths.for_each(|path| self.by_path.entry(path.clone()).or_default().push(start));
    }

    pub fn class(&self, event: &TraceEvent) -> Option<FileClass> {
        let path = event.path.filter(|_| !event.is_pipe && !matches!(event.op, Op::Exec | Op::Spawn))?;
        Some(self.classes.get(path).copied().unwrap_or(FileClass::Data))
    }

    /// The one that was last begun or restored by then, for an event on a checkpoint's file or a mark of DMTCP's.
    pub fn checkpoint(&self, event: &TraceEvent, class: Option<FileClass>) -> Option<u32> {
        let is_mark = matches!(
            event.op,
            Op::Presuspend | Op::Suspended | Op::Precheckpoint | Op::Released | Op::Resume | Op::Restart
        );
        let source = class.and_then(FileClass::source).or(FileClass::Image.source().filter(|_| is_mark))?;
        let starts = event.original_path.and_then(|path| self.by_path.get(path)).or(self.by_source.get(&source))?;
        let end = event.start_ns?.saturating_add_unsigned(event.duration_ns.unwrap_or(0));
        starts[..starts.partition_point(|start| start.0 <= end)].last()?.1
    }
}
