//! Starts the job's processes on this node, and ends them.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bstr::ByteSlice;
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, setsid};

use crate::capture::collect::{Listing, collect};
use crate::capture::inherited;
use crate::capture::supervise::wait_for_any;
use crate::messages::{some_of, warn};
use crate::text;

/// A process that is killed in a call to a file server goes only when that returns.
const TIME_TO_DIE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(5);

/// The child dies with this thread. It has a session of its own, so that Ctrl-C reaches the supervisor alone.
#[allow(unsafe_code)]
pub fn start(command: &mut Command) -> io::Result<Pid> {
    inherited::pass_on(command);
    // SAFETY: the closure makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(setsid().and_then(|_| prctl::set_pdeathsig(Signal::SIGKILL))?)) };
    Ok(Pid::from_raw(command.spawn()?.id() as i32))
}

#[allow(unsafe_code)]
pub fn limit_descriptors(command: &mut Command, (usual, most): (u64, u64)) {
    // SAFETY: the closure makes one system call, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, usual, most)?)) };
}

fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw))
}

/// The supervisor adopts orphans, so these are all that it has started and that they have.
pub fn descendants() -> Vec<Pid> {
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for pid in all() {
        let status = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
        let parent =
            status.rsplit_once_str(") ").and_then(|(_, rest)| rest.fields().nth(1)?.to_str().ok()?.parse().ok());
        children.entry(parent.map(Pid::from_raw)).or_default().push(pid);
    }
    let (mut found, mut parents) = (Vec::new(), vec![getpid()]);
    while let Some(parent) = parents.pop() {
        let own = children.remove(&Some(parent)).unwrap_or_default();
        found.extend(&own);
        parents.extend(own);
    }
    found
}

/// Sends `signal` to all descendants but the `spared`. Returns whether there were any.
pub fn signal_all(signal: Signal, spared: &[Pid]) -> bool {
    descendants().into_iter().filter(|pid| !spared.contains(pid)).filter(|&pid| kill(pid, signal).is_ok()).count() > 0
}

pub fn kill_all() {
    let deadline = Instant::now() + TIME_TO_DIE;
    while signal_all(Signal::SIGKILL, &[]) && Instant::now() < deadline {
        sleep(PAUSE);
        while let Ok(Some(_)) = wait_for_any(libc::WNOHANG) {}
    }
}

/// The bytes that the descendants have read.
pub fn bytes_read() -> u64 {
    let of = |pid: Pid| {
        let counters = fs::read_to_string(format!("/proc/{pid}/io")).ok()?;
        counters.lines().find_map(|line| line.strip_prefix("rchar: "))?.parse::<u64>().ok()
    };
    descendants().into_iter().filter_map(of).sum()
}

/// The processes on this node that write to `trace`.
pub fn writing(trace: &Path) -> Vec<Pid> {
    let rings = Listing::of(trace).unwrap_or_default().rings_in_use();
    let names: Vec<_> = rings.iter().filter_map(|ring| ring.file_name()).map(|name| name.as_encoded_bytes()).collect();
    let Some(finder) = aho_corasick::AhoCorasick::new(&names).ok().filter(|_| !names.is_empty()) else {
        return Vec::new();
    };
    all().filter(|pid| fs::read(format!("/proc/{pid}/maps")).is_ok_and(|maps| finder.is_match(&maps))).collect()
}

/// Ends whatever is left on this node of the job that has `trace`, and collects its rings.
pub fn clear_node(trace: &Path) -> Result<()> {
    let deadline = Instant::now() + TIME_TO_DIE;
    while let left @ [first, ..] = &writing(trace)[..] {
        if Instant::now() > deadline {
            bail!("{} of the job cannot be ended, such as {first}", text::counted(left.len() as u64, "process"));
        }
        left.iter().for_each(|&pid| _ = kill(pid, Signal::SIGKILL));
        sleep(PAUSE);
    }
    let failures = collect(&Listing::of(trace).unwrap_or_default()).failures;
    if !failures.is_empty() {
        warn(format_args!("the trace lacks the last events of some processes:{}", some_of(failures)));
    }
    Ok(())
}
