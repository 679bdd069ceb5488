//! Reads the records that `ckptrace job` keeps in its trace, and makes the lines that resume it from here.

use std::fs::{self, File, TryLockError};
use std::io::Read;
use std::path::Path;

use crate::model::report::{Record, Start, Supervision, job_words};
use crate::text;

pub const RECORD_SUFFIX: &str = ".job";
/// A year of checkpoints a minute takes less.
const MAX_RECORD_BYTES: u64 = 256 << 20;

impl Record {
    /// The records in the trace directories among `sources`.
    pub fn all_in(sources: &[impl AsRef<Path>]) -> Vec<Self> {
        let entries = sources.iter().flat_map(fs::read_dir).flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        let paths = paths.filter(|path| path.as_os_str().as_encoded_bytes().ends_with(RECORD_SUFFIX.as_bytes()));
        paths.filter(|path| path.is_file()).filter_map(|path| Self::read(&path)).collect()
    }

    /// A line that a kill or a full disk has cut is passed over.
    fn read(path: &Path) -> Option<Self> {
        let (file, mut bytes) = (File::open(path).ok()?, Vec::new());
        let is_running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        file.take(MAX_RECORD_BYTES).read_to_end(&mut bytes).ok()?;
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let start: Start = serde_json::from_slice(lines.next()?).ok()?;
        let standings = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        (!start.command.is_empty()).then_some(Self { start, standings, is_running })
    }
}

impl Supervision {
    pub fn read(sources: &[impl AsRef<Path>]) -> Option<Self> {
        Self::of(Record::all_in(sources))
    }

    /// The latest run's line with these `options`, to type in any directory. `variables` are assignments for a shell.
    pub fn line(&self, variables: &str, options: &[String]) -> Option<String> {
        let Start { directory, command, .. } = self.start();
        let is_there = std::env::current_dir().is_ok_and(|here| here == Path::new(directory));
        let go_there = if is_there { String::new() } else { format!("cd {} && ", text::shell_word(directory)) };
        let words = job_words(options, command);
        let is_exact = words.iter().chain((!is_there).then_some(directory)).all(|word| text::is_utf8(word));
        is_exact.then(|| format!("{go_there}{variables}{}", text::shell_line(words)))
    }

    pub fn can_resume(&self) -> bool {
        !self.is_running() && self.exit_status() != Some(0) && Path::new(&self.start().folder).is_dir()
    }

    pub fn resume_line(&self) -> Option<String> {
        self.line("", &self.options_to_go_on()).filter(|_| self.can_resume())
    }
}

/// The message for a folder with no trace, which may be the folder of a `ckptrace job`.
pub fn nothing_in(path: &Path) -> String {
    let within = path.join("trace");
    let hint = Supervision::read(&[&within]).map(|_| format!("; its job's is {}", text::shell_path(&within)));
    format!("{} holds no trace: it has no .trace file{}", text::path(path), hint.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::supervision::tests::record;

    #[test]
    fn the_line_resumes_from_any_directory_and_only_a_job_that_can_go_on() {
        let line = |change: &dyn Fn(&mut Record)| {
            let mut record = record(0.0, "/", "--every=5s", &["1+"]);
            change(&mut record);
            Supervision::of(vec![record]).unwrap().resume_line()
        };
        let with = |more: &str| Some(format!("ckptrace job '--every=5s' {more}-- ./app 'a b'"));
        assert_eq!(line(&|_| ()), with(""));
        assert_eq!(line(&|it| it.start.directory = "/a;b".into()), with("").map(|it| format!("cd '/a;b' && {it}")));
        assert_eq!(line(&|it| it.start.named += "-7"), with("--dir ckptrace-job-7 "));
        assert_eq!(line(&|it| it.standings[0].exit_status = Some(3)), with("--retry "));
        assert_eq!(line(&|it| it.standings[0].exit_status = Some(0)), None);
        assert_eq!(line(&|it| it.is_running = true), None);
        assert_eq!(line(&|it| it.start.command.push(text::from_bytes(b"\xff"))), None);
    }

    #[test]
    fn a_cut_record_gives_what_it_has_and_other_files_nothing() {
        let trace = tempfile::tempdir().unwrap();
        fs::write(trace.path().join("a.job"), "{\"command\":[\"app\"]}\n{\"exit_status\":3}\n{\"kept\":[{\"na")
            .unwrap();
        fs::write(trace.path().join("b.job"), "#!/bin/sh\n").unwrap();
        fs::write(trace.path().join("c.job"), "{}\n").unwrap();
        let job = Supervision::read(&[trace.path()]).unwrap();
        assert_eq!((job.job_words().join(" "), job.exit_status()), ("ckptrace job -- app".into(), Some(3)));
    }
}
