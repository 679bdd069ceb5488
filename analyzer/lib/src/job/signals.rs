//! The signals that the supervisor heeds.

use std::io;
use std::thread;

use crossbeam_channel::Receiver;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, raise};

use super::processes;
use super::slurm::Stop;
use crate::capture::inherited;

/// Call it before any thread starts, so that all leave these signals to the one that listens.
pub fn listen() -> io::Result<Receiver<Signal>> {
    let mut heeded = SigSet::from_iter([SIGCHLD, SIGUSR1, SIGUSR2, SIGXCPU, SIGTERM, SIGINT, SIGQUIT, SIGTSTP]);
    // As under nohup.
    if !inherited::is_ignored(libc::SIGHUP) {
        heeded.add(SIGHUP);
    }
    inherited::set_ignored(libc::SIGCHLD, false);
    inherited::set_ignored(libc::SIGXFSZ, true);
    heeded.thread_block()?;
    let (sender, receiver) = crossbeam_channel::unbounded();
    thread::Builder::new().spawn(move || {
        while let Ok(signal) = heeded.wait() {
            if signal == SIGTSTP {
                // The job has a session of its own, which Ctrl-Z does not reach.
                processes::signal_all(SIGSTOP, &[]);
                _ = raise(SIGSTOP);
                processes::signal_all(SIGCONT, &[]);
            }
            _ = sender.send(signal);
        }
    })?;
    Ok(receiver)
}

/// `None` if `signal` asks for no stop.
pub fn stop_of(signal: Signal) -> Option<Stop> {
    match signal {
        SIGUSR1 | SIGUSR2 | SIGXCPU => Some(Stop::Warned),
        SIGTERM | SIGINT | SIGHUP | SIGQUIT => Some(Stop::Told),
        _ => None,
    }
}
