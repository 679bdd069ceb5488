//! Tells the trace what only the supervisor knows: its own command, and which checkpoints it keeps.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::Options;
use super::folder::Folder;
use super::state::{Saved, State};
use crate::capture::stream;
use crate::messages::warn;
use crate::model::{Kept, RECORD_SUFFIX, Standing, Start};
use crate::{private, text};

/// The job goes on without one that cannot be written.
pub struct Record {
    file: Option<File>,
    written: Option<Standing>,
}

impl Record {
    pub fn begin(options: &Options, folder: &Folder, state: &State) -> Self {
        let words = |words: &[OsString]| words.iter().map(|word| text::from_path(Path::new(word))).collect();
        let (typed, now) = (Vec::from_iter(std::env::args_os()), stream::now());
        let start = Start {
            at: now as f64 / 1e9,
            options: words(typed_options(&typed, &options.command)),
            command: words(&options.command),
            directory: text::from_path(state.directory.path()),
            folder: text::from_path(&folder.path),
            named: text::from_path(&folder.named),
            is_stock: options.stock,
            is_launch: state.checkpoints.is_empty(),
        };
        let path = folder.trace().join(format!("{now}{RECORD_SUFFIX}"));
        let create = || {
            private::create_dir_all(&folder.trace())?;
            let mut file = private::file_options().append(true).create_new(true).open(&path)?;
            // By this `status` knows that the job lives while it has no process. Not every file system has locks.
            _ = file.lock();
            append(&mut file, "", &start).map(|()| file)
        };
        let file = create().inspect_err(|cause| warn(format_args!("cannot write {}: {cause}", text::path(&path))));
        Self { file: file.ok(), written: None }
    }

    /// For a `state` that has been saved.
    pub fn note(&mut self, state: &State) {
        let kept = |saved: &Saved| Kept { name: Folder::name_of(saved.number), has_passed: saved.has_passed };
        let standing = Standing {
            kept: state.checkpoints.iter().map(kept).collect(),
            every_s: state.every_s,
            mtbf_s: state.mtbf_s,
            exit_status: state.status,
        };
        if let Some(file) = self.file.as_mut().filter(|_| self.written.as_ref() != Some(&standing)) {
            // The newline comes first, so that a line that a full disk has cut spoils no other.
            self.written = append(file, "\n", &standing).is_ok().then_some(standing);
        }
    }
}

/// It is synced, since a lost node must not leave the trace naming a checkpoint that has been removed.
fn append(file: &mut File, lead: &str, line: &impl Serialize) -> io::Result<()> {
    file.write_all(format!("{lead}{}", serde_json::to_string(line)?).as_bytes())?;
    file.sync_data()
}

/// The words of `typed` between `ckptrace job` and the `command`.
fn typed_options<'a>(typed: &'a [OsString], command: &[OsString]) -> &'a [OsString] {
    match typed.strip_suffix(command).and_then(|before| before.get(2..)).unwrap_or_default() {
        [options @ .., last] if last == "--" => options,
        options => options,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_end_where_the_command_begins() {
        let words = |line: &str| Vec::from_iter(line.split_whitespace().map(OsString::from));
        for (typed, due) in [("app -- x", ""), ("-- app -- x", ""), ("--dir job app -- x", "--dir job")] {
            assert_eq!(typed_options(&words(&format!("ckptrace job {typed}")), &words("app -- x")), words(due));
        }
    }
}
