//! Waits for the processes that outlive a command and still have something to add to its trace.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirEntryExt;
use std::path::Path;
use std::time::{Duration, Instant};

use ckptrace_shared::settings;

use super::collect::Listing;
use super::observer::STALLED_NAME;
use super::supervise::Supervisor;
use crate::{dmtcp, rings};

/// For a last gzip, a coordinator that DMTCP started, and ranks that are being killed. A daemon is not waited out.
const GRACE: Duration = Duration::from_secs(2);
/// For restarts of which no image is being read: they may wait for ever for a peer that has failed.
const RESTART_GRACE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Restart {
    /// It has yet to read an image's memory, or has met the end of a cut one.
    Idle,
    Observed,
}

/// The processes that were there before a command started. A node has thousands, and each costs a file to look at.
pub struct Bystanders(HashSet<(OsString, u64)>);

impl Bystanders {
    pub fn now() -> Self {
        Self(processes().map(|entry| Self::key(&entry)).collect())
    }

    /// A pid that is used again gets another inode.
    fn key(entry: &DirEntry) -> (OsString, u64) {
        (entry.file_name(), entry.ino())
    }
}

fn processes() -> impl Iterator<Item = DirEntry> {
    fs::read_dir("/proc").into_iter().flatten().flatten()
}

/// Waits for the restarts that record into `dir`; `dmtcp_restart` can return while its children still read images.
/// Then waits briefly for the streams that are not in `earlier`. A signal to stop cuts both short.
pub fn wait(supervisor: &Supervisor, dir: &Path, earlier: &Listing, bystanders: &Bystanders) {
    let mut last_observed = Instant::now();
    // A process shows no arguments in the middle of an exec, so one look is not enough.
    while let Some(restart) = furthest_restart(dir, bystanders).or_else(|| furthest_restart(dir, bystanders)) {
        if restart == Restart::Observed {
            last_observed = Instant::now();
        }
        if last_observed.elapsed() > RESTART_GRACE || supervisor.is_interrupted_within(PAUSE) {
            return;
        }
    }

    let mut rings = rings::list(&rings::directory());
    rings.retain(|(stream, ring)| !earlier.has(*stream) && rings::is_alive(ring));
    if rings.is_empty() {
        return;
    }
    let ours = Listing::of(dir).unwrap_or_default();
    let deadline = Instant::now() + GRACE;
    let any_runs = || rings.iter().any(|(stream, ring)| ours.has(*stream) && rings::is_alive(ring));
    while any_runs() && Instant::now() < deadline && !supervisor.is_interrupted_within(PAUSE) {}
}

fn furthest_restart(dir: &Path, bystanders: &Bystanders) -> Option<Restart> {
    let mark = [settings::DIR.as_bytes(), b"=", dir.as_os_str().as_bytes()].concat();
    let newcomers = processes().filter(|entry| !bystanders.0.contains(&Bystanders::key(entry)));
    let restarts = newcomers.map(|entry| entry.path()).filter_map(|process| {
        // Unlike `cmdline`, `comm` never waits for a process that is stuck on a file system.
        let name = fs::read(process.join("comm")).ok()?;
        let is_stalled = name.trim_ascii() == STALLED_NAME.to_bytes();
        if !is_stalled && !dmtcp::is_restart(name.trim_ascii()) && name.trim_ascii() != b"ckptrace" {
            return None;
        }
        let command = fs::read(process.join("cmdline")).ok()?;
        let mut words = command.split(|&byte| byte == 0);
        let restart = match (words.next()?, words.next()?) {
            (program, _) if dmtcp::is_restart(program) => Restart::Idle,
            _ if is_stalled => Restart::Idle,
            (_, b"observe") => Restart::Observed,
            _ => return None,
        };
        let environment = fs::read(process.join("environ")).ok()?;
        environment.split(|&byte| byte == 0).any(|variable| variable == mark).then_some(restart)
    });
    restarts.max()
}
