//! Tells the user, once, what keeps the tracer from recording.

use ckptrace_shared::block::hash;
use ckptrace_shared::ring::TOLD_SUFFIX;

use super::options::OPTIONS;
use super::ring;
use crate::os::Errno;
use crate::os::cells::{Flag, Number};
use crate::os::file::{self, Fd};
use crate::os::memory::Scratch;
use crate::os::text::Text;

/// Each is told once by a job on a node.
#[derive(Clone, Copy)]
pub enum Topic {
    Settings,
    Ring,
    Trace,
    Names,
}

static TOLD: [Flag; 4] = [const { Flag::new() }; 4];
static STDERR: Number = Number::new();

/// What the descendants of this process need not tell again.
pub fn told() -> u64 {
    TOLD.iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(flag.get()))
}

/// Takes what an ancestor has [`told`], and notes where warnings go: a program that closes its stderr may get
/// descriptor 2 for a data file, which a warning would damage.
#[inline(never)]
pub fn begin(told: u64) {
    TOLD.iter().enumerate().for_each(|(index, flag)| flag.set(told >> index & 1 == 1));
    STDERR.set(stderr_identity());
}

#[inline(never)]
fn stderr_identity() -> u64 {
    file::status(2, 0).map_or(0, |status| status.inode ^ u64::from(status.device) << 48)
}

#[cold]
#[inline(never)]
pub fn once(topic: Topic, parts: &[&[u8]]) {
    if !TOLD[topic as usize].raise() || stderr_identity() != STDERR.get() {
        return;
    }
    // Siblings meet the same trouble, and learn of each other by an empty file.
    let numbers = [hash(OPTIONS.get().directory, 0), OPTIONS.get().job.wrapping_add(topic as u64)];
    let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL;
    if ring::with_path(&numbers, TOLD_SUFFIX, &|path| Fd::open(path, flags, 0o600).map(drop))
        != Err(Errno(libc::EEXIST))
    {
        always(parts);
    }
}

#[cold]
#[inline(never)]
pub fn always(parts: &[&[u8]]) {
    let Ok(mut scratch) = Scratch::new(4096) else { return };
    let mut line = Text::new(scratch.bytes());
    line.push(b"ckptrace: ");
    for &byte in parts.iter().copied().flatten() {
        // A path must not send commands to the terminal.
        line.push(&[if byte.is_ascii_control() { b'?' } else { byte }]);
    }
    _ = file::write(2, [line.bytes(), b"\n"]);
}

pub fn has_told(topic: Topic) -> &'static Flag {
    &TOLD[topic as usize]
}
