//! Runs a command as a child, and stands in for it: signals go down to it, and its status comes back up.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::Duration;

use ckptrace_shared::witness::Counters;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpgid, getpgrp, getpid, getsid};

use super::inherited;

/// These act on the supervisor itself: job control, and its own faults.
const NOT_FORWARDED: [Signal; 10] = {
    use Signal::*;
    [SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGPIPE, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGXFSZ]
};

/// While it lives, signals queue up for it and end nothing.
pub struct Supervisor {
    signals: SignalFd,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        let mut taken = SigSet::all();
        NOT_FORWARDED.into_iter().for_each(|signal| taken.remove(signal));
        inherited::set_ignored(libc::SIGCHLD, false);
        let signals = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC)?;
        taken.thread_block()?;
        Ok(Self { signals })
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        inherited::pass_on(command);
        command.spawn()
    }

    /// Forwards signals until `child` ends. Returns its status, and what the kernel has counted of its I/O.
    pub fn wait(&self, child: Child) -> io::Result<(ExitStatus, Option<Counters>)> {
        let pid = Pid::from_raw(child.id() as i32);
        // The wait adds a child's counters to ours.
        let counters = || Counters::parse(&std::fs::read("/proc/self/io").ok()?);
        loop {
            // As process 1 of a container we are also handed every orphan.
            while let (before, Some((ended, status))) = (counters(), wait_for_any(libc::WNOHANG)?) {
                if ended == pid {
                    return Ok((status, counters().zip(before).map(|(after, before)| after.since(before))));
                }
            }
            if let Some(signal) = self.signals.read_signal()?
                && is_news_to(pid, &signal)
            {
                send(pid, signal.ssi_signo as i32);
            }
        }
    }

    /// Lets a signal to stop end this process again.
    pub fn retire(self) {
        // Setting a mask cannot fail.
        let _ = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]).thread_unblock();
    }

    /// Sleeps for up to `time`. Returns whether someone has asked us to stop.
    pub fn is_interrupted_within(&self, time: Duration) -> bool {
        let mut signals = [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
        let is_pending = poll(&mut signals, PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX)) == Ok(1);
        let stops = |signal: siginfo| [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT].contains(&(signal.ssi_signo as i32));
        is_pending && self.signals.read_signal().ok().flatten().is_some_and(stops)
    }
}

/// Whether `child` has yet to get a signal that we got. A second Ctrl-C makes `mpiexec` abort without cleaning up.
fn is_news_to(child: Pid, signal: &siginfo) -> bool {
    let from_terminal = signal.ssi_code == libc::SI_KERNEL
        && match signal.ssi_signo as i32 {
            libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH => true,
            // A hang-up goes to the session's leader alone, and to the whole group once the leader is gone.
            libc::SIGHUP => getsid(None) != Ok(getpid()),
            _ => false,
        };
    let got_it_too = from_terminal && getpgid(Some(child)) == Ok(getpgrp());
    signal.ssi_signo != libc::SIGCHLD as u32 && signal.ssi_pid != child.as_raw() as u32 && !got_it_too
}

/// Ends this process as `status` says: by the same signal, or else through the code returned.
pub fn exit_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // Our core dump would overwrite the command's. If a step fails, the shell's code for the signal is the next best.
    let _ = nix::sys::prctl::set_dumpable(false);
    inherited::set_ignored(signal, false);
    let _ = SigSet::empty().thread_set_mask();
    send(getpid(), signal);
    ExitCode::from(128 + signal as u8)
}

/// `waitpid` for any child or tracee. This and [`send`] bypass nix, which refuses real-time signals.
#[allow(unsafe_code)]
pub fn wait_for_any(flags: i32) -> io::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: the call writes one integer, to `status`.
    let pid = nix::errno::Errno::result(unsafe { libc::waitpid(-1, &mut status, flags) })?;
    Ok((pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status))))
}

#[allow(unsafe_code)]
fn send(process: Pid, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(process.as_raw(), signal) };
}
