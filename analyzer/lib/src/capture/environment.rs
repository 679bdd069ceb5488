//! The variables that turn tracing on.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ckptrace_shared::programs::{base_name, rank_in_environment};
use ckptrace_shared::ranks::may_be_typed_in_task;
use ckptrace_shared::settings;
use clap::builder::{PathBufValueParser, TypedValueParser};
use nix::unistd::{AccessFlags, access};

use super::environ;
use super::library::{self, Library};
use crate::{checkpoint_files, private, text};

pub const PRELOAD: &str = "LD_PRELOAD";

/// What to record, and where.
#[derive(Default, clap::Args)]
pub struct Options {
    /// The trace directory; an existing trace is added to [default: $CKPTRACE_DIR, else ckptrace-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Record only the paths that match, and checkpoints; * and ? are wildcards; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = PathBufValueParser::new().try_map(pattern))]
    pub include: Vec<PathBuf>,
    /// Leave out the paths that match; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = PathBufValueParser::new().try_map(pattern))]
    pub exclude: Vec<PathBuf>,
    /// Past this much trace, a process records only its checkpoints [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_size: Option<u64>,
    /// The variable that holds a process's rank, for a launcher that ckptrace does not know
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub rank_var: Option<String>,
    /// The application's own checkpoint files, such as 'restart.*', for the trace to remember; may be repeated.
    /// 'none' turns recognition off [default: they are recognised]
    #[arg(long, value_name = "GLOB", value_parser = checkpoint_files::parse)]
    pub checkpoint_files: Vec<String>,
}

fn pattern(typed: PathBuf) -> Result<PathBuf, &'static str> {
    let has_colon = typed.as_os_str().as_bytes().contains(&b':');
    (!has_colon).then_some(typed).ok_or("repeat the option for several patterns, and write ? for a colon in a name")
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    settings::parse_size(text.as_bytes()).ok_or("expected a size such as 500M or 2GiB")
}

fn variable_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().trim_start_matches('$');
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| name.into()).ok_or("expected the name of a variable, such as PMI_RANK")
}

/// A trace directory and a library, both ready, and the variables that lead a job to them.
pub struct Setup {
    pub dir: PathBuf,
    pub library: Library,
    pub variables: Vec<(&'static str, OsString)>,
}

impl Setup {
    /// Gives `command` this process's environment with the variables set.
    pub fn pass_on(&self, command: &mut Command) {
        self.pass_on_without(command, &[]);
    }

    /// As [`Self::pass_on`], less this process's own values of the variables `dropped`.
    pub fn pass_on_without(&self, command: &mut Command, dropped: &[&str]) {
        let is_dropped = |entry: &[u8]| dropped.iter().any(|name| entry.starts_with(format!("{name}=").as_bytes()));
        let entries = environ::entries().into_iter().filter(|entry| !is_dropped(entry));
        environ::replace_for(command, with(entries.collect(), &self.variables, Some(&self.library)));
    }
}

/// Gives `command` this process's environment with `variables` set, each in its place or else at the end.
pub fn set_for(command: &mut Command, variables: &[(&str, OsString)]) {
    environ::replace_for(command, with(environ::entries(), variables, None));
}

fn with(mut entries: Vec<Vec<u8>>, variables: &[(&str, OsString)], tracer: Option<&Library>) -> Vec<Vec<u8>> {
    for (name, value) in variables {
        let start = [name.as_bytes(), b"="].concat();
        let mut is_set = false;
        for entry in entries.iter_mut().filter(|entry| entry.starts_with(&start)) {
            // Of repeated entries `getenv` takes the first and the loader the last, so each keeps its own list.
            let preloads = |tracer: &Library| {
                joined(others_in(&entry[start.len()..]).into_iter().chain([tracer.path.clone().into()]))
            };
            let own = tracer.filter(|_| *name == PRELOAD).and_then(preloads);
            *entry = [&start, own.as_ref().unwrap_or(value).as_bytes()].concat();
            is_set = true;
        }
        entries.extend((!is_set).then(|| [&start, value.as_bytes()].concat()));
    }
    entries
}

impl Options {
    /// The trace directory as the user named it.
    pub fn dir(&self) -> PathBuf {
        self.output
            .clone()
            .or_else(|| variable(settings::DIR).map(PathBuf::from))
            .unwrap_or(settings::DEFAULT_DIR.into())
    }

    pub fn prepare(&self) -> Result<Setup> {
        let named = self.dir();
        let dir = writable_dir(&named).with_context(|| format!("cannot write a trace in {}", text::path(&named)))?;
        checkpoint_files::keep_in(&dir, &self.checkpoint_files)
            .with_context(|| format!("cannot write in {}", text::path(&named)))?;
        let library = library::place(Some(&dir))?;
        // Last, because some preloads, such as AddressSanitizer, refuse to be anything but first.
        let preloads = joined(other_preloads().into_iter().chain([library.path.clone().into()]));
        let variables = [
            (PRELOAD, preloads),
            (settings::DIR, Some(dir.clone().into())),
            (settings::INCLUDE, patterns(&self.include)),
            (settings::EXCLUDE, patterns(&self.exclude)),
            (settings::MAX_SIZE, self.max_size.map(|bytes| bytes.to_string().into())),
            (settings::RANK_VAR, self.rank_var.clone().map(OsString::from)),
        ];
        let variables = variables.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok(Setup { dir, library, variables })
    }

    /// The rank that a launcher gave this process.
    pub fn own_rank(&self) -> Option<u32> {
        let all: Vec<_> = std::env::vars_os().collect();
        let value = |name: &[u8]| all.iter().find(|(key, _)| key.as_bytes() == name).map(|(_, value)| value.as_bytes());
        let chosen = self.rank_var.as_ref().map(String::as_bytes).or_else(|| value(settings::RANK_VAR.as_bytes()));
        rank_in_environment(value, chosen).filter(|&rank| rank > 0 || !may_be_typed_in_task(value, std::process::id()))
    }
}

/// In the shell of `srun --pty`, the variable that tells the tracer that nothing is a rank for being in task 0.
pub fn lineage_of_shell() -> Option<(&'static str, OsString)> {
    let is_in_shell = variable("SLURM_PTY_PORT").is_some() && variable(settings::LINEAGE).is_none();
    // No stream, any leader, rank 0, and no standing.
    is_in_shell.then(|| (settings::LINEAGE, format!("0,{:x},0,0", fastrand::u64(1..)).into()))
}

/// The value of a variable, unless it is unset or empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn writable_dir(dir: &Path) -> std::io::Result<PathBuf> {
    private::create_dir_all(dir)?;
    access(dir, AccessFlags::W_OK | AccessFlags::X_OK)?;
    dir.canonicalize()
}

/// The entries of `LD_PRELOAD` that are not ours.
pub fn other_preloads() -> Vec<OsString> {
    others_in(variable(PRELOAD).unwrap_or_default().as_bytes())
}

fn others_in(preload: &[u8]) -> Vec<OsString> {
    let entries = preload.split(|byte| b" :".contains(byte));
    let others = entries.filter(|entry| !entry.is_empty() && base_name(entry) != settings::LIBRARY_NAME.as_bytes());
    others.map(|entry| OsString::from_vec(entry.into())).collect()
}

/// A colon-separated list; `None` if it would be empty.
pub fn joined(entries: impl IntoIterator<Item = OsString>) -> Option<OsString> {
    Some(entries.into_iter().collect::<Vec<_>>().join(OsStr::new(":"))).filter(|list| !list.is_empty())
}

/// The tracer matches absolute paths with their links resolved, so `./data` must become one.
fn patterns(typed: &[PathBuf]) -> Option<OsString> {
    joined(typed.iter().map(|pattern| {
        let is_anchored = pattern.is_absolute() || pattern.starts_with(".") || pattern.starts_with("..");
        let resolved = pattern.ancestors().filter(|_| is_anchored).find_map(|folder| {
            let rest = pattern.strip_prefix(folder).ok()?;
            Some(folder.canonicalize().ok()?.components().chain(rest.components()).collect::<PathBuf>())
        });
        resolved.unwrap_or_else(|| pattern.clone()).into()
    }))
}

/// This binary under another `name`. Under its own, the tracer would leave it alone.
pub fn traceable_self(name: &str) -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(name);
    Ok(command)
}
