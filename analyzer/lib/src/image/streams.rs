//! The C library's open streams, which show descriptors that DMTCP never heard of, such as that of `tmpfile()`.

use std::collections::BTreeSet;

use super::format::word;
use super::memory::{Memory, words};

/// The upper half of a `FILE`'s flags, and the flag of one that is in the library's list.
const MAGIC: u64 = 0xfbad_0000;
const IS_LINKED: u64 = 0x80;
const NEXT: usize = 104;
const DESCRIPTOR: usize = 112;
/// Linux allows a process no more descriptors unless that is raised.
const MOST_STREAMS: usize = 1 << 20;

fn is_stream(first_word: u64) -> bool {
    first_word & (0xffff_0000 | IS_LINKED) == MAGIC | IS_LINKED
}

pub fn may_start_in(page: &[u8]) -> bool {
    words(page).step_by(2).any(is_stream)
}

/// The descriptors of the streams that the library's `static_data` leads to.
pub fn descriptors(memory: &mut Memory, static_data: &[u8]) -> BTreeSet<i32> {
    let (mut seen, mut descriptors) = (BTreeSet::new(), BTreeSet::new());
    for mut pointer in words(static_data) {
        while pointer.is_multiple_of(16) && seen.len() < MOST_STREAMS && seen.insert(pointer) {
            let stream = memory.read(pointer, DESCRIPTOR + 8);
            if !is_stream(word(&stream, 0)) {
                break;
            }
            // Streams on memory have a negative one.
            descriptors.extend(Some(word(&stream, DESCRIPTOR) as i32).filter(|&number| number > libc::STDERR_FILENO));
            pointer = word(&stream, NEXT);
        }
    }
    descriptors
}
