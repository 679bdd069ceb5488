//! Checks whether this machine can trace a job. Nothing is assumed that can be tried.

mod kernel;
mod machine;
mod software;

use std::ffi::OsString;
use std::path::Path;

use super::mpi::Mpi;
use super::target::{self, Obstacle};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Good,
    /// Tracing works, but something may not go as the user expects.
    Warning,
    Failure,
}

/// What one check found.
pub struct Diagnosis {
    pub verdict: Verdict,
    pub found: String,
    pub cure: Option<String>,
}

impl Diagnosis {
    fn good(found: impl Into<String>) -> Self {
        Self { verdict: Verdict::Good, found: found.into(), cure: None }
    }

    fn warning(found: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warning, found: found.into(), cure: Some(cure.into()) }
    }

    fn failure(found: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { verdict: Verdict::Failure, ..Self::warning(found, cure) }
    }
}

/// Each subject with its diagnosis, for a job that would trace `command`, which may be empty, into `dir`. The job may
/// be launched with the plugin for `several_nodes`.
pub fn examine(dir: &Path, command: &[OsString], several_nodes: bool) -> Vec<(&'static str, Diagnosis)> {
    let mpi = Mpi::find(command);
    let checks = [
        ("library", Some(machine::library(dir))),
        ("kernel", Some(kernel::features())),
        ("shared memory", Some(machine::shared_memory())),
        ("leftover rings", machine::leftover_rings()),
        ("trace directory", Some(machine::trace_directory(dir))),
        ("ptrace", Some(machine::ptrace())),
        ("DMTCP", Some(software::dmtcp(command))),
        ("MANA", software::mana(command)),
        ("MPI", Some(software::mpi(mpi.as_ref()))),
        ("Slurm", software::slurm(mpi.as_ref(), command)),
        ("several nodes", software::several_nodes(command, several_nodes)),
        ("program", program(command)),
    ];
    checks.into_iter().filter_map(|(subject, diagnosis)| Some((subject, diagnosis?))).collect()
}

fn program(command: &[OsString]) -> Option<Diagnosis> {
    let first = command.first()?;
    let not_found = |found: String| Diagnosis::failure(found, "check its path, and that it is executable");
    if which::which(first).is_err() {
        return Some(not_found(format!("cannot run {}", text::path(first.as_ref()))));
    }
    let Some(program) = target::application(command) else {
        let found = format!("found no program among the arguments of {}", text::path(first.as_ref()));
        return Some(Diagnosis { verdict: Verdict::Warning, ..not_found(found) });
    };
    Some(match Obstacle::of(&program) {
        Some(obstacle) => {
            Diagnosis::failure(format!("{} is {}", text::path(&program), obstacle.reason()), obstacle.cure())
        }
        None => Diagnosis::good(format!("{} can be traced", text::path(&program))),
    })
}
