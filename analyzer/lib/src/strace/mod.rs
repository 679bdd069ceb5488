//! Makes a trace from the logs of strace, in two passes and bounded memory. `docs/reference/strace.md` is the manual.

mod calls;
mod claims;
mod clock;
mod convert;
mod files;
mod input;
mod machine;
mod merge;
mod plan;
mod process;
mod reader;
mod staging;
mod stream;
mod survey;
mod syntax;
mod syscall;
#[cfg(test)]
mod tests;
mod values;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail};

use self::input::{BUFFER_BYTES, Lines, Monitor, Tee};
use self::plan::{Log, Run};
use self::reader::Reader;
use self::staging::Staging;
use self::survey::Survey;
use crate::progress::Progress;
use crate::text;

/// The command whose log tells the most.
pub const ADVISED_COMMAND: &str = "strace -f -ttt -T -y -o job.strace COMMAND";
/// A run with more files than this has its compressed ones unpacked first, since each decoder takes memory.
const MOST_DECODERS: usize = 256;

pub struct Import<'a> {
    /// `-` is standard input.
    pub logs: &'a [PathBuf],
    pub output: &'a Path,
    /// Where strace was started, for logs that do not tell.
    pub directory: Option<&'a Path>,
    /// Set from outside to make the import fail soon.
    pub stop: &'a AtomicBool,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub logs: u64,
    pub processes: u64,
    /// Reads and writes.
    pub transfers: u64,
    /// An earlier import of one of the logs gave way to this one.
    pub replaced: bool,
    pub warnings: Vec<String>,
}

impl Import<'_> {
    /// Adds the logs to the trace. If it fails, the trace is as it was.
    pub fn run(&self) -> Result<Imported> {
        let cannot_write = || format!("cannot write to {}", text::path(self.output));
        let staging = Staging::for_directory(self.output).with_context(cannot_write)?;
        let total: u64 = self.logs.iter().filter_map(|log| fs::metadata(log).ok()).map(|file| file.len()).sum();
        let watch = Monitor { progress: Progress::over_bytes("importing", total.saturating_mul(2)), stop: self.stop };

        let mut logs = Vec::with_capacity(self.logs.len());
        for name in self.logs {
            let log = survey(name, &staging, &watch).with_context(|| cannot_read(name))?;
            // A thread that made none of the chosen calls leaves such a file under -ff.
            let is_silent_thread = plan::split_name(name).is_some() && log.survey.skipped == 0 && self.logs.len() > 1;
            if log.survey.calls == 0 && !is_silent_thread {
                let cause = if log.length == 0 { "is empty" } else { "is not an strace log of single calls" };
                bail!("{} {cause}\nmake one with: {ADVISED_COMMAND}", text::path(name));
            }
            logs.push(log);
        }
        let mut summary = Imported::default();
        for name in plan::drop_copies(&mut logs) {
            summary.warnings.push(format!("{} repeats another log, and counts once", text::path(name)));
        }
        summary.logs = logs.len() as u64;

        let mut runs = plan::runs(logs);
        let surroundings = convert::Surroundings::new(&runs, self.directory)?;
        let mut previous_end = None;
        for run in &mut runs {
            if !run.is_dated() {
                run.start = plan::undated_start(run, previous_end);
            }
            if run.logs.len() > MOST_DECODERS {
                unpack(run, &staging, &watch)?;
            }
            previous_end =
                previous_end.max(Some(convert::run(run, &surroundings, &staging.fresh, &watch, &mut summary)?));
        }
        let identities = runs.iter().flat_map(|run| &run.logs).map(|log| log.survey.identity);
        summary.replaced = staging.commit(identities).with_context(cannot_write)?;
        Ok(summary)
    }
}

fn cannot_read(log: &Path) -> String {
    format!("cannot read {}", text::path(log))
}

fn survey<'a>(name: &'a Path, staging: &Staging, watch: &Monitor) -> io::Result<Log<'a>> {
    let take = |text, buffer_bytes| {
        Survey::take(&mut Reader::new(Lines::new(text, buffer_bytes)), plan::split_name(name).map(|(_, pid)| pid))
    };
    let is_stdin = name == Path::new("-");
    let (survey, metadata, copy) = if !is_stdin && name.is_file() {
        let metadata = fs::metadata(name)?;
        let buffer_bytes = BUFFER_BYTES.min(metadata.len() as usize + 1);
        (take(input::open(name, metadata.len(), watch)?, buffer_bytes)?, metadata, None)
    } else {
        let source: Box<dyn Read> = if is_stdin { Box::new(io::stdin().lock()) } else { Box::new(File::open(name)?) };
        let (copy, path) = staging.scratch_file()?;
        (take(input::text_of(Tee { source, copy })?, BUFFER_BYTES)?, fs::metadata(&path)?, Some(path))
    };
    let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().min(1 << 62) as u64;
    Ok(Log { name, copy, length: metadata.len(), modified, survey })
}

fn unpack(run: &mut Run, staging: &Staging, watch: &Monitor) -> Result<()> {
    for log in &mut run.logs {
        let name = log.name;
        let mut unpack = || {
            if input::is_gzip(log.path())? {
                let copy = staging.keep(input::open(log.path(), log.length, watch)?)?;
                log.length = fs::metadata(&copy)?.len();
                log.copy = Some(copy);
            }
            io::Result::Ok(())
        };
        unpack().with_context(|| format!("cannot unpack {}", text::path(name)))?;
    }
    Ok(())
}
