//! Tells a program that has ended from one that was killed. A launcher gives a status for both.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use ckptrace_shared::programs::ProgramKind;

use crate::model::{self, Process, Role, State};

/// A program that dies of one of these would do so again.
const OWN_FAULTS: [i32; 6] = [libc::SIGILL, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV, libc::SIGPIPE];

/// As a shell gives it.
pub fn code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Whether the run that began at `start`, in seconds since the Unix epoch, came to `status` by a kill from outside.
pub fn is_by_kill(status: ExitStatus, trace: &Path, start: f64) -> bool {
    let report = model::analyze(&[trace], &model::Options::default()).unwrap_or_default();
    let is_of_run =
        |process: &Process| process.start_s.zip(report.started_at).is_none_or(|(its, all)| all + its >= start);
    let processes: Vec<_> = report.processes.iter().filter(is_of_run).collect();
    judge(status, &Vec::from_iter(&processes))
}

fn judge(status: ExitStatus, processes: &[&Process]) -> bool {
    if let Some(signal) = status.signal() {
        return !OWN_FAULTS.contains(&signal);
    }
    let code = code(status);
    if code == 0 {
        // Hydra now and then gives 0 for a job whose ranks were killed.
        let launchers = Vec::from_iter(processes.iter().filter(|process| process.role == Role::Launcher));
        let is_killed_rank = |process: &&Process| process.role == Role::Rank && process.state == State::Killed;
        let saw_nothing = |launcher: &&&Process| launcher.exit_status == Some(0) || launcher.state == State::Replaced;
        return !launchers.is_empty() && launchers.iter().all(saw_nothing) && processes.iter().any(is_killed_rank);
    }
    // A script that outlives its launcher only passes that status on.
    let launchers =
        Vec::from_iter(processes.iter().filter(|it| it.role == Role::Launcher && it.exit_status == Some(code)));
    let passes_on = |script: &Process| launchers.iter().any(|it| it.host == script.host && it.end_s < script.end_s);
    // When one rank gives up, its launcher kills the others.
    let gave_it = |process: &&Process| match ProgramKind::of(process.program.as_bytes()) {
        ProgramKind::Application => process.exit_status == Some(code),
        ProgramKind::Wrapper => process.exit_status == Some(code) && code < 128 && !passes_on(process),
        _ => false,
    };
    let any_killed = processes.iter().any(|process| matches!(process.state, State::Killed | State::Incomplete));
    // A shell adds 128 to a signal's number, and mpiexec does not.
    let signal = i32::from(code % 128);
    let is_killed_in_exec = [libc::SIGKILL, libc::SIGTERM].contains(&signal) && any_vanished(processes);
    (any_killed || is_killed_in_exec) && !processes.iter().any(gave_it) && !OWN_FAULTS.contains(&signal)
}

/// Whether a process began an `exec`, and its new program never showed.
fn any_vanished(processes: &[&Process]) -> bool {
    let with = |is_replaced| processes.iter().filter(move |it| (it.state == State::Replaced) == is_replaced);
    let ended: HashSet<_> = with(false).map(|it| (&it.host, it.pid)).collect();
    with(true).any(|it| !ended.contains(&(&it.host, it.pid)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kill_is_told_from_a_failure() {
        let (exit, signal) = (|code: i32| ExitStatus::from_raw(code << 8), ExitStatus::from_raw);
        // The processes are listed from the last to end to the first.
        for (status, ends, due) in [
            (signal(libc::SIGKILL), &[][..], true),
            (signal(libc::SIGSEGV), &[("app", None)], false),
            (exit(9), &[("app", Some(9))], false),
            (exit(9), &[("mpiexec", Some(9)), ("app", None), ("app", None)], true),
            (exit(11), &[("mpiexec", Some(11)), ("app", None), ("app", None)], false),
            (exit(3), &[("mpiexec", Some(3)), ("app", Some(3)), ("app", None)], false),
            (exit(3), &[("mpiexec", Some(3)), ("sh", Some(3)), ("app", None)], false),
            (exit(9), &[("sh", Some(9)), ("mpiexec", Some(9)), ("app", None)], true),
            (exit(3), &[("sh", Some(3)), ("mpiexec", Some(3)), ("sh", Some(3)), ("app", None)], false),
            (exit(3), &[("sh", Some(3)), ("mpiexec", Some(3)), ("app", Some(3)), ("app", None)], false),
            (exit(3), &[("sh", Some(3)), ("mpiexec", Some(9)), ("app", None)], false),
            (exit(9), &[("mpiexec", Some(9)), ("in exec", None)], true),
            (exit(3), &[("mpiexec", Some(3)), ("in exec", None)], false),
            (exit(137), &[("sh", Some(137)), ("app", None)], true),
            (exit(255), &[("mpiexec", Some(255))], false),
            (exit(0), &[("mpiexec", Some(0)), ("app", None)], true),
            (exit(0), &[("mpiexec", Some(0)), ("app", Some(0))], false),
            (exit(0), &[("sh", Some(0)), ("mpiexec", Some(9)), ("app", None)], false),
            (exit(0), &[("sh", Some(0)), ("app", None)], false),
        ] {
            let process = |(&(program, exit_status), pid): (&(&str, Option<u8>), u32)| {
                let state = match exit_status {
                    Some(_) => State::Exited,
                    None if program == "in exec" => State::Replaced,
                    None => State::Killed,
                };
                let end_s = Some(100.0 - f64::from(pid));
                let role = if program == "mpiexec" { Role::Launcher } else { Role::Rank };
                Process { role, program: program.into(), exit_status, state, pid, end_s, ..Process::default() }
            };
            let processes: Vec<_> = ends.iter().zip(1..).map(process).collect();
            assert_eq!(judge(status, &Vec::from_iter(&processes)), due, "{status} {ends:?}");
        }
    }
}
