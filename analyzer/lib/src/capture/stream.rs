//! Begins the streams that `ckptrace` writes itself, about a process of this node.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use ckptrace_shared::metadata::{Ending, Process};

use crate::write::TraceWriter;

/// Nanoseconds since the Unix epoch. After the first call, a step of the wall clock does not show.
pub fn now() -> u64 {
    static FIRST: LazyLock<(SystemTime, Instant)> = LazyLock::new(|| (SystemTime::now(), Instant::now()));
    let (wall, monotonic) = *FIRST;
    (wall + monotonic.elapsed()).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// Begins a stream for `process`, which runs `command`. This fills in the stream, host, program and command.
pub fn begin(dir: &Path, process: Process, command: &[OsString], start: u64) -> io::Result<TraceWriter> {
    let host = nix::unistd::gethostname()?;
    let typed = command.first().cloned().unwrap_or_default();
    let program = which::which(&typed).ok().and_then(|found| found.canonicalize().ok()).map_or(typed, OsString::from);
    let words: Vec<u8> = command.iter().flat_map(|word| [word.as_bytes(), b"\0"].concat()).collect();
    // The standard library seeds this from the kernel, so streams begun at one instant on many nodes differ.
    let stream = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), process.pid).max(1);
    let process = Process { stream, host: host.as_bytes(), program: program.as_bytes(), command: &words, ..process };
    TraceWriter::create(dir, &process, start)
}

pub fn ending_of(status: ExitStatus) -> Ending {
    status.signal().map_or(Ending::Exit(status.code().unwrap_or(1) as u8), |signal| Ending::Signal(signal as u8))
}
