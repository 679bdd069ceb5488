//! A job's folder with its journals, and a tree of files that the job changes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ckptrace_analyzer::internals::{Journals, Undone};

use super::SINCE;
use crate::support::{Outcome, Sandbox};

pub const AMPLE: u64 = 1 << 30;

pub struct Scene {
    pub sandbox: Sandbox,
    pub journals: Journals,
}

/// Shell functions for the supervisor's part: `begin_journal`, and `undo SINCE`.
pub fn steps() -> String {
    let program = std::env::current_exe().unwrap();
    format!("undo() {{ {SINCE}=$1 '{}'; }}\nbegin_journal() {{ undo next; }}\n", program.display())
}

impl Scene {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        ["tree", "job"].iter().for_each(|folder| fs::create_dir(sandbox.path(folder)).unwrap());
        Self { journals: Journals::of(&sandbox.path("job")), sandbox }
    }

    pub fn begin(&self, max_bytes: u64) -> u64 {
        let number = self.journals.prepare(&[]).unwrap();
        self.journals.activate(number, "images", max_bytes).unwrap();
        number
    }

    /// Runs a script in the tree, as someone who is not the job.
    #[track_caller]
    pub fn outside(&self, script: &str) -> Outcome {
        self.sandbox.shell(&format!("cd tree; {script}"))
    }

    /// Runs a script in the tree, as the job.
    #[track_caller]
    pub fn run(&self, script: &str) -> Outcome {
        self.run_with(&[], script)
    }

    #[track_caller]
    pub fn run_with(&self, options: &[&str], script: &str) -> Outcome {
        let mut command = self.sandbox.command("timeout");
        command.args(["-s", "KILL", "300", "ckptrace", "run", "-q", "-o", "../trace"]).args(options);
        command.args(["--", "bash", "-euc", script]).env("CKPTRACE_JOB", self.sandbox.path("job"));
        Outcome::of(command.current_dir(self.sandbox.path("tree"))).succeeded()
    }

    pub fn undo(&self, since: u64) -> Undone {
        self.journals.undo(since, &self.sandbox.path("trace")).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path("tree").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn tree(&self) -> Snapshot {
        snapshot(&self.sandbox.path("tree"))
    }

    pub fn kept(&self) -> Snapshot {
        snapshot(&self.sandbox.path("job/kept"))
    }
}

pub type Snapshot = BTreeMap<PathBuf, Node>;

#[derive(PartialEq)]
pub struct Node {
    /// With the kind.
    pub mode: u32,
    /// A file's, or the target of a symlink.
    pub bytes: Vec<u8>,
    /// Of a regular file.
    pub modified: Option<(i64, i64)>,
    /// The first of its names.
    pub first_name: PathBuf,
}

impl Node {
    pub fn forget_contents(&mut self) {
        (self.bytes, self.modified) = Default::default();
    }
}

impl std::fmt::Debug for Node {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { mode, bytes, modified, first_name } = self;
        write!(to, "{mode:o} {modified:?} {first_name:?}, {} bytes: {:?}", bytes.len(), &bytes[..bytes.len().min(12)])
    }
}

fn snapshot(root: &Path) -> Snapshot {
    let (mut paths, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().map(Result::unwrap) {
            folders.extend(entry.file_type().unwrap().is_dir().then(|| entry.path()));
            paths.push(entry.path());
        }
    }
    paths.sort();
    let mut first_names = BTreeMap::new();
    let node = |path: PathBuf| {
        let (found, name) = (fs::symlink_metadata(&path).unwrap(), path.strip_prefix(root).unwrap().to_owned());
        let target = || fs::read_link(&path).unwrap_or_default().into_os_string().into_vec();
        let bytes = if found.is_file() { fs::read(&path).unwrap() } else { target() };
        let modified = found.is_file().then(|| (found.mtime(), found.mtime_nsec()));
        let first_name = if found.is_file() { first_names.entry(found.ino()).or_insert(name.clone()) } else { &name };
        (name.clone(), Node { mode: found.mode(), bytes, modified, first_name: first_name.clone() })
    };
    paths.into_iter().map(node).collect()
}

#[track_caller]
pub fn assert_same(now: &Snapshot, due: &Snapshot, context: &str) {
    for path in now.keys().chain(due.keys()) {
        assert_eq!(now.get(path), due.get(path), "{path:?}, {context}");
    }
}
