//! A Perfetto trace: losses, checkpoints and restarts on top, then each process with a track for each thread and layer.

mod schema;
mod timeline;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use ckptrace_shared::event::Layer;
use rustc_hash::FxHashMap;

use self::timeline::{Lanes, Slice, Timeline, Track};
use super::losses::{self, nanoseconds};
use super::row;
use crate::model::{Process, Report, Trace, TraceEvent};
use crate::paths;

pub fn write(trace: &Trace, out: &mut dyn Write) -> Result<()> {
    let report = &trace.report();
    ensure!(report.started_at.is_some(), "the trace has no times for a timeline; record it with strace -ttt -T");
    let mut timeline = Timeline::new(out)?;
    let job = timeline.track(None, &report.sources.join(" "), 0)?;
    write_losses(&mut timeline, job, report)?;
    write_history(&mut timeline, job, report)?;

    let (mut stream, mut group) = (String::new(), job);
    let mut threads = FxHashMap::default();
    trace.for_each_kept_event(|process, event| {
        if process.stream != stream {
            let order = process.rank.and_then(|rank| i32::try_from(rank).ok()).unwrap_or(i32::MAX);
            (stream, group) = (process.stream.clone(), timeline.track(Some(job), &title(process), order)?);
            threads.clear();
        }
        let (thread, layer) = (event.thread, event.op.layer());
        let lanes = threads.entry((thread, layer)).or_insert_with(|| {
            let untimed = if event.start_ns.is_none() { ", times unknown" } else { "" };
            Lanes::new(group, format!("thread {thread} {}{untimed}", row::layer_name(layer)), depth(layer))
        });
        Ok(write_event(&mut timeline, lanes, event)?)
    })
}

fn title(process: &Process) -> String {
    let rank = process.rank.map(|rank| format!("rank {rank}: ")).unwrap_or_default();
    format!("{rank}{}, pid {} on {}", paths::base(&process.program), process.pid, process.host)
}

/// A call stands above the calls that it causes.
fn depth(layer: Layer) -> i32 {
    match layer {
        Layer::Mark => 0,
        Layer::Hdf5 => 1,
        Layer::MpiIo => 2,
        Layer::Stdio => 3,
        Layer::Posix => 4,
    }
}

fn write_event(timeline: &mut Timeline, lanes: &mut Lanes, event: &TraceEvent) -> io::Result<()> {
    let size = event.op.direction().map(|_| event.moved);
    let slice = Slice {
        name: event.op.name(),
        category: row::layer_name(event.op.layer()),
        start_ns: event.start_ns.unwrap_or(0),
        duration_ns: event.start_ns.and(event.duration_ns),
        texts: &[(if event.is_pipe { "pipe" } else { "path" }, row::path(event)), ("detail", row::detail(event))],
        numbers: &[
            ("offset", event.offset),
            ("size", size),
            ("requested", row::requested(event).filter(|&requested| Some(requested) != size)),
            ("errno", row::errno(event)),
            ("count", Some(row::calls(event)).filter(|&calls| calls > 1)),
        ],
    };
    timeline.slice(lanes, slice)
}

fn write_losses(timeline: &mut Timeline, job: Track, report: &Report) -> io::Result<()> {
    let mut lanes = Lanes::new(job, "Missing from this trace".into(), -4);
    for loss in losses::of(report) {
        let (texts, numbers) = (&[("detail", Some(loss.words.as_str()))], &[("count", Some(loss.count))]);
        let start_ns = loss.since_ns.unwrap_or(0);
        timeline.slice(
            &mut lanes,
            Slice { name: loss.op, category: "loss", start_ns, duration_ns: None, texts, numbers },
        )?;
    }
    Ok(())
}

fn write_history(timeline: &mut Timeline, job: Track, report: &Report) -> io::Result<()> {
    let [mut pauses, mut checkpoints, mut restarts] =
        [("Application paused", -3), ("Checkpoints", -2), ("Restarts", -1)]
            .map(|(name, order)| Lanes::new(job, name.into(), order));
    let mut span = |lanes: &mut Lanes, name: &str, start_s: Option<f64>, duration_s: Option<f64>, numbers: &[_]| {
        let Some(start_ns) = start_s.map(nanoseconds) else { return Ok(()) };
        let duration_ns = duration_s.and_then(|duration| nanoseconds(duration).try_into().ok());
        timeline.slice(lanes, Slice { name, category: "job", start_ns, duration_ns, texts: &[], numbers })
    };
    for checkpoint in &report.checkpoints {
        let name =
            format!("checkpoint {}{}", checkpoint.generation, if checkpoint.complete { "" } else { ", incomplete" });
        let is_measured = checkpoint.images.iter().all(|image| image.stored_measured);
        let stored = is_measured.then_some(checkpoint.stored_bytes);
        let sizes = [("logical_bytes", Some(checkpoint.logical_bytes)), ("stored_bytes", stored)];
        span(
            &mut pauses,
            &format!("pause {}", checkpoint.generation),
            checkpoint.pause_start_s,
            checkpoint.pause_s,
            &[],
        )?;
        span(&mut checkpoints, &name, checkpoint.start_s, checkpoint.duration_s, &sizes)?;
    }
    for restart in &report.restarts {
        let name = format!("restart {}{}", restart.number, if restart.measured { "" } else { ", not measured" });
        let sizes = [("bytes_read", restart.measured.then_some(restart.bytes_read))];
        span(&mut restarts, &name, restart.start_s, restart.duration_s, &sizes)?;
    }
    Ok(())
}
