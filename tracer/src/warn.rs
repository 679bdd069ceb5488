//! Tells the user, once, what keeps the tracer from recording.

use crate::live::{Flag, Number};
use crate::sys::{self, Errno, Scratch, SignalsBlocked};
use crate::text::Text;

/// Each is told once in a process, and not again in its descendants.
#[derive(Clone, Copy)]
pub enum Topic {
    Settings,
    Ring,
    Trace,
    Names,
}

static TOLD: [Flag; 4] = [const { Flag::new() }; 4];
static STDERR: Number = Number::new();

pub fn told() -> u64 {
    TOLD.iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(flag.get()))
}

pub fn take_as_told(bits: u64) {
    TOLD.iter().enumerate().for_each(|(index, flag)| flag.set(bits >> index & 1 == 1));
}

/// A program that closes its stderr may get descriptor 2 for a data file, which a warning would damage.
pub fn note_stderr() {
    STDERR.set(stderr_identity());
}

fn stderr_identity() -> u64 {
    sys::status(2, libc::STATX_INO).map_or(0, |status| status.stx_ino ^ u64::from(status.stx_dev_minor) << 48)
}

#[cold]
pub fn once(topic: Topic, parts: &[&[u8]]) {
    if TOLD[topic as usize].raise() {
        always(parts);
    }
}

#[cold]
pub fn always(parts: &[&[u8]]) {
    let _blocked = SignalsBlocked::new();
    let Ok(mut scratch) = Scratch::new(4096) else { return };
    let mut line = Text::new(scratch.bytes());
    line.push(b"ckptrace: ");
    for &byte in parts.iter().copied().flatten() {
        // A path must not send commands to the terminal.
        line.push(&[if byte.is_ascii_control() { b'?' } else { byte }]);
    }
    if stderr_identity() == STDERR.get() {
        _ = sys::write(2, [line.bytes(), b"\n"]);
    }
}

pub fn has_told(topic: Topic) -> &'static Flag {
    &TOLD[topic as usize]
}

/// `strerror` may allocate and lock, to translate.
pub fn cause(error: Errno) -> &'static [u8] {
    match error.0 {
        libc::ENOSPC | libc::EFAULT => b"no space left",
        libc::EDQUOT => b"disk quota exceeded",
        libc::EFBIG => b"file size limit exceeded",
        libc::ENOENT | libc::ENOTDIR => b"no such directory",
        libc::EACCES | libc::EPERM | libc::EROFS => b"permission denied",
        libc::EMFILE | libc::ENFILE => b"too many open files",
        libc::ENAMETOOLONG => b"name too long",
        libc::ENOMEM => b"out of memory",
        _ => b"I/O error",
    }
}
