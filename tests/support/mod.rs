//! What the suites share: a sandbox for each test, and ways to declare tests that need outside programs.

pub mod cases;
pub mod events;
pub mod glibc;
pub mod handmade;
pub mod hooks;
pub mod job;
pub mod losses;
pub mod needs;
pub mod python;
pub mod synthetic;
pub mod tools;
pub mod witness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;
use serde_json::Value;
use tempfile::TempDir;

pub const CKPTRACE: &str = env!("CARGO_BIN_EXE_ckptrace");

/// `trials![plain, other: ["gfortran"]]`: a trial for each function, ignored if a program that it needs is missing.
macro_rules! trials {
    ($($test:ident $(: [$($program:literal),*])?),* $(,)?) => {
        vec![$($crate::support::trial_if(
            $crate::support::needs::programs(&[$($($program),*)?]),
            format!("{}::{}", module_path!().trim_start_matches("e2e::"), stringify!($test)),
            $test,
        )),*]
    };
}

/// A trial that runs only if its `needs` are met. [`needs`] says what becomes of it otherwise.
pub fn trial_if(needs: impl Into<needs::Needs>, name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    needs.into().trial(name, test)
}

/// A path under the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A working directory with its own home and ring directory. `CKPTRACE_KEEP_SANDBOX=1` leaves it behind.
pub struct Sandbox {
    root: TempDir,
    pub dir: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let keep = std::env::var_os("CKPTRACE_KEEP_SANDBOX").is_some();
        let root = tempfile::Builder::new().prefix("ckptrace-test-").disable_cleanup(keep).tempdir().unwrap();
        for folder in ["work", "home", "shm"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self { dir: root.path().join("work").canonicalize().unwrap(), root }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn size(&self, name: &str) -> u64 {
        fs::metadata(self.path(name)).unwrap().len()
    }

    pub fn ring_directory(&self) -> PathBuf {
        self.root.path().join("shm")
    }

    pub fn rings(&self) -> Vec<PathBuf> {
        fs::read_dir(self.ring_directory()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// `program`, to be run in the sandbox with a bare environment and `ckptrace` on its `PATH`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        let ours = Path::new(CKPTRACE).parent().unwrap().to_owned();
        let mut command = Command::new(program);
        command.current_dir(&self.dir).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&inherited))).unwrap());
        command.env("HOME", self.root.path().join("home")).env("CKPTRACE_SHM_DIR", self.ring_directory());
        command.envs(glibc::Glibc::chosen().map(|glibc| ("GCONV_PATH", glibc.converters())));
        command
    }

    pub fn try_ckptrace(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.command("timeout").args(["-s", "KILL", "300", CKPTRACE]).args(args))
    }

    pub fn ckptrace(&self, args: &[&str]) -> Outcome {
        self.try_ckptrace(args).succeeded()
    }

    /// The result of a command that is given `--format json`.
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ckptrace(&[args, &["--format", "json"]].concat()).stdout).unwrap()
    }

    pub fn report(&self, trace: &str) -> Value {
        self.json(&["report", trace])
    }

    /// Traces `command` into `trace`, and returns the report.
    pub fn trace(&self, command: &[&str]) -> Value {
        self.ckptrace(&[&["run", "-o", "trace", "--"], command].concat());
        self.report("trace")
    }

    pub fn try_shell(&self, script: &str) -> Outcome {
        Outcome::of(self.command("timeout").args(["-s", "KILL", "300", "bash", "-euo", "pipefail", "-c", script]))
    }

    pub fn shell(&self, script: &str) -> Outcome {
        self.try_shell(script).succeeded()
    }

    /// Builds `tests/programs/<source>` into `./<its stem>`. `flags` come last, so they may name another output.
    pub fn compile(&self, source: &str, flags: &[&str]) {
        match glibc::Glibc::chosen() {
            Some(glibc) => glibc.compile(self, source, flags),
            None => self.compile_with(self.compiler_for(source), source, flags),
        }
    }

    pub fn compiler_for(&self, source: &str) -> Command {
        self.command(match source.rsplit('.').next() {
            Some("cpp") => "g++",
            Some("f90") => "gfortran",
            _ => "gcc",
        })
    }

    pub fn compile_with(&self, mut compiler: Command, source: &str, flags: &[&str]) {
        let source = in_repository("tests/programs").join(source);
        compiler.args(["-O1", "-Wall", "-Wextra", "-Werror", "-pthread"]).arg(&source);
        Outcome::of(compiler.arg("-o").arg(source.file_stem().unwrap()).args(flags)).succeeded();
    }

    /// The entry of `report` for the file `name` in the sandbox.
    #[track_caller]
    pub fn file<'a>(&self, report: &'a Value, name: &str) -> &'a Value {
        let files = list(&report["files"]);
        let found = files.iter().find(|file| file["path"].as_str() == self.path(name).to_str());
        let paths = || files.iter().map(|file| &file["path"]).collect::<Vec<_>>();
        found.unwrap_or_else(|| panic!("{name} is not among {:?}", paths()))
    }
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: std::process::ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self {
            status,
            stdout: String::from_utf8_lossy(&stdout).into(),
            stderr: String::from_utf8_lossy(&stderr).into(),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert!(self.status.success(), "{}\nstdout:\n{}\nstderr:\n{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Checks for a clean failure whose message has `cause` in it.
    #[track_caller]
    pub fn failed_with(self, cause: &str) -> Self {
        assert!(matches!(self.status.code(), Some(1 | 2)) && self.stderr.contains(cause), "not {cause:?}: {self:#?}");
        self
    }
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no whole number"))
}

#[track_caller]
pub fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A test of a `T`, with its name.
pub type Named<T> = (&'static str, fn(&T));

/// The seeds of generated cases: the first `usual` ones, or those in `CKPTRACE_TEST_SEEDS`.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("CKPTRACE_TEST_SEEDS") else { return 0..usual };
    let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.filter(|seeds| !seeds.is_empty()).expect("CKPTRACE_TEST_SEEDS is a range such as 0..1000")
}
