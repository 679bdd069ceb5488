//! The kernel's count of this process's I/O, and the part of it that has no events.

use ckptrace_shared::event::Direction;
use ckptrace_shared::witness::Counters;

use super::cells::Number;
use super::file;

/// For reads and for writes, since the stream began. Each wraps around below zero.
pub static UNRECORDED: [Number; 2] = [const { Number::new() }; 2];

pub fn note(direction: Direction, bytes: usize) {
    UNRECORDED[direction as usize].add(bytes as u64);
}

#[inline(never)]
pub fn counters() -> Option<Counters> {
    Counters::parse(file::read_file(c"/proc/self/io", &mut [0; 256]))
}
