//! Turns one run of strace into streams, and says what its log could not tell.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use ckptrace_shared::metadata::{MAX_TEXT_BYTES, Note};

use super::calls::Counts;
use super::clock::Style;
use super::input::Monitor;
use super::machine::{CANNOT_WRITE, Facts, Machine};
use super::plan::Run;
use super::process::Directory;
use super::stream::Streams;
use super::survey::Survey;
use super::{ADVISED_COMMAND, Imported, files, merge};
use crate::text;

/// What stands in where a log tells neither its directory nor its host.
pub struct Surroundings {
    chosen_directory: Option<Vec<u8>>,
    other_directory: Option<Vec<u8>>,
    host: Vec<u8>,
}

impl Surroundings {
    pub fn new(runs: &[Run], directory: Option<&Path>) -> Result<Self> {
        let mut hosts = runs.iter().filter_map(host_of);
        let only_host = hosts.next().filter(|first| hosts.all(|other| other == *first));
        Ok(Self {
            chosen_directory: directory.map(absolute).transpose()?,
            other_directory: runs.iter().find_map(|run| run.logs[0].survey.directory.clone()),
            host: only_host.unwrap_or(b"unknown").into(),
        })
    }

    fn directory_of(&self, run: &Run) -> Result<Directory> {
        let first = &run.logs[0];
        if let Some(path) = first.survey.directory.clone().or(self.chosen_directory.clone()) {
            return Ok(Directory { path, assumed: false });
        }
        let beside_log = || absolute(&if first.name.is_file() { first.name.join("..") } else { ".".into() });
        Ok(Directory { path: self.other_directory.clone().map_or_else(beside_log, Ok)?, assumed: true })
    }
}

fn absolute(path: &Path) -> Result<Vec<u8>> {
    let path = std::path::absolute(path).with_context(|| format!("cannot find {}", text::path(path)))?;
    Ok(files::join(b"", path.as_os_str().as_bytes()))
}

fn host_of<'a>(run: &'a Run) -> Option<&'a [u8]> {
    run.logs.iter().find_map(|log| log.survey.host.as_deref()).filter(|host| !host.is_empty())
}

/// Writes the streams of `run` into `dir`, and returns when it ended.
pub fn run(run: &Run, surroundings: &Surroundings, dir: &Path, watch: &Monitor, summary: &mut Imported) -> Result<u64> {
    let first = &run.logs[0];
    let directory = Rc::new(surroundings.directory_of(run)?);
    let by_pid = run.logs.iter().filter(|_| run.logs.len() > 1);
    let streams = Streams {
        dir,
        host: host_of(run).unwrap_or(&surroundings.host),
        timing: run.timing(),
        next_by_pid: by_pid.filter_map(|log| Some((log.survey.root?, log.survey.identity))).collect(),
        next: first.survey.identity,
        first: None,
    };
    let facts = Facts {
        has_pids: first.survey.has_pids,
        has_exits: run.any(|survey| survey.has_exits),
        is_coarse: !first.survey.has_fractions || run.style == Style::None,
        is_merged: run.logs.len() > 1,
        directory: directory.clone(),
    };
    let mut machine = Machine::new(facts, streams, run.start);
    let name = text::path(first.name);
    merge::feed(run, watch, &mut machine).with_context(|| format!("cannot import {name}"))?;
    machine.finish().context(CANNOT_WRITE)?;

    let counts = machine.counts;
    if counts.transfers == 0 && counts.opens == 0 {
        let lack = match counts.unnamed {
            0 => "has no opens, reads or writes",
            _ => "does not say which files it reads and writes",
        };
        bail!("{name} {lack}\nmake a log with: {ADVISED_COMMAND}");
    }
    if counts.compresses_images && counts.hides_pipes && !counts.has_labels {
        bail!("{name} does not show the pipes between the images and gzip\nmake a log with: {ADVISED_COMMAND}");
    }
    let warnings: Vec<_> = gaps(run, counts, &directory).map(|gap| format!("{name}: {gap}")).collect();
    let skipped = run.logs.iter().fold(counts.halves, |sum, log| sum + log.survey.skipped);
    let notes = warnings.iter().map(|warning| Note::Warning { text: cut(warning.as_bytes()) });
    let skips =
        (skipped > 0).then(|| Note::SkippedLines { log: cut(first.name.as_os_str().as_bytes()), count: skipped });
    machine.streams.annotate(notes.chain(skips), machine.now).context(CANNOT_WRITE)?;

    if skipped > 0 {
        summary.warnings.push(format!("{name}: skipped {} that held no whole call", text::counted(skipped, "line")));
    }
    summary.warnings.extend(warnings);
    summary.processes += counts.processes;
    summary.transfers += counts.transfers;
    Ok(machine.now)
}

fn cut(text: &[u8]) -> &[u8] {
    &text[..text.len().min(MAX_TEXT_BYTES)]
}

/// The ways in which the figures from this run may fall short, each with its cure.
fn gaps(run: &Run, counts: Counts, directory: &Directory) -> impl Iterator<Item = String> {
    let first = &run.logs[0].survey;
    let children: usize = run.logs.iter().map(|log| log.survey.children.len()).sum();
    let missing = if first.has_pids { 0 } else { children.saturating_sub(run.logs.len() - run.roots) };
    let gaps = [
        run.any(|survey: &Survey| survey.cut_short).then(|| "the gzip data is cut short".into()),
        (counts.transfers == 0)
            .then(|| "no reads or writes are shown, so only opens are counted; add %desc to -e trace=".into()),
        (missing > 0).then(|| {
            let missing = text::count(missing as u64);
            format!("no calls are shown for {missing} of the threads and child processes; give strace -f")
        }),
        (counts.unnamed > 0).then(|| {
            format!(
                "left out {} ({}) on descriptors that the log does not name; give strace -y",
                text::counted(counts.unnamed, "request"),
                text::bytes(counts.unnamed_bytes)
            )
        }),
        (counts.transfers > 0 && !counts.has_labels && !run.any(|survey| survey.has_closes))
            .then(|| "no close is shown, so a reused descriptor may count for the wrong file; give strace -y".into()),
        (first.has_pids && counts.processes > 1 && !counts.has_clones).then(|| {
            "no clone is shown, so threads count as processes, and offsets in shared files may be wrong; \
             add %process to -e trace="
                .into()
        }),
        (counts.assumed_directory && directory.assumed).then(|| {
            let path = text::from_bytes(&directory.path);
            format!("no working directory is shown, so relative paths are taken to be in {path}; --cwd sets it")
        }),
        (run.style != Style::None && !first.has_fractions)
            .then(|| "times are whole seconds, so a span may be off by a second; give strace -ttt".into()),
        (run.logs.len() > run.roots && !run.is_dated()).then(|| {
            "the order of calls among the files is unknown, so each child is taken to run first; give strace -ttt"
                .into()
        }),
        (counts.forgotten > 0).then(|| {
            let forgotten = text::counted(counts.forgotten, "idle process");
            format!("stopped following {forgotten}, since too many were alive at once")
        }),
    ];
    gaps.into_iter().flatten()
}
